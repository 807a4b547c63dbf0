"""Video as people bring it. Each file holds one or two known sentences of the GRID corpus."""

import json
import re

import pytest

A, B = "bin blue by f nine again", "place blue with j three soon"
A_TIMES = (0.88, 2.16)
each_modality = pytest.mark.parametrize("modality", ["auto", "video"])


@pytest.fixture
def read(cli, shared):
    def run(name, *options):
        outcome = cli("transcribe", shared / "data/odd" / name, "-m", "grid", "-f", "json", *options)
        outcome.json = json.loads(outcome.out) if outcome.status == 0 else None
        return outcome

    return run


def assert_says(segment, sentence, face=0):
    """The preposition and the letter are close calls, so one of them may differ or be left out."""
    said = sentence.split()
    allowed = [" ".join(said[:place]) + "( [a-z]+)? " + " ".join(said[place + 1 :]) for place in (2, 3)]
    assert re.fullmatch("|".join(allowed), segment["text"]), segment["text"]
    assert (segment["sure"], segment["face"]) == (True, face)
    if sentence == A:
        assert (segment["start"], segment["end"]) == pytest.approx(A_TIMES, abs=0.16)


@each_modality
@pytest.mark.parametrize(
    "name",
    [
        "ntsc-rate.mp4",
        "60fps.mp4",
        "variable-rate.mp4",
        "phone-portrait.mov",
        "mirrored.mp4",
        "small-face-1080p.mp4",
        "browser-recording.webm",
        "no-sound.mp4",
        "sound-ends-early.mp4",
    ],
)
def test_any_form_gives_the_same_words_at_the_same_times(read, name, modality):
    outcome = read(name, "--modality", modality)
    [segment] = outcome.json["segments"]
    assert_says(segment, A)
    assert outcome.err == ""


def test_a_sound_file_is_heard_and_has_no_lips(read):
    outcome = read("sound-only.mp3")
    [segment] = outcome.json["segments"]
    assert_says(segment, A, face=None)
    assert "the sound is read" in outcome.err
    refused = read("sound-only.mp3", "--modality", "video")
    assert refused.status == 1
    assert "no picture" in refused.err


@each_modality
def test_a_mouth_alone_needs_the_option_that_its_error_names(read, modality):
    [segment] = read("mouth-only.mp4", "--cropped", "--modality", modality).json["segments"]
    assert_says(segment, A)
    assert "--cropped" in read("mouth-only.mp4", "--modality", modality).err


@each_modality
@pytest.mark.parametrize("name", ["two-faces.mp4", "two-faces-with-sound.mp4"])
def test_each_face_is_credited_with_its_own_words(read, name, modality):
    left, right = read(name, "--modality", modality).json["segments"]
    assert_says(left, A, face=0)
    assert_says(right, B, face=1)
    assert right["start"] > 3


def test_one_of_two_faces_can_be_chosen_and_subtitles_name_both(read, cli, shared):
    [segment] = read("two-faces-with-sound.mp4", "--face", "1").json["segments"]
    assert_says(segment, B, face=1)
    assert (
        cli("transcribe", shared / "data/odd/two-faces.mp4", "-m", "grid", "-f", "vtt").out.count("<v ") == 2
    )


@each_modality
def test_nothing_is_read_while_the_face_is_away(read, modality):
    first, second = read("face-leaves.mp4", "--modality", modality).json["segments"]
    assert_says(first, A)
    assert_says(second, B, face=second["face"])
    assert second["start"] > 5


@each_modality
def test_a_still_face_says_nothing(read, modality):
    outcome = read("still-face.mp4", "--modality", modality)
    assert (outcome.json, outcome.err) == ({"text": "", "segments": []}, "")


@each_modality
def test_a_file_cut_short_gives_what_it_has_and_says_where(read, modality):
    outcome = read("cut-short.mkv", "--modality", modality)
    assert_says(outcome.json["segments"][0], A)
    assert outcome.json["text"] == outcome.json["segments"][0]["text"]
    assert outcome.err.count("breaks off at 3.") == 1


@each_modality
@pytest.mark.parametrize(("name", "cause"), [("no-face.mp4", "no face"), ("no-index.mp4", "index")])
def test_an_unreadable_file_gets_one_line(read, name, cause, modality):
    outcome = read(name, "--modality", modality)
    [line] = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in line.split(f"{name}: ")[1]


def test_other_speech_gives_no_text_and_one_line_of_advice(cli, shared):
    take = sorted((shared / "data/phrases/F02/phrases").glob("*/*.mp4"))[0]
    outcome = cli("transcribe", take)
    [line] = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (0, "")
    assert all(f"lipread {command}" in line for command in ("phrases enroll", "adapt", "models"))
