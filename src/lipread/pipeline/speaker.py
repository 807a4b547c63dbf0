"""One face, or the voice of someone unseen: how far it has been read, and how to read more."""

import math
from dataclasses import replace

from lipread.activity.endpointing import CONTEXT, SENTENCES, TAKES, overlap, shift
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.arrays import Floats, Pixels
from lipread.pipeline.floor import Floor
from lipread.pipeline.selection import Plan
from lipread.recognisers.confidence import Streams, discount_chance
from lipread.recognisers.model import ClipReader
from lipread.recognisers.windows import CachedState, OverlappingWindows, Scorer
from lipread.text.transcript import Segment

# Two readings that share less than this, in seconds, are of different speech.
_SLIGHT_OVERLAP = 0.2
# Less motion than this just after a take, in seconds, is the mouth closing.
_CLOSING = 0.3
# Seconds of activity that deserve a guess from a model which sees no word in them.
_INSISTENT = 0.6
# Less than that is reported as unread speech, if it lasts this long or is this share of a short clip.
_NOTABLE, _NOTABLE_SHARE = 0.4, 0.25


class Speaker:
    def __init__(self, plan: Plan, sound: SoundTrack, face: int | None = None, first: int = 0) -> None:
        self.face, self.lips = face, LipTrack(first)
        # The first frame that has no final reading yet, and how far the last look reached.
        self.unread = self.looked = first
        self.partial: Segment | None = None
        # Where the last final words ended, and whether the motion now being read trails after them.
        self.last_words, self.trailing = -math.inf, False
        self._plan, self._sound = plan, sound
        self._scorers: dict[Streams, Scorer] = {}

    @property
    def frames(self) -> range:
        return self._sound.frames if self.face is None else self.lips.frames

    def read(self, frames: range, floor: Floor, *, ended: bool, thorough: bool = True) -> list[Segment]:
        """Until the speech has `ended`, a sentence that looks like the start of another is not sure.

        If `thorough`, and the streams together give nothing sure, each is tried alone.
        """
        activity = floor.activity(self.face, frames)
        if self.trailing and self._plan.rhythm is TAKES and activity < _CLOSING:
            return []
        insist = ended and not self.trailing and activity >= _INSISTENT

        def read_from(streams: Streams) -> list[Segment]:
            segments = self._read(frames, floor, streams, insist=insist)
            return segments if ended else self._doubt_unfinished(segments, frames, floor, streams)

        streams = self._streams(frames, floor)
        segments = read_from(streams)
        if self.face is None and floor.shows_a_face(frames):
            # Noise behind a face is not worth even an unsure segment.
            return [segment for segment in segments if segment.sure]
        if streams == "both" and thorough and self._plan.separable and not _all_sure(segments):
            # The sound may be late, dubbed, or the voice of someone unseen.
            seen = read_from("video")
            segments = _improve(segments, seen)
            if not _all_sure(segments):
                segments = _improve(segments, self._credit(read_from("audio"), seen))
        return segments

    def unread_speech(self, frames: range, floor: Floor) -> list[Segment]:
        """For frames that gave no words: an unsure, empty segment, if someone seemed to speak in them."""
        rate = self._plan.frame_rate
        least = min(_NOTABLE, _NOTABLE_SHARE * floor.frames.stop / rate)
        hidden = self.face is None and floor.shows_a_face(frames)
        if self.trailing or hidden or floor.activity(self.face, frames) < least:
            return []
        return [Segment(frames.start / rate, frames.stop / rate, "", self.face, confidence=0.0, sure=False)]

    def guess(self, frames: range, floor: Floor, read: list[Segment] | None) -> Segment | None:
        """The words so far, of a sentence that may be unfinished. `read` is the frames' reading, if known."""
        if self.face is None and floor.shows_a_face(frames):
            return None
        segments = read
        if segments is None or (self._plan.rhythm is SENTENCES and self._plan.framewise):
            segments = self._read(frames, floor, self._streams(frames, floor), partial=True)
        if not segments:
            return None
        words = tuple(word for segment in segments for word in segment.words)
        text = " ".join(segment.text for segment in segments)
        return replace(segments[-1], start=segments[0].start, text=text, face=self.face, words=words)

    def _doubt_unfinished(
        self, segments: list[Segment], frames: range, floor: Floor, streams: Streams
    ) -> list[Segment]:
        """A grammar completes any half sentence. Its best prefix shows which ones were really finished."""
        recent = frames.stop / self._plan.frame_rate - SENTENCES.pause
        if self._plan.rhythm is not SENTENCES or not any(
            each.sure and each.end > recent for each in segments
        ):
            return segments
        if self._plan.framewise:
            finished = {(each.start, each.text) for each in self._read(frames, floor, streams, partial=True)}
        else:
            finished = set()
        return [
            each if each.end <= recent or (each.start, each.text) in finished else replace(each, sure=False)
            for each in segments
        ]

    def _credit(self, heard: list[Segment], seen: list[Segment]) -> list[Segment]:
        """A sentence of the sound's is this face's only if the lips showed at least half of it."""
        credited = [
            segment if any(_agree(segment, other) for other in seen) else replace(segment, face=None)
            for segment in heard
        ]
        return [segment for segment in credited if segment.face is not None or self._plan.voice]

    def _streams(self, frames: range, floor: Floor) -> Streams:
        if self.face is None:
            return "audio"
        if self._plan.sound and (not self._plan.separable or floor.pairs(self.face, frames)):
            return "both"
        return "video"

    def _read(
        self, frames: range, floor: Floor, streams: Streams, *, partial: bool = False, insist: bool = False
    ) -> list[Segment]:
        def inputs(part: range) -> tuple[Pixels | None, Floats | None]:
            return (
                None if streams == "audio" else self.lips.crops(part),
                None if streams == "video" else self._sound.samples(part, floor.muted(self.face, part)),
            )

        reads = self._plan.reads
        if isinstance(reads, ClipReader) and self._plan.framewise:
            if streams not in self._scorers:
                kind = CachedState if reads.info.causal else OverlappingWindows
                self._scorers[streams] = kind(reads.network, self._plan.frames(CONTEXT))
            log_probs = self._scorers[streams].log_probs(frames, self.frames, inputs)
            segments = reads.decode(log_probs, streams, partial=partial, speaking=insist)
        elif isinstance(reads, ClipReader):
            segments = reads.read(*inputs(frames), speaking=insist)
        else:
            segments = reads.read(*inputs(frames))
        if isinstance(reads, ClipReader):
            # Speech is cut and credited by the model's own standard, whatever the caller will accept.
            threshold = reads.scale(streams).threshold
            if self._plan.rhythm is SENTENCES and self.face is not None:
                segments = discount_chance(segments, floor.activity(self.face, frames), threshold)
            segments = [replace(segment, sure=segment.confidence >= threshold) for segment in segments]
        start = frames.start / self._plan.frame_rate
        return [replace(shift(segment, start), face=self.face) for segment in segments]


def _all_sure(segments: list[Segment]) -> bool:
    return bool(segments) and all(segment.sure for segment in segments)


def _agree(one: Segment, other: Segment) -> bool:
    shared = sum(
        any(
            word.word == rival.word and word.start < rival.end and rival.start < word.end
            for rival in other.words
        )
        for word in one.words
    )
    return 2 * shared >= len(one.words)


def _improve(segments: list[Segment], alternatives: list[Segment]) -> list[Segment]:
    """Put the sure ones of `alternatives` wherever `segments` has nothing sure."""
    for alternative in alternatives:
        rivals = [segment for segment in segments if overlap(segment, alternative) > _SLIGHT_OVERLAP]
        if alternative.sure and not any(rival.sure for rival in rivals):
            segments = [segment for segment in segments if segment not in rivals] + [alternative]
    return sorted(segments, key=lambda segment: segment.start)
