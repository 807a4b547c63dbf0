"""Long and large videos, made once from GRID's training clips."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.harness import Bench
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.files import read_text, whole_file
from lipread.media.clock import Frame
from lipread.media.decode import Media
from lipread.media.encode import AAC_OPTIONS

CLIP_SECONDS = 3


def grid_clips(bench: Bench, count: int) -> list[Path]:
    """Clips of the main speaker, spread over the training list."""
    grid = bench.shared / "data/grid"
    names = [name for name in read_text(grid / "splits/train.txt").split() if name.startswith("s1/")]
    paths = [path for name in names if (path := grid / f"{name}.mp4").exists()]
    return paths[:: len(paths) // count][:count]


def long_video(bench: Bench, seconds: int, size: tuple[int, int], rate: int, clips: int) -> Path:
    """H.264 at CRF 23 with AAC sound. `clips` sentences are encoded, and then repeated to fill the time."""
    path = bench.cache / f"grid-{size[0]}x{size[1]}-{rate}fps-{clips}clips-{seconds}s.mp4"
    if path.exists():
        return path
    frames = [frame for clip in grid_clips(bench, clips) for frame in _whole_clip(clip)]
    period = clips * CLIP_SECONDS
    with whole_file(path) as scratch, av.open(f"file:{scratch}", "w") as container:
        video = container.add_stream("libx264", rate, {"crf": "23"})
        video.codec_context.width, video.codec_context.height = size
        audio = container.add_stream("aac", 48_000, AAC_OPTIONS, layout="stereo")
        packets = []
        for index in range(period * rate):
            image = _fitted(frames[min(round(index * 25 / rate), len(frames) - 1)], *size)
            packets += video.encode(av.VideoFrame.from_ndarray(image, "rgb24"))
        packets += video.encode()
        sound = _sound_of(frames)
        for repeat in range(seconds // period):
            piece = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            piece.sample_rate, piece.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            piece.pts = repeat * len(sound)
            batch = [*(_delayed(packet, repeat * period) for packet in packets), *audio.encode(piece)]
            container.mux(sorted(batch, key=lambda packet: packet.dts * packet.time_base))
        container.mux(audio.encode())
    return path


def _whole_clip(path: Path) -> list[Frame]:
    frames = [frame for frame in Media(path).frames(25, stop=CLIP_SECONDS) if frame.picture]
    return frames + frames[-1:] * (CLIP_SECONDS * 25 - len(frames))


def _fitted(frame: Frame, width: int, height: int) -> np.ndarray:
    """As high as the picture, with the backdrop carried out to the sides."""
    image = frame.picture.resized(round(frame.picture.width * height / frame.picture.height), height)
    spare = width - image.shape[1]
    return cv2.copyMakeBorder(image, 0, 0, spare // 2, spare - spare // 2, cv2.BORDER_REFLECT)


def _sound_of(frames: Sequence[Frame]) -> Floats:
    silence = np.zeros(SAMPLE_RATE // 25, np.float32)
    return np.concatenate([silence if frame.sound is None else frame.sound for frame in frames])


def _delayed(packet: av.Packet, seconds: int) -> av.Packet:
    copy = av.Packet(bytes(packet))
    shift = round(seconds / packet.time_base)
    copy.stream, copy.time_base, copy.is_keyframe = packet.stream, packet.time_base, packet.is_keyframe
    copy.pts, copy.dts, copy.duration = packet.pts + shift, packet.dts + shift, packet.duration
    return copy
