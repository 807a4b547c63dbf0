"""Tracked frames go in and captions come out. Files and live streams share this, in constant memory."""

import math
import time
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np

from lipread.activity.active_speaker import ActiveSpeakerDetector, Scene
from lipread.activity.diarisation import Diariser
from lipread.activity.endpointing import CONTEXT_S, Activity, Endpointer
from lipread.activity.frames import Flags, find_runs, moving_sum, widen
from lipread.activity.speakers import Speech
from lipread.activity.tracks import LipTrack, SoundTrack
from lipread.activity.voice import VoiceDetector
from lipread.arrays import Floats, Pixels
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import Selection
from lipread.recognisers.protocol import LipsInView, Recogniser, State, Utterance
from lipread.recognisers.repeats import distinct
from lipread.text.segments import Segment, Streams
from lipread.text.sentences import join_sentences

# Lips move for about this long before and after their voice.
_NEAR_VOICE_S = 0.24
# A voice may outlast the times of its words by this much.
_WORD_MARGIN_S = 0.28


@dataclass(frozen=True)
class Caption:
    """A partial caption replaces the last partial of its face. A final one, even with no text, ends it."""

    segment: Segment
    final: bool = True
    # The mouth crops that a final caption of a live stream was read from.
    crops: Pixels | None = field(default=None, compare=False, repr=False)


@dataclass
class _Channel:
    """How far one track of lips has been read. The channel with no track reads the sound alone."""

    track: LipTrack | None
    recogniser: Recogniser
    endpointer: Endpointer
    # The first frame that has no final reading yet, and how far the last reading reached.
    unread: int = 0
    reached: int = 0
    last_word_end_s: float = -math.inf
    partial: Segment | None = None
    state: State = field(default_factory=dict)

    @property
    def face(self) -> int | None:
        return None if self.track is None else self.track.face


