import numpy as np
import pytest

from lipread.media.noise import babble, mix


def tone(hertz, level, samples=1600):
    return (level * np.sin(2 * np.pi * hertz * np.arange(samples) / 16_000)).astype(np.float32)


def levels(sound, *pitches):
    return [abs(np.fft.rfft(sound)[hertz * len(sound) // 16_000]) for hertz in pitches]


@pytest.mark.parametrize("snr", [-10, 0, 15])
@pytest.mark.parametrize("level", [0.01, 0.9])
def test_the_ratio_is_as_asked_and_nothing_clips(snr, level):
    mixed = mix(tone(200, level), tone(900, 0.5), snr)
    speech, noise = levels(mixed, 200, 900)
    assert 20 * np.log10(speech / noise) == pytest.approx(snr, abs=0.01)
    assert mixed.dtype == np.float32
    assert np.abs(mixed).max() <= 1


def test_talkers_are_equally_loud_and_fill_the_length():
    talkers = [tone(200, 0.01, 800), tone(900, 0.9, 4800), np.zeros(50, np.float32), np.zeros(0, np.float32)]
    quiet, loud = levels(babble(talkers, 3200, np.random.default_rng(0)), 200, 900)
    assert quiet == pytest.approx(loud, rel=0.01)


def test_silence_gives_no_nan():
    silence = np.zeros(1600, np.float32)
    assert not mix(silence, tone(900, 0.5), 0).any()
    assert np.array_equal(mix(tone(200, 0.5), silence, 0), tone(200, 0.5))
