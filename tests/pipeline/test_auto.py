"""The default model: Whisper for speech that is heard, and `grid` for the lips."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.sample import SENTENCE, sample_frames, sample_sound

import lipread
from lipread.media.decode import Media
from lipread.media.encode import write_video
from lipread.recognisers.auto import AutoRecogniser
from lipread.recognisers.protocol import LipsInView, Utterance


@pytest.fixture
def nothing_cached(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setenv("LIPREAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def test_ordinary_speech_gives_its_words_for_the_face_that_said_them(cli, shared):
    clip = shared / "data/english/tune/05.mp4"
    outcome = cli("transcribe", clip, "-f", "json")
    result = json.loads(outcome.out)
    assert {
        (each["language"], each["model"], each["streams"]) for each in result["segments"] if each["text"]
    } == {("en", "whisper-base", "audio")}
    [answer] = [each for each in result["segments"] if "some destruction of property" in each["text"]]
    [word] = [each for each in answer["words"] if each["word"].startswith("property")]
    assert (answer["sure"], answer["face"] is not None) == (True, True)
    assert word["end"] == pytest.approx(24.1, abs=0.4)


@pytest.mark.parametrize(
    "sound", [None, np.zeros(48000), np.sin(np.arange(48000) / 5) / 2], ids=["none", "silent", "tone"]
)
def test_video_with_no_speech_to_hear_is_read_from_the_lips_with_no_download(nothing_cached, tmp_path, sound):
    write_video(tmp_path / "a.mp4", sample_frames(), 25, None if sound is None else sound.astype(np.float32))
    assert lipread.load().transcribe(tmp_path / "a.mp4").text == SENTENCE
    assert not nothing_cached.exists()


@pytest.mark.parametrize(("model", "modality"), [("auto", "audio"), ("whisper-tiny", "auto")])
def test_whisper_is_not_downloaded_for_silence_even_when_asked_for(nothing_cached, tmp_path, model, modality):
    write_video(tmp_path / "a.mp4", sample_frames(), 25, np.zeros(48000, np.float32))
    assert lipread.load(model).transcribe(tmp_path / "a.mp4", modality=modality).segments == ()
    assert not nothing_cached.exists()


def test_speech_that_is_heard_ahead_has_its_recogniser_prepared_before_the_faces_are_gone_through():
    events = []
    spec = replace(lipread.load().recogniser.spec, prepare=lambda: events.append("prepared"))
    deaf = SimpleNamespace(spec=spec, recognise=lambda utterance, state: [])
    lipread.Reader(deaf).transcribe(lipread.SAMPLE, watch=events.append)
    assert events.index("prepared") == 0 and events.count("prepared") == 1 < len(events)


@pytest.mark.parametrize(
    "options", [["--modality", "video"], ["--modality", "both"], ["--no-grammar"]], ids=str
)
def test_options_that_only_grid_can_serve_choose_it(nothing_cached, cli, options):
    outcome = cli("transcribe", lipread.SAMPLE, *options)
    assert outcome.out.startswith("set green ")
    assert not nothing_cached.exists()


def test_offline_with_nothing_cached_says_what_to_do(nothing_cached, cli, tmp_path):
    write_video(tmp_path / "backwards.mp4", sample_frames()[::-1], 25, sample_sound()[::-1].copy())
    outcome = cli("transcribe", tmp_path / "backwards.mp4")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.splitlines()[-1].startswith("error: whisper-base could not be downloaded")
    assert "-m grid" in outcome.err.splitlines()[-1]


def test_a_language_is_the_reader_s_or_the_call_s():
    reader, media = lipread.load(language="French"), Media(lipread.SAMPLE)
    chosen = [
        reader.select(media, "auto", None, given) for given in ([], "en", ["en", "English"], ["en", "de"])
    ]
    assert [each.language for each in chosen] == ["fr", "en", "en", None]
    assert [each.languages for each in chosen] == [(), (), (), ("en", "de")]
    assert reader.transcribe(lipread.SAMPLE, modality="audio", language="en").language == "en"
    with pytest.raises(lipread.LipreadError, match="Klingon"):
        lipread.load(language="Klingon")


def test_a_sentence_that_grid_is_sure_of_needs_no_whisper(nothing_cached):
    [segment] = lipread.load().transcribe(lipread.SAMPLE).segments
    assert (segment.text, segment.face, segment.model, segment.streams) == (SENTENCE, 0, "grid", "both")
    assert not nothing_cached.exists()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("grid/s1/bbaf2n.mpg", [(0, "both", "bin blue at f two now")]),
        ("odd/sound-only.mp3", [(None, "audio", "bin blue by f nine again")]),
        ("odd/sound-ends-early.mp4", [(0, "video", "bin blue by f nine again")]),
        ("faults/voice-over.mp4", [(None, "audio", "lay green at z seven soon")]),
    ],
)
def test_grid_reads_its_own_sentences_from_the_streams_that_say_them(shared, name, said):
    segments = lipread.load().transcribe(shared / "data" / name).segments
    assert [(each.face, each.streams, each.text) for each in segments if each.sure] == said


def test_each_utterance_of_a_file_goes_to_the_model_that_can_read_it(shared):
    talk = [each.sound for each in Media(shared / "data/faults/captions/contractions.flac").frames(25)]
    moving = sample_frames()
    frames = [*moving, *[moving[0]] * len(talk), *moving]
    sound = np.concatenate([sample_sound(), *talk, np.zeros_like(sample_sound())])
    segments = lipread.load().transcribe(frames, frame_rate=25, sound=sound).segments
    first, *heard, last = [(each.model, each.streams, each.text) for each in segments]
    assert (first, last) == (("grid", "both", SENTENCE), ("grid", "video", SENTENCE))
    assert {each[:2] for each in heard} == {("whisper-base", "audio")}
    assert heard[0][2].startswith("I don't know") and heard[-1][2].endswith("fair.")


@pytest.mark.parametrize(
    ("seen", "kept"),
    [
        (("both", "set red"), ["both"]),
        (("video", "set red at"), ["audio"]),
        (("video", "set red at f"), ["video"]),
        (("video", "lay blue by"), ["audio", "video"]),
    ],
)
def test_a_sentence_that_is_both_heard_and_seen_is_given_once(seen, kept):
    def reading(streams, text, face):
        words = tuple(lipread.Word(word, 0.5, 1.5) for word in text.split())
        return lipread.Segment(0.5, 1.5, text, face, words=words, streams=streams)

    spec = lipread.load("grid").recogniser.spec
    lips = SimpleNamespace(spec=spec, recognise=lambda *_: [reading("audio", "set red at", None)])
    speech = SimpleNamespace(spec=spec, recognise=lambda *_: [reading("audio", "Said red hat.", None)])
    # The voice begins too long before the lips' words for those alone to account for it.
    voice, frames = np.arange(50) < 38, range(50)
    voice[:2] = False
    in_view = LipsInView(np.zeros(50, bool), lambda *_: [reading(*seen, 0)])
    utterance = Utterance(frames, frames, "audio", lambda _: (None, np.zeros(32000)), voice, lips=in_view)
    segments = AutoRecogniser("auto", lips, speech).recognise(utterance, {})
    assert sorted(each.streams for each in segments) == kept
