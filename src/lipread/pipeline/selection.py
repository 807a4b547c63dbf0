"""Which streams one reading uses, given the recogniser, the input and the caller's wishes."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, get_args

from lipread.activity.endpointing import Endpointer, EndpointingOptions
from lipread.errors import LipreadError, MediaError, ModelError
from lipread.recognisers.protocol import Recogniser, RecogniserSpec, Task
from lipread.runtime.network import Modality

Face = int | Literal["all"] | None


@dataclass(frozen=True)
class Selection:
    """All that has been chosen for one reading of one input."""

    recogniser: Recogniser
    # The user's, which take the place of the recogniser's own endpointer.
    endpointing: EndpointingOptions | None
    # Whether words are read from the lips, and from the sound.
    lips: bool
    sound: bool
    # Whether faces are tracked: to read their lips, or only to say whose each word is.
    faces: bool
    # Whether either stream may be read without the other.
    separable: bool
    # The one face whose words are wanted, or None for all.
    face: int | None
    # An ISO 639 code, which for Chinese may have its script, as in "zh-Hant".
    language: str | None = None
    # With no `language`, all that it may be.
    languages: tuple[str, ...] = ()
    prompt: str | None = None
    task: Task = "transcribe"
    # Whether the sound was heard ahead and holds speech, so that the recogniser will be needed.
    speech_found: bool = False

    @property
    def spec(self) -> RecogniserSpec:
        """What the recogniser reads."""
        return self.recogniser.spec

    def endpointer(self, spec: RecogniserSpec, *, live: bool) -> Endpointer:
        """What cuts the input of the recogniser with this spec."""
        kind = Endpointer if self.endpointing else spec.endpointer
        return kind(self.endpointing or spec.endpointing, spec.frame_rate, live=live)

    def with_stand_in(self, recogniser: Recogniser) -> "Selection":
        """The same streams for another recogniser, which has its own endpointing."""
        return replace(self, recogniser=recogniser, endpointing=None)


def select_streams(
    recogniser: Recogniser, modality: Modality, face: Face, name: str, *, picture: bool, sound: bool
) -> Selection:
    """Choose the streams to read. `picture` and `sound` say what the input called `name` has."""
    spec, face = recogniser.spec, None if face == "all" else face
    streams = wanted_streams(spec, modality, face)
    insists = modality != "auto" or len(streams) == 1 or spec.needs_both
    if not picture and "video" in streams and (insists or not sound):
        raise MediaError(f"{name}: there is no picture to read lips from")
    if not picture and face is not None:
        raise MediaError(f"{name}: there is no picture to choose a face from")
    if not sound and "audio" in streams and insists:
        needs = f", which {spec.name} needs" if modality == "auto" else ""
        raise MediaError(f"{name}: there is no sound{needs}")
    return Selection(
        recogniser,
        None,
        lips="video" in streams and picture,
        sound="audio" in streams and sound,
        faces=picture and modality != "audio",
        separable=not (insists and len(streams) == 2),
        face=face,
    )


def wanted_streams(spec: RecogniserSpec, modality: Modality, face: Face) -> set[str]:
    """The streams that a modality stands for. It refuses what no input could satisfy."""
    if modality not in get_args(Modality):
        raise LipreadError(f"unknown modality {modality!r}: use {', '.join(get_args(Modality))}")
    known: set[str] = set(spec.streams)
    wanted: set[str] = (
        known if modality == "auto" else {"video", "audio"} if modality == "both" else {modality}
    )
    if not wanted <= known or (spec.needs_both and wanted != known):
        reads = "both streams together" if len(known) == 2 else f"{known.pop()} only"
        raise ModelError(f"{spec.name} reads {reads}; leave out --modality")
    if face not in (None, "all") and not (isinstance(face, Integral) and int(face) >= 0):
        raise LipreadError(f"faces are numbered from 0, so choose a number or all, not {face!r}")
    if face not in (None, "all") and modality == "audio":
        raise LipreadError("a face cannot be chosen when only the sound is read")
    return wanted


def check_whisper_choices(spec: RecogniserSpec, prompt: str | None, task: Task) -> None:
    """Refuse a prompt or a translation from a model of one language, which could only ignore them."""
    if task not in get_args(Task):
        raise LipreadError(f"unknown task {task!r}: use {' or '.join(get_args(Task))}")
    if not spec.languages and (prompt or task == "translate"):
        cannot = "cannot translate" if task == "translate" else "takes no prompt"
        raise ModelError(f"{spec.name} {cannot}; use a Whisper model, such as whisper-base")
