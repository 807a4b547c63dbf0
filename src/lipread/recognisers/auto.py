"""The default model: each utterance goes to whichever of two recognisers can read it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lipread.activity.frames import Flags, find_runs, widen
from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.recognisers.protocol import Parts, Recogniser, State, Utterance
from lipread.recognisers.repeats import distinct
from lipread.text.segments import Segment


@dataclass(frozen=True)
class AutoOptions:
    """When `auto` tries the model of the lips, which could only slow ordinary speech down."""

    # It is offered a voice that lasts from `min_sentence_s` to `max_sentence_s` between pauses of `pause_s`.
    min_sentence_s: float = 0.7
    max_sentence_s: float = 4.0
    pause_s: float = 0.4
    # It is also offered lips that move with no voice for this long.
    min_unvoiced_s: float = 0.5
    # How far a voice may outlast the words that were read in it.
    margin_s: float = 0.35


class AutoRecogniser:
    """Reads with two models.

    Where `lips` is sure of a sentence, that reading stands. `speech` hears all other voice.
    """

    def __init__(
        self,
        name: str,
        lips: Recogniser,
        speech: Recogniser,
        prepare: Callable[[], object] = lambda: None,
        options: AutoOptions = AutoOptions(),
    ) -> None:
        self._lips, self._speech, self._options = lips, speech, options
        self.spec = replace(speech.spec, name=name, parts=Parts(lips, speech), prepare=prepare)

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        in_english = "en" in (utterance.allowed_languages or ["en"])
        sure = self._sure_sentences(utterance) if utterance.ended and in_english else []
        segments = [replace(each, language="en") for each in distinct(sure)]
        segments += self._hear_the_rest(utterance, sure, state)
        origin_s = utterance.frames.start / self.spec.frame_rate
        return sorted((each.shifted(-origin_s) for each in segments), key=lambda each: each.start)

    def _sure_sentences(self, utterance: Utterance) -> list[Segment]:
        """The sound alone is quick to read, and says where the lips are worth reading with it."""
        options, frames, lips = self._options, utterance.frames, utterance.lips
        pause, padding = self._frames(options.pause_s), self._frames(self._lips.spec.endpointing.padding_s)
        promising, heard = np.zeros(len(frames), bool), []
        for run in find_runs(utterance.active, pause):
            if options.min_sentence_s <= len(run) / self.spec.frame_rate <= options.max_sentence_s:
                part = widen(run, pause, range(len(frames)))
                guesses = self._read(self._lips, utterance, part, utterance.active, {})
                promising[run.start : run.stop] = bool(guesses)
                heard += [each for each in guesses if each.sure]
        if lips is None:
            return heard
        for run in find_runs(lips.unvoiced, pause):
            if lips.unvoiced[run.start : run.stop].sum() >= self._frames(options.min_unvoiced_s):
                # The sound may have stopped in the middle of the sentence.
                promising[max(run.start - padding, 0) : run.stop + padding] = True
        parts = (widen(run, padding, frames) for run in find_runs(promising, 2 * padding, frames.start))
        return heard + [each for part in parts for each in lips.read(self._lips, part) if each.sure]

    def _hear_the_rest(self, utterance: Utterance, sentences: list[Segment], state: State) -> list[Segment]:
        frames, margin = utterance.frames, self._frames(self._options.margin_s)
        taken = np.zeros(len(frames), bool)
        voices = find_runs(utterance.active, self._frames(self._options.pause_s))
        for each in sentences:
            span = range(self._frames(each.start) - frames.start, self._frames(each.end) - frames.start)
            span = widen(span, margin, range(len(frames)))
            # Lips that were read alone account only for a voice that begins and ends within their sentence.
            within = [run for run in voices if run.start in span and run[-1] in span]
            for run in within if each.streams == "video" else [span]:
                taken[run.start : run.stop] = True
        rest = find_runs(utterance.active & ~taken, len(frames))
        if not rest or (taken.any() and (utterance.active & ~taken).sum() < margin):
            return []
        part = widen(rest[0], self._frames(self.spec.endpointing.padding_s), range(len(frames)))
        return self._read(self._speech, _muted(utterance, taken, self.spec.frame_rate), part, ~taken, state)

    def _read(
        self, recogniser: Recogniser, utterance: Utterance, part: range, wanted: Flags, state: State
    ) -> list[Segment]:
        """Of the sound of some of an utterance's frames, with times from the start of the input."""
        frames = utterance.frames[part.start : part.stop]
        active = (utterance.active & wanted)[part.start : part.stop]
        found = recogniser.recognise(replace(utterance, frames=frames, active=active, speaking=False), state)
        start_s = frames.start / self.spec.frame_rate
        return [replace(each.shifted(start_s), model=recogniser.spec.name) for each in found]

    def _frames(self, seconds: float) -> int:
        return round(seconds * self.spec.frame_rate)


def _muted(utterance: Utterance, taken: Flags, frame_rate: int) -> Utterance:
    """With silence in the frames that have been `taken`."""

    def inputs(part: range) -> tuple[Pixels | None, Floats | None]:
        _, sound = utterance.inputs(part)
        assert sound is not None
        places = part.start + np.arange(len(sound)) * frame_rate // SAMPLE_RATE
        return None, np.where(np.isin(places, np.flatnonzero(taken) + utterance.frames.start), 0, sound)

    return replace(utterance, inputs=inputs) if taken.any() else utterance
