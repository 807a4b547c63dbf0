"""Data that a tiny model learns in a second: each word is a bar in the picture and a tone in the sound."""

import numpy as np
from support.prepared import write_prepared

from lipread.corpora.prepared import Clip
from lipread.face.settings import CropSettings
from lipread.text.segments import Word

WORDS = ("ab", "cd", "ef")
CROP = CropSettings(width=16, height=16)
WORD_FRAMES, PAUSE_FRAMES = 4, 2

TINY = """
[model.video]
kind = "resnet"
view = { height = 8, width = 8, shrink = 2 }
stem_kernel = [1, 3, 3]
stem_pool = false
widths = [16]
blocks = 1

[model.backend]
kind = "convolution"
width = 16
depth = 1
reach = 1

[tokens]
kind = "words"

[data]
batch_frames = 100

[augment]
flip = 0
shift = 0

[objective]
frame_loss = 1

[optimiser]
rate = 0.02

[schedule]
epochs = 2

[machine]
device = "cpu"
precision = "float32"
threads = 1
"""
HEARING = ["model.audio={kind='mel', bands=8, encoder={width=16, depth=1, reach=1}}"]


def say(name, split, words, rng, timed=True):
    frames = len(words) * (WORD_FRAMES + PAUSE_FRAMES) + PAUSE_FRAMES
    video = rng.integers(100, 110, (frames, 16, 16), np.uint8)
    audio = rng.normal(0, 0.01, (frames, 640)).astype(np.float32)
    times = []
    for place, word in enumerate(words):
        start, kind = PAUSE_FRAMES + place * (WORD_FRAMES + PAUSE_FRAMES), sum(word.encode()) % 3
        video[start : start + WORD_FRAMES, 4 : 8 + 2 * kind] = (0, 180, 255)[kind]
        audio[start : start + WORD_FRAMES] += 0.3 * np.sin(np.arange(640) * np.pi * (kind + 1) / 8)
        times.append(Word(word, start / 25, (start + WORD_FRAMES) / 25))
    clip = Clip(name, split, "one", " ".join(words), frames, words=tuple(times) if timed else ())
    return clip, video, audio.reshape(-1)


def write_sentences(folder, words=WORDS, length=3, extra=(), untimed=(), **info):
    rng = np.random.default_rng(0)
    examples = [
        say(f"{split}{number}", split, rng.choice(words, length).tolist(), rng, split not in untimed)
        for split, count in (("train", 20), ("val", 6))
        for number in range(count)
    ]
    return write_prepared(folder, [*examples, *extra], **{"crop": CROP, **info})


def write_words(folder):
    return write_sentences(folder, length=1, classes=WORDS)
