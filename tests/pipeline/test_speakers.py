"""Whose words they are, on real faces with the bundled models."""

import json
from itertools import groupby, islice

import numpy as np
import pytest

import lipread
from lipread.media.decode import Media
from lipread.media.encode import write_video
from lipread.media.images import read_image

A = "bin blue by f nine again"


@pytest.fixture(scope="module")
def reader():
    return lipread.load("grid")


def said(reader, path, **options):
    return [(each.face, each.text) for each in reader.transcribe(path, **options).segments if each.sure]


def test_a_voice_over_belongs_to_no_face(reader, shared):
    assert said(reader, shared / "data/faults/voice-over.mp4") == [(None, "lay green at z seven soon")]


def test_a_dubbed_voice_is_never_mixed_with_the_lips(reader, shared):
    found = set(said(reader, shared / "data/faults/dubbed.mp4"))
    assert found - {(0, "bin red at f six please")} == {(None, "lay white at r seven soon")}


@pytest.mark.parametrize("lag_s", [-0.4, 0.2, 0.4])
def test_a_lagging_sound_gives_the_same_words_at_the_pictures_times(reader, shared, tmp_path, lag_s):
    frames = list(Media(shared / "data/odd/60fps.mp4").frames(25))
    pictures = [each.picture.resized(each.picture.width, each.picture.height) for each in frames]
    sound = np.concatenate([each.sound for each in frames if each.sound is not None])
    write_video(tmp_path / "late.mp4", pictures, 25, np.roll(sound, round(lag_s * 16000)))
    [segment] = reader.transcribe(tmp_path / "late.mp4", modality="both").segments
    assert (segment.face, segment.text, segment.sure) == (0, A, True)
    assert (segment.start, segment.end) == pytest.approx((0.88, 2.16), abs=0.16)


@pytest.fixture(scope="module")
def whisper():
    return lipread.load("whisper-base", language="en")


def turns(transcript):
    """The faces in order of speaking, leaving out any that is given just a word at a change."""
    faces = (each.face for each in transcript.segments if len(each.words) > 1)
    return [face for face, _ in groupby(faces)]


@pytest.mark.parametrize(
    ("name", "faces"),
    [("turns", [0, 1]), ("cut", [0, 1]), ("tiles-9", [0, 4, 5, 7]), ("tiles-16", [0, 6, 9, 15])],
)
def test_each_sentence_goes_to_the_face_that_said_it(whisper, shared, name, faces):
    transcript = whisper.transcribe(shared / f"data/faults/speakers/{name}.mp4")
    assert turns(transcript) == faces
    assert all(each.in_view and not each.overlap for each in transcript.segments if each.sure)


def film(path, *parts):
    """Each part is six seconds: a clip, its first frame, and whether its picture is shown."""
    pictures, sound = [], []
    for clip, first, shown in parts:
        for frame in islice(Media(clip).frames(25), first, first + 150):
            if frame.picture and frame.sound is not None:
                pictures.append(frame.picture.resized(480, 270) * np.uint8(shown))
                sound.append(frame.sound)
    write_video(path, pictures, 25, np.concatenate(sound))
    return path


def test_a_voice_is_its_faces_before_that_face_is_seen_and_is_named_by_its_number(cli, shared, tmp_path):
    seen, other = (shared / f"data/vlogs/tune/{name}.mp4" for name in ("12", "13"))
    video = film(tmp_path / "talk.mp4", (seen, 0, False), (other, 0, False), (seen, 150, True))
    outcome = cli("transcribe", video, "--language", "en", "-f", "json", "--speakers", "1=Bob,0=Ann")
    segments = json.loads(outcome.out)["segments"]
    middles = (min(segments, key=lambda each: max(each["start"] - at, at - each["end"])) for at in (3, 9, 15))
    who = [(each["face"], each["in_view"], each["speaker"]) for each in middles]
    assert who == [(0, False, "Ann"), (None, False, "Bob"), (0, True, "Ann")]

    outcome = cli("speakers", video, "--language", "en", "-o", tmp_path / "who.png")
    assert [line.split()[:2] for line in outcome.out.splitlines()[1:]] == [["0", "yes"], ["1", "no"]]
    face, blank = np.split(read_image(tmp_path / "who.png")[:200], 2, axis=1)
    assert face.std() > 20 > blank.std()
    assert cli("speakers", video, "-o", tmp_path / "who.png").status == 1