class Transcriber:
    """Every few frames, it endpoints each channel's held frames, and has the recogniser read them."""

    # Of the held frames, as of the last reading.
    _scene: Scene

    def __init__(
        self, selection: Selection, options: PipelineOptions, min_confidence: float | None, *, live: bool
    ) -> None:
        self._selection, self._options, self._min_confidence = selection, options, min_confidence
        spec, self._live = selection.spec, live
        self._rate = spec.frame_rate
        self._sound = SoundTrack(self._rate, VoiceDetector())
        self._detector = ActiveSpeakerDetector(spec.crop, self._rate, options.activity)
        self._diariser = Diariser(self._rate, options.activity.speaker, selection.face)
        self._tracks: list[LipTrack] = []
        self._channels = (
            [self._channel(None, selection.recogniser)] if selection.sound and selection.separable else []
        )
        self._step = self._next_reading = max(
            self._frames(options.live_step_s if live else options.file_step_s), 1
        )
        # Lips are read only up to this frame, as the sound of later ones is still to come.
        self._horizon = 0
        self._record: list[tuple[list[Segment], Speech | None]] | None = None
        self.face_count = 0
        self.heard_voice = self.read_off_screen = False

    def tracker(self, *, cropped: bool) -> MouthTracker:
        """What finds the mouths for `push`."""
        crop, options = self._selection.spec.crop, self._options.tracking
        return MouthTracker(crop, self._rate, cropped=cropped, live=self._live, options=options)

    @property
    def settled_s(self) -> float:
        """No caption to come will start before this time."""
        return self._first_unread() / self._rate

    def push(self, frame: MouthFrame) -> list[Caption]:
        """Frames count from 0, and none is left out. A face that was missing from some gets a new track."""
        self._sound.append(frame.sound)
        current = {track.face: track for track in self._tracks if track.frames.stop == frame.index}
        for face, mouth in frame.mouths.items():
            (current.get(face) or self._new_track(face, frame.index)).append(mouth.crop)
        if frame.index + 1 < self._next_reading:
            return []
        began = time.thread_time()
        captions = self._read_held(ended=False)
        rest_s = (time.thread_time() - began) / self._options.max_live_load if self._live else 0
        self._next_reading = frame.index + 1 + max(self._step, self._frames(rest_s))
        return captions

    def finish(self) -> list[Caption]:
        """Read all that is still held."""
        return self._read_held(ended=True) if self._sound.frames else []

    def keep_record(self) -> None:
        """From now on, keep what `second_look` needs. It grows as the text does."""
        self._record = []

    def second_look(self) -> list[Segment]:
        """All final segments of the record, with their speakers as they are known now."""
        record = self._record or []
        heard = self._diariser.second_look((each, speech) for each, speech in record if speech)
        seen = distinct(segment for each, speech in record if not speech for segment in each)
        chosen = (each for each in heard + seen if self._selection.face in (None, each.face))
        return sorted(chosen, key=lambda each: each.start)

    def _new_track(self, face: int, first: int) -> LipTrack:
        self._tracks.append(track := LipTrack(face, first))
        self.face_count = max(self.face_count, face + 1)
        if self._selection.lips and self._selection.face in (None, face):
            self._channels.append(self._channel(track, self._selection.recogniser))
        return track

    def _channel(self, track: LipTrack | None, recogniser: Recogniser) -> _Channel:
        endpointer = self._selection.endpointer(recogniser.spec, live=self._live)
        return _Channel(track, recogniser, endpointer, unread=track.frames.start if track else 0)

    def _read_held(self, ended: bool) -> list[Caption]:
        held = self._sound.frames
        self._scene = self._detector.look(self._sound, self._tracks, ended)
        self.heard_voice |= bool(self._scene.active(None, held).any())
        awaited = self._scene.awaited_frames() if self._selection.lips and self._selection.sound else 0
        self._horizon = max(self._horizon, held.stop - awaited)
        captions = [
            caption
            for channel in self._channels
            for caption in self._read_channel(channel, ended or self._held(channel).stop < self._horizon)
            if self._selection.face in (None, caption.segment.face)
        ]
        self.read_off_screen |= any(each.segment.face is None and each.segment.sure for each in captions)
        keep_from = self._first_unread() - self._frames(2 * CONTEXT_S)
        self._detector.forget(self._scene, keep_from)
        self._sound.forget(keep_from)
        for track in self._tracks:
            track.forget(keep_from)
        self._tracks = [track for track in self._tracks if track.frames]
        self._channels = [each for each in self._channels if each.track is None or each.track.frames]
        return captions

    def _read_channel(self, channel: _Channel, ended: bool) -> list[Caption]:
        now, endpointer = self._held(channel).stop, channel.endpointer
        unread, padding = range(channel.unread, now), self._frames(endpointer.options.padding_s)
        active, strength = self._active(channel, unread), self._scene.strength(channel.track, unread)
        if channel.recogniser.spec.parts:
            unvoiced = self._unvoiced_lips(unread)
            active, strength = active | unvoiced, np.maximum(strength, unvoiced)
        total = self._sound.frames.stop if ended else None
        utterances = endpointer.utterances(
            Activity(unread.start, active, strength, bool(channel.track), total)
        )
        captions: list[Caption] = []
        for speech, following in zip_longest(utterances, utterances[1:]):
            limit = now if following is None else (speech.stop + following.start + 1) // 2
            frames = widen(speech, padding, range(channel.unread, limit))
            if not ended and following is None and now - speech.stop < endpointer.closing_frames:
                channel.unread = frames.start
                return captions + self._read_open(channel, frames, silent=now - speech.stop)
            captions += self._commit(channel, self._recognise(channel, frames), frames)
        if channel.partial is not None:
            captions += self._commit(channel, [], range(channel.unread, channel.unread))
        delay_s = self._options.onset_delay_s
        if channel.track is None and self._selection.lips:  # a voice may yet turn out to have no face
            delay_s += self._options.activity.speaker.max_lag_s
        undecided = 0 if ended else padding + self._frames(delay_s)
        channel.unread = max(channel.unread, now - undecided)
        return captions

    def _read_open(self, channel: _Channel, frames: range, silent: int) -> list[Caption]:
        """Read an utterance that may go on. It has been silent for its last `silent` frames."""
        endpointer = channel.endpointer
        if frames.stop <= channel.reached or not endpointer.reads_early(silent):
            return []
        channel.reached = frames.stop
        final, covered, pending = endpointer.settle(self._recognise(channel, frames, silent), frames, silent)
        captions = self._commit(channel, final, covered) if covered else []
        return captions + self._show_partial(channel, pending) if endpointer.shows_partials else captions

    def _recognise(self, channel: _Channel, frames: range, silent: int | None = None) -> list[Segment]:
        """`silent` is as in `_read_open`, or None for an utterance that has ended."""
        ended = silent is None
        track, selection, active = channel.track, self._selection, self._active(channel, frames)
        active_s, trailing = active.sum() / self._rate, self._is_trailing(channel, frames)
        if trailing and active_s < channel.endpointer.min_trailing_s:
            return []
        speaking = ended and not trailing and active_s >= self._options.min_guess_s

        def read(streams: Streams) -> list[Segment]:
            def inputs(part: range) -> tuple[Pixels | None, Floats | None]:
                video = track.crops(part) if track and streams != "audio" else None
                if streams == "video":
                    return video, None
                own = track or selection.lips
                return video, self._scene.sound_of(track, part) if own else self._sound.samples(part)

            spec = channel.recogniser.spec
            utterance = Utterance(
                frames,
                self._held(channel),
                streams,
                inputs,
                active,
                ended,
                speaking,
                selection.language,
                selection.prompt,
                selection.task,
                LipsInView(self._unvoiced_lips(frames), self._read_lips) if spec.parts else None,
                selection.languages,
            )
            return [
                replace(
                    each.shifted(frames.start / self._rate),
                    face=channel.face if track else each.face,
                    model=each.model or spec.name,
                    streams=each.streams or streams,
                )
                for each in channel.recogniser.recognise(utterance, channel.state)
            ]

        if track is None:
            return read("audio")
        if not selection.sound or (selection.separable and not self._scene.has_voice(track, frames)):
            return read("video")
        segments = read("both")
        doubts = self._doubts(channel, segments, frames, silent) if selection.separable else []
        # Where both streams are there, one alone knows less than the two did, however sure it is.
        if all(self._scene.has_voice(track, part) for part in doubts):
            return segments
        seen = read("video")
        unheard = [each for each in seen if not self._scene.has_voice(track, self._span(each, frames))]
        return self._fill_unsure(segments, unheard)

    def _unvoiced_lips(self, frames: range) -> Flags:
        """Where some lips move and no voice is near."""
        moving = np.zeros(len(frames), bool)
        for track in self._tracks:
            moving |= self._scene.active(track, frames)
        if not moving.any():
            return moving
        moving &= moving_sum(self._scene.active(None, frames), self._frames(_NEAR_VOICE_S)) == 0
        return moving

    def _read_lips(self, recogniser: Recogniser, frames: range) -> list[Segment]:
        """Every face that moves in these frames, for a recogniser that otherwise follows the sound."""
        segments = []
        for track in self._tracks:
            channel = self._channel(track, recogniser)
            shown = widen(frames, 0, self._held(channel))
            if shown and self._active(channel, shown).any():
                segments += self._recognise(channel, shown)
        return segments

    def _doubts(
        self, channel: _Channel, segments: list[Segment], frames: range, silent: int | None
    ) -> list[range]:
        """The parts of these frames that are about to become final, and so may need the lips alone."""
        if silent is not None and not channel.endpointer.rests(silent):
            if self._live:
                return []
            if segments:
                final = channel.endpointer.settle(segments, frames, silent).final
                return [self._span(each, frames) for each in final]
        return [self._span(each, frames) for each in segments] if segments else [frames]

    def _span(self, segment: Segment, within: range) -> range:
        return widen(range(self._frames(segment.start), self._frames(segment.end)), 0, within)

    def _fill_unsure(self, segments: list[Segment], alternatives: list[Segment]) -> list[Segment]:
        """Put the sure ones of `alternatives` wherever `segments` has nothing as sure and as whole."""
        for other in alternatives:
            rivals = [
                each
                for each in segments
                if min(each.end, other.end) - max(each.start, other.start) > self._options.min_overlap_s
            ]
            if other.sure and not any(each.sure and len(each.words) >= len(other.words) for each in rivals):
                segments = [each for each in segments if each not in rivals] + [other]
        return sorted(segments, key=lambda each: each.start)

    def _show_partial(self, channel: _Channel, segments: list[Segment]) -> list[Caption]:
        text = join_sentences(each.text for each in segments)
        if not text or (channel.partial is not None and channel.partial.text == text):
            return []
        words = tuple(word for each in segments for word in each.words)
        channel.partial = replace(segments[-1], start=segments[0].start, text=text, words=words)
        return [Caption(channel.partial, final=False)]

    def _commit(self, channel: _Channel, segments: list[Segment], frames: range) -> list[Caption]:
        """Make final what was read in these frames. Only here is the user's threshold applied."""
        segments = segments + self._unread_speech(channel, segments, frames)
        segments = self._credited([each.judged(self._min_confidence) for each in segments])
        channel.last_word_end_s = max(
            [channel.last_word_end_s, *(each.end for each in segments if each.text)]
        )
        crops = channel.track.crops(frames) if self._live and channel.track and frames else None
        captions = [Caption(each, crops=crops) for each in segments]
        if channel.partial is not None and all(each.face != channel.face for each in segments):
            withdrawn = replace(channel.partial, text="", words=(), confidence=0.0, sure=False)
            captions.insert(0, Caption(withdrawn))
        channel.unread, channel.partial = frames.stop, None
        return captions

    def _credited(self, segments: list[Segment]) -> list[Segment]:
        """In order, and with a speaker for whatever a recogniser of the sound has heard."""
        segments = sorted(segments, key=lambda each: each.start)
        heard = [] if self._selection.lips else [each for each in segments if each.face is None]
        seen = [each for each in segments if self._selection.lips or each.face is not None]
        speech = self._scene.speech(heard) if heard else None
        if self._record is not None and segments:
            self._record += [(heard, speech), (seen, None)]
        credited = self._diariser.attribute(heard, speech) if speech else []
        return sorted(credited + seen, key=lambda each: each.start)

    def _unread_speech(self, channel: _Channel, segments: list[Segment], frames: range) -> list[Segment]:
        """Unsure, empty segments: for moving lips that gave no words, and for any voice left over."""
        options, active = self._options, self._active(channel, frames).copy()
        least = min(options.min_unread_s * self._rate, options.min_unread_share * self._sound.frames.stop)
        if channel.track:
            unread = (
                [] if segments or self._is_trailing(channel, frames) or active.sum() < least else [frames]
            )
        else:
            times_s = np.array(frames) / self._rate
            for start_s, end_s in [
                (0, channel.last_word_end_s),
                *((each.start, each.end) for each in segments),
            ]:
                active &= (times_s < start_s - _WORD_MARGIN_S) | (times_s >= end_s + _WORD_MARGIN_S)
            runs = find_runs(active, self._frames(2 * _WORD_MARGIN_S))
            unread = [frames[run.start : run.stop] for run in runs if active[run].sum() >= least]
        return [
            Segment(
                each.start / self._rate, each.stop / self._rate, "", channel.face, confidence=0.0, sure=False
            )
            for each in unread
        ]

    def _is_trailing(self, channel: _Channel, frames: range) -> bool:
        """Whether the activity in these frames follows the last word with no full silence between."""
        active = self._active(channel, frames)
        onset = frames.start + (int(active.argmax()) if active.any() else 0)
        return onset / self._rate - channel.last_word_end_s < channel.endpointer.options.min_silence_s

    def _active(self, channel: _Channel, frames: range) -> Flags:
        """A voice that belongs to a face is left to that face's channel, if it has one."""
        if channel.track is None and self._selection.lips:
            return self._scene.off_screen(frames)
        return self._scene.active(channel.track, frames)

    def _held(self, channel: _Channel) -> range:
        if channel.track is None:
            return self._sound.frames
        frames = channel.track.frames
        return frames[: max(self._horizon - frames.start, 0)]

    def _first_unread(self) -> int:
        stops = ((each.unread, (each.track or self._sound).frames.stop) for each in self._channels)
        waiting = (unread for unread, stop in stops if unread < stop)
        return min(waiting, default=self._sound.frames.stop)

    def _frames(self, seconds: float) -> int:
        return round(seconds * self._rate)
