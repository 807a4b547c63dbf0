"""Every word that was said comes out once, in its own language: the real whisper-base on hard sound."""

import json
import re

import numpy as np
import pytest

import lipread
from lipread.errors import LipreadError
from lipread.media.decode import Media
from lipread.pipeline.options import PipelineOptions
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.text.normalise import normalise


@pytest.fixture(scope="module")
def reader():
    return lipread.load()


@pytest.fixture
def folder(shared):
    return shared / "data/faults/captions"


def sound_of(path):
    return np.concatenate([frame.sound for frame in Media(path).frames(25, video=False)])


def hear(reader, *sounds, **options):
    sound = np.concatenate(sounds, dtype=np.float32)
    frames = np.zeros((len(sound) // 640, 16, 16), np.uint8)
    return reader.transcribe(frames, frame_rate=25, sound=sound, modality="audio", **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("contractions.flac", "i don't know she didn't call and we can't wait it isn't fair"),
        ("digits.flac", "please call 555 0199 after lunch"),
        ("whispered.flac", "please keep your voice down because the baby is sleeping in the next room"),
        ("brief-cues.flac", "yes no"),
        ("centre-channel.ac3", "pretty soon a woman came along carrying .* umbrella as a walking stick"),
    ],
)
def test_a_sentence_comes_out_whole_and_once(reader, folder, name, text):
    assert re.fullmatch(text, normalise(reader.transcribe(folder / name).text))


def test_counting_keeps_every_repeat(reader, folder):
    figures = {"one": "1", "two": "2", "three": "3", "four": "4"}
    words = normalise(reader.transcribe(folder / "counting.flac").text).split()
    said = f"let us begin {'1 2 3 4 ' * 8}now rest and drink some water"
    assert [figures.get(word, word) for word in words] == said.split()


def test_each_repeat_has_its_own_time(reader, folder):
    segments = reader.transcribe(folder / "repeats-with-pauses.flac").segments
    assert [normalise(each.text) for each in segments] == ["breathe in and breathe out"] * 6
    assert np.diff([each.start for each in segments]) == pytest.approx(2.7, abs=0.2)


@pytest.mark.parametrize("name", ["quiet.flac", "dc-offset.flac"])
def test_quiet_or_offset_speech_loses_no_sentence(reader, folder, name):
    transcript = reader.transcribe(folder / name)
    marks = (
        "woman",
        "radar",
        "word for it",
        "priority",
        "section",
        "pleasure",
        "breakfast",
        "musicians",
        "forces",
    )
    assert re.search(".*".join(marks), transcript.text)
    (sixth,) = (each for each in transcript.segments if "pleasure" in each.text)
    assert 19.8 < sixth.start < sixth.end < 25


def test_each_sentence_is_in_its_own_language(reader, folder):
    transcript = reader.transcribe(folder / "two-languages.flac")
    assert {(each.language, each.start > 6.5) for each in transcript.segments} == {
        ("en", False),
        ("es", True),
    }
    assert re.match("good evening .* with us buenas noches muchas gracias por la", normalise(transcript.text))


def test_a_translation_is_all_in_english(cli, folder):
    answer = json.loads(
        cli("transcribe", folder / "two-languages.flac", "--task", "translate", "-f", "json").out
    )
    assert re.match("good evening .* thank you .*invitation", normalise(answer["text"]))
    assert {each["language"] for each in answer["segments"]} == {"en"}


@pytest.mark.parametrize(("language", "start"), [("zh-CN", "谢谢你们"), ("zh-TW", "謝謝你們")])
def test_the_region_chooses_the_chinese_script(reader, folder, language, start):
    transcript = reader.transcribe(folder / "chinese.flac", language=language)
    assert transcript.text.startswith(start) and transcript.language == "zh"


def test_a_prompt_gives_a_name_its_spelling(reader, shared):
    clip = shared / "data/english/studio/04.mp4"
    assert "Todd " in reader.transcribe(clip, modality="audio").text
    assert "Tod " in reader.transcribe(clip, modality="audio", prompt="Tod, Tod's bike, Ann and Tod.").text


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--task", "translate"], "cannot translate"), (["--prompt", "Ann"], "takes no prompt")],
)
def test_a_model_of_one_language_refuses_what_only_whisper_can_do(cli, options, message):
    outcome = cli("transcribe", lipread.SAMPLE, "-m", "grid", *options)
    assert outcome.status == 1 and f"grid {message}" in outcome.err


def test_a_first_word_does_not_start_at_a_noise_before_a_pause(reader, shared):
    noise = sound_of(shared / "data/vlogs/tune/01.mp4")[20000:23000] * np.hanning(3000)
    speech = sound_of(shared / "data/english/tune/09.mp4")[:70000]
    segments = hear(reader, noise * speech.std() / noise.std(), np.zeros(22400), speech).segments
    (word,) = (word for each in segments for word in each.words if normalise(word.word) == "when")
    assert word.start == pytest.approx(2.2, abs=0.3)


def test_speech_that_begins_in_mid_sentence_still_gets_punctuation(reader, shared):
    text = reader.transcribe(shared / "data/vlogs/tune/18.mp4", modality="audio").text
    assert len(re.findall("[.,]", text)) > 2


def test_a_user_can_set_the_tuning_values(folder):
    options = PipelineOptions(whisper=WhisperOptions(min_confidence=1))
    segments = lipread.load(pipeline=options).transcribe(folder / "brief-cues.flac").segments
    assert [(normalise(each.text), each.sure) for each in segments] == [("yes", False), ("no", False)]
    with pytest.raises(LipreadError, match="beam_size must be 1 or more"):
        WhisperOptions(beam_size=0)
