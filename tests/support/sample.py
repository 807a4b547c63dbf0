"""The bundled sample, as arrays."""

import re
from functools import cache

import av
import numpy as np

import lipread
from lipread.media.decode import Media

SENTENCE = "set green with m four please"


def forgiven(text):
    """With the sample's close calls, the preposition and the letter, put right."""
    return re.sub(r"set green \w+ \w four please", SENTENCE, text)


@cache
def sample_frames():
    with av.open(lipread.SAMPLE) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@cache
def sample_sound():
    return np.concatenate([frame.sound for frame in Media(lipread.SAMPLE).frames(25, video=False)])[:48000]
