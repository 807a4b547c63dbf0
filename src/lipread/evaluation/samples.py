"""Clips of prepared data or of a file, as a given model can be fed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError, MediaError
from lipread.recognisers.protocol import RecogniserSpec
from lipread.runtime.folder import ModelInfo
from lipread.text.segments import Streams


@dataclass(frozen=True)
class Sample:
    """One clip's streams, as a network takes them."""

    video: Pixels | None
    audio: Floats | None
    boundaries: Floats | None = None

    def only(self, modality: Streams) -> "Sample":
        video, audio = (
            None if modality == "audio" else self.video,
            None if modality == "video" else self.audio,
        )
        return Sample(video, audio, self.boundaries)

    def frames(self, frame_rate: int) -> int:
        if self.video is not None:
            return len(self.video)
        return 0 if self.audio is None else round(len(self.audio) * frame_rate / SAMPLE_RATE)

    def has(self, modality: Streams) -> bool:
        return (modality == "audio" or self.video is not None) and (
            modality == "video" or self.audio is not None
        )


def modalities(info: ModelInfo | RecogniserSpec) -> tuple[Streams, ...]:
    """Every way in which a model can be run."""
    if len(info.streams) == 1:
        return info.streams
    return ("both",) if info.needs_both else ("video", "audio", "both")


def require_modality(model: ModelInfo | RecogniserSpec, modality: str) -> None:
    """Refuse streams that a model cannot be run on."""
    if modality not in (known := modalities(model)):
        raise LipreadError(f"{model.name} has no modality {modality!r}; it has {', '.join(known)}")


def read_sample(
    path: Path,
    info: ModelInfo,
    modality: Streams,
    start: float,
    stop: float | None,
    longest_s: float,
    *,
    cropped: bool = False,
) -> Sample:
    """The main face and the sound of a file, from `start` to `stop` in seconds."""
    from lipread.face.clip import read_clip
    from lipread.media.decode import Media

    media, rate = Media(path), info.frame_rate
    end = min((each for each in (stop, media.duration) if each is not None), default=start + longest_s + 1)
    if not start < end:
        raise LipreadError(f"{path}: nothing lies from {start:g} s to {end:g} s")
    too_long = LipreadError(f"{path}: at most {longest_s:g} s are read; choose a part with --start and --end")
    if media.duration and end - start > longest_s + 1 / rate:
        raise too_long
    if modality != "video" and not media.has_audio:
        raise MediaError(f"{path}: there is no sound in this file")
    # A file may not know its duration, so no more is decoded than shows that it is too long.
    end = min(end, start + longest_s + 1)
    if modality == "audio":
        sounds = [frame.sound for frame in media.frames(rate, video=False, start=start, stop=end)]
        heard = [sound for sound in sounds if sound is not None]
        sample = Sample(None, np.concatenate([np.zeros(0, np.float32), *heard]))
    else:
        sound = modality == "both"
        clip = read_clip(path, info.crop, rate, cropped=cropped, sound=sound, start=start, stop=end)
        sample = Sample(clip.video, clip.audio)
    if sample.frames(rate) > longest_s * rate + 1:
        raise too_long
    return sample


def load_sample(data: PreparedData, clip: Clip, info: ModelInfo | RecogniserSpec) -> Sample:
    """The streams that both the clip and the model have."""
    video = data.video(clip) if clip.has_video and "video" in info.streams else None
    audio = data.audio(clip) if "audio" in info.streams else None
    if not (isinstance(info, ModelInfo) and info.word_boundaries) or clip.boundary is None:
        return Sample(video, audio)
    middles = (np.arange(clip.frames) + 0.5) / info.frame_rate
    return Sample(
        video, audio, ((middles >= clip.boundary[0]) & (middles < clip.boundary[1])).astype(np.float32)
    )


def require_match(info: ModelInfo, data: PreparedData) -> None:
    """Refuse data on which a model cannot be scored."""
    require_prepared_for(info, [data])
    if info.head == "classes" and not set(info.tokens) & set(data.info.classes):
        raise LipreadError(f"{data.path}: it has none of the classes that {info.name} knows")


def require_prepared_for(model: ModelInfo | RecogniserSpec, corpora: Sequence[PreparedData]) -> None:
    """Refuse data of another crop or frame rate, which would be read without complaint, and wrongly.

    One message names every corpus at fault, with the whole command that prepares it again.
    """
    complaints = []
    for data in corpora:
        crop = model.crop if "video" in model.streams and not data.info.landmarks else data.info.crop
        found, wanted = dict(data.info.crop), dict(crop)
        found["frame rate"], wanted["frame rate"] = data.info.frame_rate, model.frame_rate
        if faults := [
            f"{key} {found[key]}, not {value}" for key, value in wanted.items() if found[key] != value
        ]:
            complaints.append(
                f"{data.path}: not prepared for {model.name} ({'; '.join(faults)}). With any --splits or "
                f"--cropped that it had, run: lipread prepare {data.info.corpus} SOURCE -o NEW "
                f"--crop-size {crop.width}x{crop.height} --eye-distance {crop.eye_distance} "
                f"--mouth {crop.mouth[0]} {crop.mouth[1]} --colour {crop.colour} "
                f"--frame-rate {model.frame_rate}"
            )
    if complaints:
        raise LipreadError(" ; ".join(complaints))
