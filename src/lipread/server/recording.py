"""Takes from a live stream. A take is offered whole, or else refused with the reason."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from lipread.activity.endpointing import ISOLATED_PHRASES, Endpointer, EndpointingOptions
from lipread.arrays import Pixels
from lipread.errors import MediaError
from lipread.phrases.book import MAX_TAKE_SECONDS, PhraseBook, Take
from lipread.phrases.enrolment import make_take
from lipread.phrases.recogniser import LONGEST_PAUSE_S, TakeEndpointer, spec_of
from lipread.pipeline.framing import MouthPosition
from lipread.recognisers.protocol import State, Utterance
from lipread.server.phrase_store import PhraseStore
from lipread.server.refusals import Refusal
from lipread.text.segments import Segment

# So long that even the first piece of an utterance that is cut is past a take's limit.
_TAKES = replace(ISOLATED_PHRASES, min_silence_s=LONGEST_PAUSE_S, max_duration_s=2 * MAX_TAKE_SECONDS)


class _Listening(TakeEndpointer):
    """Cuts a live stream as a recording does, since what it hears may be kept as a take."""

    def __init__(self, options: EndpointingOptions, frame_rate: int, *, live: bool) -> None:
        super().__init__(_TAKES if live else options, frame_rate, live=live)


@dataclass(frozen=True)
class RecordingOptions:
    """What makes a live take whole."""

    # A longer time without a picture of the face leaves a hole in a take.
    max_gap_s: float = 0.4


class BookRecogniser:
    """Reads with the served book as it is at each moment. With `record`, it only finds where takes end."""

    def __init__(self, store: PhraseStore, record: bool = False) -> None:
        self._store, self._record = store, record
        book = PhraseBook()
        # A damaged book is reported when it is read with. Takes can be recorded meanwhile.
        with suppress(Refusal):
            book = store.book()
        self.spec = replace(spec_of(book), endpointer=_Listening)
        if record:
            self.spec = replace(self.spec, endpointing=_TAKES, endpointer=Endpointer)
        if not book.phrases:
            self.spec = replace(self.spec, advice="the phrase book is empty; record a phrase first")

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        if not self._record and (recogniser := self._store.recogniser()):
            return recogniser.recognise(utterance, state)
        return [Segment(0, len(utterance.frames) / self.spec.frame_rate, "", confidence=0, sure=False)]


class TakeJudge:
    """Watches one stream, to tell a whole take from a piece of one."""

    def __init__(self, recogniser: BookRecogniser, options: RecordingOptions = RecordingOptions()) -> None:
        self._rate, self._options = recogniser.spec.frame_rate, options
        self._frame_s = self._unbroken_from_s = self._speech_end_s = -math.inf
        self._overlong = False
        # For each face in view: when it came, and where it was last seen.
        self._faces: dict[int, tuple[float, MouthPosition]] = {}

    def frame_arrived(self, time: float) -> None:
        """Note a frame's time, which shows any gap before it."""
        if abs(time - self._frame_s) > self._options.max_gap_s:
            self._unbroken_from_s = time
        self._frame_s = time

    def see(self, mouth: MouthPosition) -> None:
        """Note where a face was seen."""
        gap_s = self._options.max_gap_s
        self._faces = {face: seen for face, seen in self._faces.items() if mouth.time - seen[1].time <= gap_s}
        came_s, _ = self._faces.get(mouth.face, (mouth.time, mouth))
        self._faces[mouth.face] = came_s, mouth

    def is_bystander(self, face: int | None) -> bool:
        """The book belongs to whoever is nearest to the camera."""
        nearest = max(self._faces, key=lambda each: self._faces[each][1].size, default=None)
        return face in self._faces and face != nearest

    def take(self, segment: Segment, crops: Pixels, finished: bool) -> Take:
        """The take of a caption, or a `Refusal`. `finished` says that the client ended the stream here."""
        tick_s, padding_s = 1 / self._rate, _TAKES.padding_s
        overlong = segment.end - segment.start > MAX_TAKE_SECONDS
        try:
            take = None if overlong else make_take(crops, self._rate)
        except MediaError as error:
            raise Refusal(400, str(error), "too_short") from error
        goes_on = segment.start - self._speech_end_s + 2 * padding_s < LONGEST_PAUSE_S - tick_s
        self._overlong = overlong or (goes_on and self._overlong)
        self._speech_end_s = segment.end
        if take is None or self._overlong:
            message = f"the lips moved for longer than the {MAX_TAKE_SECONDS} seconds that a phrase may last"
            raise Refusal(400, message, "too_long")
        came_s, last = self._faces.get(segment.face or 0, (math.inf, None))
        # A sure phrase is final as soon as its padding has been seen.
        rested_s = segment.end - 2 * tick_s + (0 if segment.sure else LONGEST_PAUSE_S - 2 * padding_s)
        if segment.start < self._unbroken_from_s - tick_s:
            raise Refusal(400, "some of its pictures never reached the server", "incomplete")
        if last is None or (not finished and last.time < rested_s):
            raise Refusal(400, "the face went out of view before the end", "incomplete")
        if goes_on or segment.start < max(came_s, self._unbroken_from_s) + tick_s / 2:
            raise Refusal(400, "the lips were not seen at rest before it began", "too_early")
        return take
