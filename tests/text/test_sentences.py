import pytest

from lipread.text.sentences import join_sentences


@pytest.mark.parametrize(
    ("sentences", "text"),
    [
        (["Yes.", "", "No."], "Yes. No."),
        (["你好。", "再见", "好吗?", "好"], "你好。再见好吗?好"),
        (["はい。", "Pythonです。"], "はい。Pythonです。"),
        (["Hello.", "你好", "Goodbye."], "Hello. 你好 Goodbye."),
        (["안녕하세요.", "감사합니다."], "안녕하세요. 감사합니다."),
        (["...", "So."], "... So."),
    ],
)
def test_sentences_are_spaced_as_their_script_is(sentences, text):
    assert join_sentences(sentences) == text
