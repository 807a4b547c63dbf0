import logging
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from support.posteriors import COMMANDS, info_for, outputs_for, say, spell, tokenizer_for

from lipread.errors import LipreadError
from lipread.recognisers import attention
from lipread.recognisers.classifier import ClassifierRecogniser
from lipread.recognisers.confidence import CALIBRATION_FILE, UNCALIBRATED, Calibration, write_calibration
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.options import ReadOptions
from lipread.runtime.network import Outputs
from lipread.search.ngram import NgramModel
from lipread.text.tokens import Tokenizer

WORDS = tokenizer_for("words")


class Fixed:
    """A network with one answer."""

    def __init__(self, log_probs):
        self.log_probs = log_probs

    def run(self, video, audio, boundaries=None):
        return Outputs(self.log_probs, self.log_probs)


def reader(tokenizer=WORDS, own_grammar=COMMANDS, folder=None, **options):
    lm = NgramModel.read(options["lm"], tokenizer) if "lm" in options else None
    info = info_for(tokenizer, grammar=own_grammar)
    return CtcRecogniser(info, None, ReadOptions(**options), folder=folder, language_model=lm)


def crops(frames):
    return np.zeros((frames, 96, 96), np.uint8)


def times(segment):
    return [time for word in segment.words for time in (word.start, word.end)]


@pytest.mark.parametrize("kind", ["characters", "words", "pieces"])
@pytest.mark.parametrize("options", [{}, {"use_grammar": False}, {"use_grammar": False, "beam_size": 8}])
def test_every_search_gives_a_segment_a_sentence(kind, options):
    tokenizer, said = tokenizer_for(kind), ["open the red door", "close green window"]
    parts = [say(tokenizer, text, margin=20) for text in said]
    first, second = reader(tokenizer, **options).decode(np.concatenate(parts))
    assert [first.text, second.text] == said
    assert first.sure and second.sure
    assert second.start == pytest.approx((len(parts[0]) + 20) / 25, abs=0.11)
    assert all(earlier <= later for earlier, later in pairwise(times(first) + times(second)))


def test_held_words_keep_their_frames():
    [segment] = reader().decode(say(WORDS, "open red door", hold=6, gap=0))
    assert times(segment) == pytest.approx([0.2, 0.44, 0.44, 0.68, 0.68, 0.92])


def test_spikes_grow_into_words_but_not_across_a_pause():
    path = np.zeros(50, int)
    path[[0, 7, 30]] = WORDS.encode("open red door")
    [segment] = reader().decode(outputs_for(path, len(WORDS)))
    assert times(segment) == pytest.approx([0, 0.16, 0.16, 0.4, 1.12, 1.32])


def test_silence_and_a_flicker_are_not_sentences():
    assert reader().decode(say(WORDS, "")) == []
    assert reader(own_grammar="open\nthe\nred\ndoor | window").decode(say(WORDS, "red", hold=2)) == []


def test_someone_known_to_be_speaking_gets_an_unsure_guess():
    [segment] = reader().decode(outputs_for([0] * 40, len(WORDS)), speaking=True)
    assert (segment.sure, len(segment.words) >= 2) == (False, True)


def test_words_strung_across_long_gaps_are_doubted():
    [close], [strung] = (reader().decode(say(WORDS, "open red door", hold=4, gap=gap)) for gap in (0, 60))
    assert close.confidence > 0.98 > 0.9 > strung.confidence


def test_words_out_of_order_are_a_guess_and_not_sure():
    log_probs = outputs_for(spell(WORDS, "door red open", hold=6, gap=0), len(WORDS), sureness=0.999)
    assert {segment.sure for segment in reader().decode(log_probs)} == {False}
    assert all(segment.judged(0).sure for segment in reader().decode(log_probs))


def test_a_close_call_lowers_only_its_own_word():
    torn = np.logaddexp(say(WORDS, "open red door"), say(WORDS, "open green door")) - np.log(2)
    [segment] = reader().decode(torn)
    assert [word.probability for word in segment.words] == pytest.approx([1, 0.5, 1], abs=0.03)


