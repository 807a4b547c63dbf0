import cv2
import numpy as np
import pytest

import lipread
from lipread.activity.lip_motion import is_moving
from lipread.face.clip import read_clip
from lipread.face.motion import lip_motion
from lipread.face.settings import CropSettings

# The sample speaks from 0.79 s to 2.31 s.
SPEECH = slice(20, 58)


@pytest.fixture(scope="module")
def clip():
    return read_clip(lipread.SAMPLE, CropSettings(), 25)


def noisy(crops):
    return crops + np.random.default_rng(0).normal(0, 10, crops.shape)


def dim(crops):
    return crops / 5


def flickering(crops):
    return crops * (0.8 + 0.15 * np.sin(np.arange(len(crops))))[:, None, None]


def shaken(crops):
    moves = [np.array([[1, 0, np.sin(n / 2)], [0, 1, np.cos(n / 2.6)]]) for n in range(len(crops))]
    warp = [
        cv2.warpAffine(c, m, (96, 96), borderMode=cv2.BORDER_REPLICATE)
        for c, m in zip(crops, moves, strict=True)
    ]
    return np.stack(warp)


@pytest.mark.parametrize("spoil", [np.asarray, noisy, dim, flickering, shaken])
def test_speech_moves_and_a_still_face_does_not(clip, spoil):
    def moving(crops):
        return is_moving(lip_motion(spoil(crops).clip(0, 255).astype(np.uint8)), 25)

    assert moving(clip.video)[SPEECH].mean() > 0.5
    assert not moving(np.repeat(clip.video[:1], 75, axis=0)).any()


def test_a_jump_between_two_still_pictures_is_not_speech(clip):
    crops = np.repeat(clip.video[[0, 30]], 20, axis=0)
    assert lip_motion(crops).max() > 0.1
    assert not is_moving(lip_motion(crops), 25).any()


def test_colour_crops_move_as_grey_ones_do(clip):
    colour = np.repeat(clip.video[..., None], 3, axis=-1)
    np.testing.assert_allclose(lip_motion(colour), lip_motion(clip.video), atol=1e-3)
