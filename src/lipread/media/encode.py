"""Writing frames as a video."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.errors import MediaError
from lipread.files import whole_file

WRITTEN_SUFFIXES = (".mp4", ".mov", ".mkv")
# The default coder of FFmpeg 9.1 can loop for ever where a tone follows silence.
AAC_OPTIONS = {"aac_coder": "fast"}


def write_video(path: Path, frames: Iterable[Pixels], frame_rate: int, sound: Floats | None = None) -> None:
    """Save grey or RGB frames as H.264, and any sound as AAC. The frames are taken one at a time."""
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise MediaError(f"{path}: the name of a video must end in {', '.join(WRITTEN_SUFFIXES)}")
    try:
        with whole_file(path) as scratch, av.open(f"file:{scratch}", "w") as container:
            video = container.add_stream("libx264", frame_rate, {"crf": "18", "preset": "veryfast"})
            audio = (
                None
                if sound is None
                else container.add_stream("aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono")
            )
            for index, pixels in enumerate(frames):
                if index == 0:
                    # The usual pixel format needs even sides.
                    encoder = video.codec_context
                    encoder.height, encoder.width = (side + side % 2 for side in pixels.shape[:2])
                rgb = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
                container.mux(video.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
            container.mux(video.encode())
            if audio is not None and sound is not None:
                samples = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
                samples.sample_rate, samples.pts = SAMPLE_RATE, 0
                container.mux([*audio.encode(samples), *audio.encode()])
    except av.FFmpegError as error:
        raise MediaError(f"{path}: {error.strerror}") from error
