"""Video in whatever form a test needs, mostly of the drawn face."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from lipread import drawing
from lipread.face.mouths import MouthTracker
from lipread.face.settings import CropSettings
from lipread.media.clock import Frame
from lipread.media.picture import ArrayPicture
from lipread.media.source import open_source

CROP = CropSettings()


@cache
def talking(seed=0):
    """A second of the drawn face in mid-speech, as RGB frames."""
    return drawing.render("bin blue by f nine again", seed).frames[20:45].copy()


def encode(
    path,
    frames,
    *,
    rate=25,
    times=None,
    codec="libx264",
    options=None,
    turn=None,
    sound=None,
    sound_start=0.0,
    container_options=None,
    **settings,
):
    """`frames` are RGB arrays or PyAV frames, `sound` is [channels, samples] at 48 kHz."""
    if options is None:
        options = {"crf": "14", "preset": "ultrafast"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        video = container.add_stream(codec, rate, options)
        video.codec_context.thread_count = 1
        for name, value in settings.items():
            setattr(video.codec_context, name, value)
        if times is not None:
            video.codec_context.time_base = Fraction(1, 1000)
        if turn:
            video.set_display_rotation(*turn)
        packets = []
        if sound is not None:
            layout = "mono" if len(sound) == 1 else "stereo"
            audio = container.add_stream(
                {".mkv": "flac", ".ts": "mp2"}.get(path.suffix, "aac"), 48000, layout=layout
            )
            piece = av.AudioFrame.from_ndarray(sound.astype(np.float32), "fltp", layout)
            piece.sample_rate, piece.time_base, piece.pts = (
                48000,
                Fraction(1, 48000),
                round(sound_start * 48000),
            )
        for index, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")
            if index == 0:
                video.codec_context.width, video.codec_context.height = frame.width, frame.height
            frame.time_base = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
            frame.pts = index if times is None else round(times[index] * 1000)
            packets += video.encode(frame)
        packets += video.encode()
        if sound is not None:
            packets += [*audio.encode(piece), *audio.encode()]
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def counting(count, step=2):
    """Flat frames whose brightness is `step` times their number."""
    return [np.full((32, 48, 3), index * step, np.uint8) for index in range(count)]


def brightness(frame):
    return None if frame.picture is None else float(frame.picture.resized(8, 8, "grey").mean())


def frames_of(path, **options):
    return list(open_source(path).frames(25, **options))


def track(images, crop=CROP, **options):
    frames = (
        Frame(index, None if image is None else ArrayPicture(image)) for index, image in enumerate(images)
    )
    return list(MouthTracker(crop, 25, **options).track(frames))


def spans(tracked):
    """The first and last frame of each stretch in which a face is shown, in one flat tuple for each face."""
    edges = {}
    for frame in tracked:
        for face in frame.mouths:
            found = edges.get(face, ())
            carries_on = found and found[-1] == frame.index - 1
            edges[face] = (*found[:-1], frame.index) if carries_on else (*found, frame.index, frame.index)
    return edges


def crops(tracked, face=0):
    return np.stack([frame.mouths[face].crop for frame in tracked if face in frame.mouths])


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()
