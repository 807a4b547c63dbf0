from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sample import sample_sound

from lipread.activity.voice import VoiceDetector, VoiceOptions, holds_speech, is_voiced

# The sample speaks from 0.79 s to 2.31 s.
SPEECH = slice(20, 58)
SECONDS = np.arange(48000) / 16000
HISS = np.random.default_rng(0).normal(0, 1, 48000)


def frames(sound):
    return list(sound.astype(np.float32).reshape(-1, 640))


def voiced(sound):
    return is_voiced(VoiceDetector().probabilities(frames(sound)), 25, VoiceOptions())


@pytest.mark.parametrize(("gain", "hiss"), [(1, 0), (0.02, 0), (0.002, 0), (1, 0.05)])
@pytest.mark.parametrize("offset", [0, 0.4])
def test_a_voice_is_found_whether_quiet_offset_or_in_noise(gain, hiss, offset):
    found = voiced(gain * sample_sound() + hiss * HISS + offset)
    assert found[SPEECH].mean() > 0.8
    assert not found[:15].any()


def test_a_loud_beep_neither_is_speech_nor_hides_it():
    found = voiced(np.concatenate([0.02 * sample_sound(), 0.9 * np.sin(2000 * np.pi * SECONDS)]))
    assert found[SPEECH].mean() > 0.8
    assert not found[75:].any()


@pytest.mark.parametrize(
    "sound", [0 * HISS, 0.2 * HISS, sum(np.sin(k * np.pi * SECONDS) for k in (440, 550, 660)) / 4]
)
def test_silence_noise_and_a_chord_hold_no_speech_until_someone_speaks(sound):
    assert not holds_speech([None, *frames(sound)], 25, VoiceOptions())
    assert holds_speech([*frames(sound), *frames(sample_sound())], 25, VoiceOptions())


@given(st.sets(st.integers(1, 74), max_size=30))
def test_pieces_of_any_size_score_alike(cuts):
    whole, detector = frames(sample_sound()), VoiceDetector()
    bounds = [0, *sorted(cuts), 75]
    pieces = [detector.probabilities(whole[start:stop]) for start, stop in pairwise(bounds)]
    np.testing.assert_allclose(np.concatenate(pieces), VoiceDetector().probabilities(whole), atol=1e-4)
