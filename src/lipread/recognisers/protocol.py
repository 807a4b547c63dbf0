"""All that the pipeline knows of a recogniser."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from lipread.activity.endpointing import Endpointer, EndpointingOptions
from lipread.activity.frames import Flags
from lipread.arrays import Floats, Pixels
from lipread.face.settings import CropSettings
from lipread.search.grammar import Grammar
from lipread.text.segments import Segment, Streams
from lipread.text.tokens import Tokenizer

Task = Literal["transcribe", "translate"]
# Mouth crops and 16 kHz sound for some frames. A stream that is not to be read is None.
Inputs = Callable[[range], tuple[Pixels | None, Floats | None]]
# What a recogniser remembers of one speaker from call to call. Only that recogniser looks inside.
State = dict[Any, Any]


class Parts(NamedTuple):
    """The two recognisers of which one is made."""

    # Reads lips that have no voice, and any input that holds no speech.
    lips: "Recogniser"
    speech: "Recogniser"


@dataclass(frozen=True)
class RecogniserSpec:
    """What a recogniser reads, and how it wants its input."""

    name: str
    streams: tuple[Literal["video", "audio"], ...]
    endpointing: EndpointingOptions
    # What to tell someone when most of their speech was not read.
    advice: str
    # It cannot read one of its two streams alone.
    needs_both: bool = False
    crop: CropSettings = CropSettings()
    frame_rate: int = 25
    # What it can read, in a few words.
    domain: str = ""
    # The ISO 639 codes of the languages that it can be told to read, if it knows several.
    languages: tuple[str, ...] = ()
    # Does now what the first reading would wait for, such as a download. It may be called often, or never.
    prepare: Callable[[], object] = field(default=lambda: None, compare=False, repr=False)
    # The algorithm that cuts its input, by the times of `endpointing`.
    endpointer: type[Endpointer] = Endpointer
    # All that it can read, if that is a closed set.
    sentences: Grammar | None = None
    parts: Parts | None = None


class LipsInView(NamedTuple):
    """The faces that are seen during an utterance which was cut from the sound."""

    # For each of the utterance's frames, whether some lips move with no voice.
    unvoiced: Flags
    # Has a recogniser read each face in these frames, with its voice. Times are from the start of the input.
    read: Callable[["Recogniser", range], list[Segment]]


@dataclass(frozen=True)
class Utterance:
    """What a recogniser is given to read.

    One speaker's frames, numbered from the start of the input. No later call starts earlier.
    """

    frames: range
    # The frames that `inputs` can give: these, and some on either side.
    context: range
    streams: Streams
    inputs: Inputs
    # For each of `frames`, whether the lips move or, with no lips to read, whether a voice is heard.
    active: Flags
    # Until it has ended, its last sentence may be unfinished, and must then not be `sure`.
    ended: bool = True
    # Someone surely speaks, so a guess is wanted even where the model sees no word.
    speaking: bool = False
    # The ISO 639 code that the user gave. A recogniser that knows several languages otherwise finds it.
    language: str | None = None
    # Names and jargon to expect, and whether the text is wanted in English, for a recogniser that can.
    prompt: str | None = None
    task: Task = "transcribe"
    # For a recogniser that follows the sound and has `parts`.
    lips: LipsInView | None = None
    # With no `language`, all that it may be. If there are none, it may be any.
    languages: tuple[str, ...] = ()

    @property
    def allowed_languages(self) -> tuple[str, ...]:
        """The one language that the user gave, or the several."""
        return (self.language,) if self.language else self.languages


class Recogniser(Protocol):
    """Turns an utterance into timed text. Threads may share one."""

    @property
    def spec(self) -> RecogniserSpec: ...

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        """Its sentences in order, timed from its first frame, and `sure` by the model's own threshold."""
        ...


@runtime_checkable
class CtcModel(Recogniser, Protocol):
    """A recogniser that also gives its emissions. `align`, `find` and `rank` then search those."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def token_hold(self) -> int:
        """The fewest frames that a token lasts."""
        ...

    def delay_s(self, streams: Streams) -> float:
        """How late it sees words."""
        ...

    def emissions(self, utterance: Utterance, state: State) -> Floats:
        """Log-probabilities of [frames, tokens], with any padding that the model adds on both sides."""
        ...


@runtime_checkable
class FeatureModel(Recogniser, Protocol):
    """A recogniser that also gives its features, for `embed`."""

    def features(self, utterance: Utterance, state: State) -> Floats:
        """What its head reads, as [frames, width]."""
        ...
