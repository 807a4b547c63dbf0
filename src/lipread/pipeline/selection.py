"""What one reading will use, worked out from the model, the input and the caller's wishes."""

from dataclasses import dataclass, replace
from typing import Protocol, get_args

from lipread.activity.endpointing import FREE_SPEECH, SENTENCES, TAKES, Rhythm
from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError, MediaError, ModelError
from lipread.face.settings import CropSettings
from lipread.recognisers.model import ClipReader
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Modality
from lipread.text.transcript import Segment


class Matcher(Protocol):
    """Reads one take of the lips as a whole, in place of a model. A phrase book gives one."""

    @property
    def crop(self) -> CropSettings: ...

    @property
    def frame_rate(self) -> int: ...

    def read(self, video: Pixels | None, audio: Floats | None) -> list[Segment]: ...


@dataclass(frozen=True)
class Plan:
    reads: ClipReader | Matcher
    crop: CropSettings
    frame_rate: int
    rhythm: Rhythm
    lips: bool
    sound: bool
    # Whether either stream may be read without the other.
    separable: bool
    # The one face to read, or None for all.
    face: int | None

    @property
    def voice(self) -> bool:
        """Whether speech that belongs to no face is read."""
        return self.sound and self.separable and self.face is None

    @property
    def framewise(self) -> bool:
        """Whether the words lie in one row of output for each frame, so that windows can be joined."""
        if not isinstance(self.reads, ClipReader):
            return False
        info = self.reads.info
        # A model that pads its input may put words in the padding.
        pads = any(info.architecture.get(stream, {}).get("min_frames") for stream in info.streams)
        return info.head == "ctc" and not pads

    def judged(self, segment: Segment) -> Segment:
        """With `sure` by the caller's minimum confidence, if there is one."""
        least = self.reads.options.min_confidence if isinstance(self.reads, ClipReader) else None
        return (
            segment
            if least is None or not segment.text
            else replace(segment, sure=segment.confidence >= least)
        )

    def frames(self, seconds: float) -> int:
        return round(seconds * self.frame_rate)


def make_plan(
    reads: ClipReader | Matcher, modality: Modality, face: int | None, name: str, picture: bool, sound: bool
) -> Plan:
    """`picture` and `sound` say what the input called `name` has."""
    check_choices(reads, modality, face)
    info = reads.info if isinstance(reads, ClipReader) else None
    streams = _wanted_streams(info, modality)
    insists = modality != "auto" or len(streams) == 1 or (info is not None and info.needs_both)
    if "video" in streams and not picture and (insists or face is not None or not sound):
        raise MediaError(f"{name}: there is no picture to read lips from")
    if "audio" in streams and not sound and insists:
        needs = "" if modality != "auto" or info is None else f", which {info.name} needs"
        raise MediaError(f"{name}: there is no sound{needs}")
    uses = "video" in streams and picture, "audio" in streams and sound
    separable = not (insists and len(streams) == 2)
    if not isinstance(reads, ClipReader):
        return Plan(reads, reads.crop, reads.frame_rate, TAKES, *uses, separable, face)
    rhythm = SENTENCES if reads.search_kind == "grammar" else FREE_SPEECH
    rhythm = TAKES if reads.info.head == "classes" else rhythm
    return Plan(reads, reads.info.crop, reads.info.frame_rate, rhythm, *uses, separable, face)


def check_choices(reads: ClipReader | Matcher, modality: Modality, face: int | None) -> None:
    """Refuse what no input could satisfy."""
    streams = _wanted_streams(reads.info if isinstance(reads, ClipReader) else None, modality)
    if face is not None and face < 0:
        raise LipreadError("faces are numbered from 0")
    if face is not None and "video" not in streams:
        raise LipreadError("a face cannot be chosen when only the sound is read")


def _wanted_streams(info: ModelInfo | None, modality: Modality) -> set[str]:
    if modality not in get_args(Modality):
        raise LipreadError(f"unknown modality {modality!r}: use {', '.join(get_args(Modality))}")
    known: set[str] = {"video"} if info is None else set(info.streams)
    wanted: set[str] = (
        known if modality == "auto" else {"video", "audio"} if modality == "both" else {modality}
    )
    if not wanted <= known or (info is not None and info.needs_both and wanted != known):
        reads = "both streams together" if len(known) == 2 else f"{known.pop()} only"
        raise ModelError(f"{info.name if info else 'a phrase book'} reads {reads}; leave out --modality")
    return wanted
