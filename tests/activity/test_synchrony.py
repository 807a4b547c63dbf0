"""The bundled synchrony model on real faces, and the inference over its scores."""

from dataclasses import astuple
from itertools import product

import numpy as np
import pytest

import lipread
from lipread.activity.synchrony import BUNDLED, SynchronyScorer
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.activity.turns import forward_backward
from lipread.activity.voice import VoiceDetector
from lipread.face.mouths import MouthTracker
from lipread.face.settings import CropSettings
from lipread.media.decode import Media
from lipread.zoo.locating import bundled_models

OTHER_CROP = CropSettings(width=100, height=50, eye_distance=70, mouth=(0.5, 0.4), colour="rgb")


def test_the_bundled_model_is_small_and_is_no_recogniser():
    assert 100_000 < sum(path.stat().st_size for path in BUNDLED.iterdir()) < 1_000_000
    assert BUNDLED.name not in bundled_models()


@pytest.mark.parametrize(("crop", "rate"), [(CropSettings(), 25), (OTHER_CROP, 30), (OTHER_CROP, 15)])
def test_the_lag_is_found_at_any_crop_and_frame_rate(shared, crop, rate):
    frames = list(MouthTracker(crop, rate).track(Media(shared / "data/odd/60fps.mp4").frames(rate)))
    for lag in (round(-0.4 * rate), 0, round(0.2 * rate)):
        sound, track = SoundTrack(rate, VoiceDetector()), LipTrack(0, 0)
        for index, frame in enumerate(frames):
            sound.append(frames[(index - lag) % len(frames)].sound)
            track.append(frame.mouths[0].crop)
        voiced = sound.measurements(sound.frames) > 0.5
        match = SynchronyScorer(crop, rate, rate // 2, BUNDLED).matches(sound, [track], voiced)[0]
        assert match.scores[voiced].sum(0).argmax() - rate // 2 == pytest.approx(lag, abs=1)


def test_scores_and_motion_do_not_depend_on_how_frames_are_batched(monkeypatch):
    frames = list(MouthTracker(CropSettings(), 25).track(Media(lipread.SAMPLE).frames(25)))

    def match(batch):
        monkeypatch.setattr("lipread.activity.synchrony._CHUNK_FRAMES", batch)
        monkeypatch.setattr("lipread.activity.tracks._MOTION_BATCH_FRAMES", batch)
        sound, track = SoundTrack(25, VoiceDetector()), LipTrack(0, 0)
        for frame in frames:
            sound.append(frame.sound)
            track.append(frame.mouths[0].crop)
        scorer = SynchronyScorer(CropSettings(), 25, 5, BUNDLED)
        match = scorer.matches(sound, [track], np.ones(len(frames), bool))[0]
        return *astuple(match), track.measurements(track.frames)

    for pieces, whole in zip(match(13), match(len(frames)), strict=True):
        np.testing.assert_allclose(pieces, whole, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_posterior_is_the_sum_over_every_path(seed):
    rng = np.random.default_rng(seed)
    evidence, (turns, jumps), (prior, first) = (
        rng.normal(0, 2, (4, 2, 3)),
        rng.random((2, 4)),
        rng.random((2, 3)),
    )
    wanted = np.zeros_like(evidence)
    for path in product(product(range(2), range(3)), repeat=5):
        weight = first[path[0][1]]
        for step, (speaker, lag) in enumerate(path[1:]):
            weight *= (speaker == path[step][0]) + turns[step]
            weight *= ((lag == path[step][1]) + jumps[step] * prior[lag]) * np.exp(
                evidence[step, speaker, lag]
            )
        wanted[(range(4), *zip(*path[1:], strict=True))] += weight
    posterior, _ = forward_backward(evidence, turns, jumps, prior, first)
    np.testing.assert_allclose(posterior, wanted / wanted.sum((1, 2), keepdims=True))