def test_a_calibration_applies_only_to_its_own_modality_and_search(tmp_path, caplog):
    caplog.set_level(logging.INFO, "lipread")
    strict = UNCALIBRATED["grammar"].model_copy(update={"threshold": 0.999, "delay": 0.1})
    write_calibration(tmp_path, Calibration(scales={"audio": {"grammar": strict}}))
    clips, log_probs = reader(folder=tmp_path), say(WORDS, "open red door", hold=6)
    [heard] = clips.decode(log_probs, "audio")
    assert not caplog.messages
    [seen], _ = clips.decode(log_probs, "video"), clips.decode(log_probs, "video")
    assert (heard.sure, seen.sure, seen.start - heard.start) == (False, True, pytest.approx(0.1))
    [message] = caplog.messages
    assert "not calibrated" in message
    assert not reader(folder=tmp_path, use_grammar=False).is_calibrated("audio")


@pytest.mark.parametrize(("saved", "cause"), [('{"format_version": 2, "new": 1}', "newer"), ("{", "JSON")])
def test_a_calibration_that_cannot_be_read_is_refused(tmp_path, saved, cause):
    (tmp_path / CALIBRATION_FILE).write_text(saved)
    with pytest.raises(LipreadError, match=cause):
        reader(folder=tmp_path)


def test_a_user_s_grammar_or_language_model_replaces_the_model_s_grammar(tmp_path):
    (tmp_path / "own.txt").write_text("door open\nwindow close\n")
    (tmp_path / "own.arpa").write_text("\\data\\\nngram 1=2\n\\1-grams:\n-0.3 door\n-0.3 open\n\\end\\\n")
    for options in ({"grammar": tmp_path / "own.txt"}, {"lm": tmp_path / "own.arpa"}):
        assert [segment.text for segment in reader(**options).decode(say(WORDS, "door open"))] == [
            "door open"
        ]


def test_a_grammar_s_unknown_word_is_named(tmp_path):
    (tmp_path / "own.txt").write_text("open | shut")
    with pytest.raises(LipreadError, match=r"own\.txt: .*'shut'"):
        reader(grammar=tmp_path / "own.txt")


@pytest.mark.parametrize(
    "options",
    [
        {"beam_size": 0},
        {"beam_size": 10**6},
        {"min_confidence": 90},
        {"lm_weight": np.nan},
        {"lm": "a", "grammar": "b"},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(LipreadError):
        ReadOptions(**options)


def test_times_leave_out_a_model_s_own_padding():
    network = Fixed(say(WORDS, "open red door", hold=6, gap=0, margin=30))
    [segment] = CtcRecogniser(info_for(WORDS), network).read(crops(28), None)
    assert (segment.start, segment.end) == pytest.approx((0.2, 0.92))


def test_a_decoder_s_tokens_are_timed_whatever_ctc_thinks(tmp_path, monkeypatch):
    network = Fixed(say(WORDS, "open red door", hold=6, gap=0))
    decoder = SimpleNamespace(search=lambda *_: WORDS.encode("open green door"))
    monkeypatch.setattr(attention, "OnnxDecoder", lambda *_: decoder)
    clips = attention.AttentionRecogniser(info_for(WORDS), network, folder=tmp_path)
    [segment] = clips.read(crops(len(network.log_probs)), None)
    assert segment.text == "open green door"
    assert times(segment) == sorted(times(segment))
    assert segment.words[1].probability < 0.1
    network.log_probs = network.log_probs[:2]
    assert clips.read(crops(2), None) == [], "words that cannot fit get no times"


def test_a_classifier_gives_one_segment_with_candidates():
    info = info_for(Tokenizer("classes", ["No", "Thank you", "Yes"]), head="classes")
    [segment] = ClassifierRecogniser(info, Fixed(np.log(np.float32([0.1, 0.7, 0.2])))).read(crops(25), None)
    assert (segment.text, segment.start, segment.end) == ("Thank you", 0, 1)
    assert segment.confidence == pytest.approx(0.7, abs=1e-3)
    assert [each.phrase for each in segment.candidates] == ["Thank you", "Yes", "No"]
