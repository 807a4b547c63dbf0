import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.videos import brightness

from lipread.media.clock import PictureClock, SoundClock, sample_count
from lipread.media.picture import ArrayPicture


def resample(times, rate=25, values=None):
    """Each picture's brightness is its time in hundredths of a second, unless it is given."""
    clock, frames = PictureClock(rate), []
    for time, value in zip(times, values or [round(time * 100) for time in times], strict=True):
        frames += clock.push(time, ArrayPicture(np.full((8, 8), value, np.uint8)))
    return [*frames, *clock.finish()]


@given(st.lists(st.floats(0.005, 0.1), min_size=2, max_size=24), st.integers(10, 60))
def test_every_tick_shows_the_picture_of_its_time(intervals, rate):
    times = [0, *np.cumsum(intervals)]
    frames = resample(times, rate)
    assert [frame.index for frame in frames] == list(range(len(frames)))
    assert abs(len(frames) - (times[-1] + intervals[-1]) * rate) <= 1.1
    for frame in frames:
        assert abs(brightness(frame) / 100 - min(frame.index / rate, times[-1])) <= 0.6 / rate + 0.011


def test_pictures_at_the_same_rate_pass_through_untouched_in_spite_of_jitter():
    times = np.arange(20) / 25 + np.random.default_rng(0).uniform(0, 0.007, 20)
    values = list(range(0, 200, 10))
    assert [brightness(frame) for frame in resample(times, values=values)] == values


def test_scarce_pictures_are_blended():
    frames = resample([0, 0.1, 0.2], values=[0, 100, 200])
    assert [brightness(frame) for frame in frames[:6]] == [0, 40, 80, 120, 160, 200]


def test_a_late_first_picture_leaves_empty_ticks():
    assert [brightness(frame) for frame in resample([0.2, 0.24])] == [None] * 4 + [20, 20, 24]


def test_a_picture_is_held_through_a_stall_but_not_for_ever():
    shown = [brightness(frame) for frame in resample([0, 5], values=[1, 2])]
    assert (shown[40], shown[60], shown[125]) == (1, None, 2)


def test_a_picture_out_of_order_is_dropped():
    assert [brightness(frame) for frame in resample([0, 0.04, 0.02, 0.08])] == [0, 4, 8]


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=12), st.integers(10, 60), st.integers(0, 99))
def test_sound_in_any_pieces_comes_out_whole_in_spite_of_rounded_times(sizes, rate, seed):
    sound = np.arange(1, sum(sizes) + 1, dtype=np.float32)
    clock, rng, starts = SoundClock(rate), np.random.default_rng(seed), np.cumsum([0, *sizes])
    for start, size in zip(starts, sizes, strict=False):
        clock.push(start / 16000 + (rng.uniform(-0.005, 0.005) if start else 0), sound[start : start + size])
    pieces = []
    while (piece := clock.take(len(pieces))) is not None:
        assert len(piece) == sample_count(len(pieces), rate)
        pieces.append(piece)
    np.testing.assert_array_equal(np.trim_zeros(np.concatenate(pieces), "b"), sound)


def test_a_gap_in_the_sound_is_known():
    clock = SoundClock(25)
    clock.push(0, np.ones(640, np.float32))
    clock.push(0.14, np.ones(640, np.float32))
    heard = [None if piece is None else piece.mean() for piece in map(clock.take, range(6))]
    assert heard == [1, None, None, pytest.approx(0.5), pytest.approx(0.5), None]
