"""Corpora in miniature. A frame's brightness tells its number, so a test can see where a clip was cut."""

import tempfile
import wave
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from lipread.corpora.prepared import PreparedData
from lipread.media.encode import write_video

STEP = 2


def flat_frames(count, side=32):
    return np.stack([np.full((side, side), 20 + STEP * at, np.uint8) for at in range(count)])


def frame_numbers(video):
    return np.rint((video.reshape(len(video), -1).mean(axis=1) - 20) / STEP).astype(int)


def tone(seconds, level=0.3):
    return (level * np.sin(np.arange(round(seconds * 16000)) * 0.2)).astype(np.float32)


@cache
def _video_bytes(frames, seconds_of_sound):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.mp4")
        write_video(path, flat_frames(frames), 25, tone(seconds_of_sound) if seconds_of_sound else None)
        return path.read_bytes()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_video(path, frames=10, sound=0.0):
    return put(path, _video_bytes(frames, sound))


def put_image(path, pixels):
    return put(path, cv2.imencode(path.suffix, pixels)[1].tobytes())


def put_wav(path, samples):
    with wave.open(str(put(path, b"")), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


def clips_of(data):
    return {clip.id: clip for name in data.splits for clip in data.split(name)}


def prepared(cli, corpus, root, *options, status=0):
    """Run `prepare` beside the tree, and give the data and its clips by id."""
    output = root.with_name("prepared")
    outcome = cli("prepare", corpus, root, "-o", output, "--workers", 1, *options)
    assert outcome.status == status, outcome.err
    data = PreparedData(output)
    return data, clips_of(data)


def entries_of(corpus):
    return {entry.id: entry for entry in corpus.entries}
