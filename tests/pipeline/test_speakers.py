"""Whose words they are, on real faces with the bundled models."""

import numpy as np
import pytest

import lipread
from lipread.media.decode import Media
from lipread.media.encode import write_video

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
