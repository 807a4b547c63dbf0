"""Reading a stretch of sound, checking that the words account for the voice, and reading doubts again."""

from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

import numpy as np

from lipread.activity.frames import Flags, find_runs, moving_sum, widen
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.recognisers.protocol import Task
from lipread.recognisers.whisper.decoding import Prompt, WindowDecoder, repeated_tokens
from lipread.recognisers.whisper.network import FRAME_RATE, WINDOW_S, WhisperNetwork
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.sentences import punctuated, sentences
from lipread.recognisers.whisper.timing import time_words
from lipread.recognisers.whisper.vocabulary import Vocabulary
from lipread.text.segments import Segment, Word
from lipread.text.sentences import ends_sentence

FRAME_SAMPLES = SAMPLE_RATE // FRAME_RATE
_DENSE_PADDING_S = 2.0
# Less sound than this is not cut in two.
_MIN_DIVISIBLE_FRAMES = 3 * FRAME_RATE
# A reading is weak if its sentences, weighed by their confidence, fill less of the voice than this.
_WEAK_SHARE = 0.55
# Quieter sound is raised to this root mean square.
_MIN_LEVEL = 0.01
# How much is read on each side of a doubtful voice, and how near a sentence voice may still be part of it.
_MARGIN_FRAMES, _NEAR_FRAMES = FRAME_RATE, FRAME_RATE // 4
# "Here is a sentence in Mandarin", in each script. Whisper goes on in the one that it is shown.
_SCRIPT_SAMPLES = {"Hans": "以下是普通话的句子。", "Hant": "以下是普通話的句子。"}


@dataclass(frozen=True)
class _Sentence:
    segment: Segment
    # It has more repeats than Whisper can count.
    repetitive: bool = False
    may_be_foreign: bool = False

    @property
    def frames(self) -> range:
        return _frames(self.segment)


@dataclass(frozen=True)
class SoundReader:
    """Reads one utterance. `voice` has a flag for each of the encoder's frames of `sound`."""

    network: WhisperNetwork
    vocabulary: Vocabulary
    options: WhisperOptions
    sound: Floats
    voice: Flags
    # The languages that the user allows, if not all, each with its script: Hans or Hant for Chinese, or "".
    languages: dict[str, str]
    prompt: str = ""
    task: Task = "transcribe"

    def read(self, frames: range, so_far: str | None) -> list[Segment]:
        """The sentences in these frames. `so_far` is the language that was being spoken before them.

        A second reading takes the place of the first and is never added to it, so nothing is doubled.
        """
        if not self.voice[frames.start : frames.stop].any():
            return []
        if len(frames) > WINDOW_S * FRAME_RATE:
            return self._read_halves(frames, so_far)
        first = self._read_once(frames, so_far)
        # A long stretch that gave nothing is worth trying in halves. A short one would only be invented.
        if not first and len(frames) < _MIN_DIVISIBLE_FRAMES * 3:
            return []
        segments = [each.segment for each in first]
        so_far = segments[0].language if segments else so_far
        for part in self._doubts(first, frames):
            old = [each for each in first if each.frames[len(each.frames) // 2] in part]
            # Much the same sound would only give the same words.
            same = 4 * self._voiced_s(part) > 3 * self._voiced_s(frames)
            # A few repeated words say too little about their language.
            repeats = old and all(each.repetitive for each in old)
            languages = {so_far: self.languages.get(so_far, "")} if repeats and so_far else self.languages
            reader = replace(self, languages=languages)
            new = reader._read_halves(part, so_far) if same else reader.read(part, so_far)
            if self._is_better(new, old):
                segments = [each for each in segments if each not in [one.segment for one in old]] + new
        return sorted(segments, key=lambda each: each.start)

    def _read_halves(self, frames: range, so_far: str | None) -> list[Segment]:
        """Cut at the deepest pause near the middle, by level too, since the detector can miss a word."""
        if len(frames) < _MIN_DIVISIBLE_FRAMES:
            return []
        power = self._samples(frames).reshape(len(frames), -1).var(axis=1)
        busy = np.sqrt(power / (power.mean() + 1e-12)) + self.voice[frames.start : frames.stop]
        # Smoothing twice ranks a long pause above a short one, and finds its middle.
        busy, quarter = moving_sum(moving_sum(busy, _NEAR_FRAMES // 2), _NEAR_FRAMES), len(frames) // 4
        cut = frames[quarter + int(busy[quarter:-quarter].argmin())]
        before = self.read(self._around_voice(range(frames.start, cut)), so_far)
        return before + self.read(
            self._around_voice(range(cut, frames.stop)), before[-1].language if before else so_far
        )

    def _read_once(self, frames: range, so_far: str | None) -> list[_Sentence]:
        options, sound = self.options, self._samples(frames)
        gain = max(_MIN_LEVEL / max(float(sound.std()), 1e-5), 1)
        window = self.network.encode((sound - sound.mean()) * gain, _DENSE_PADDING_S, options.padding_stride)
        decoder = WindowDecoder(self.network, self.vocabulary, window, options)
        prompt = self._prompt(decoder.choose_language(so_far, self.languages))
        best = decoder.search(prompt, options.beam_size)
        spellings = self.vocabulary.spell(best.tokens[:-1])
        words = time_words(best, spellings, self.voice[frames.start : frames.stop])
        whole = sentences(words, prompt.language, options)
        heard = sum(each.confidence * (each.end - each.start) for each in whole) / self._voiced_s(frames)
        if heard < _WEAK_SHARE and decoder.no_speech_probability(prompt) > options.no_speech_probability:
            return []
        repeats = repeated_tokens(best.tokens, options.loop_tokens)
        marked = zip(self._with_punctuation(words, decoder, prompt), spellings, strict=True)
        found = [
            _Sentence(segment, repetitive)
            for repetitive, group in groupby(marked, lambda pair: pair[1].spoken.start in repeats)
            for segment in sentences([word for word, _ in group], prompt.language, options)
        ]
        if found and best.tokens[-1] != self.vocabulary.end:
            found[-1] = _Sentence(replace(found[-1].segment, sure=False), repetitive=True)
        if len(found) > 1 and len(self.languages) != 1:
            found = [replace(each, may_be_foreign=self._may_be_foreign(each, decoder)) for each in found]
        timed = (replace(each, segment=each.segment.shifted(frames.start / FRAME_RATE)) for each in found)
        return [each for each in timed if self._was_said(each.segment)]

    def _may_be_foreign(self, sentence: _Sentence, decoder: WindowDecoder) -> bool:
        """A second language is translated or invented, with weaker words than the window's own."""
        segment = sentence.segment
        if segment.language is None or segment.end - segment.start < self.options.min_missed_s:
            return False
        probability = decoder.language_probability(segment.language, sentence.frames)
        return probability * segment.confidence < self.options.min_language_probability

    def _was_said(self, segment: Segment) -> bool:
        """An invented sentence is squeezed between others, or lies in a pause."""
        return fmean(self._voiced_s(_frames(word)) for word in segment.words) > self.options.min_word_s

    def _with_punctuation(self, words: list[Word], decoder: WindowDecoder, prompt: Prompt) -> list[Word]:
        """After a start in lower case, Whisper may write no punctuation at all. After a capital it does."""
        opening = words[0].word if words else ""
        if not opening.islower() or any(ends_sentence(word.word) or "," in word.word for word in words[:-1]):
            return words
        other = decoder.search(prompt, first_token=self.vocabulary.encode(opening.title())[0])
        return punctuated(words, [each.text for each in self.vocabulary.spell(other.tokens[:-1])])

    def _doubts(self, first: list[_Sentence], frames: range) -> list[range]:
        """The stretches to read again. Each ends in a pause or between two sentences."""
        read, trusted, missed = (np.zeros(len(self.voice), bool) for _ in range(3))
        for each in first:
            span = slice(each.frames.start, each.frames.stop)
            read[span], trusted[span] = True, not (each.repetitive or each.may_be_foreign)
        for gap in find_runs(~read[frames.start : frames.stop], first=frames.start):
            missed[gap.start : gap.stop] = self._voiced_s(gap) >= self.options.min_missed_s
        missed &= self.voice
        # Voice that runs on into a sentence may be part of its nearest word, so the two are read together.
        for start, stop in ((each.frames.start, each.frames.stop) for each in first):
            edges = missed[:start][-_NEAR_FRAMES:], missed[stop:][:_NEAR_FRAMES]
            trusted[start:stop] &= not any(len(edge) and edge.all() for edge in edges)
        runs = find_runs(~trusted[frames.start : frames.stop], first=frames.start)
        return [self._around_voice(run) for run in runs if (read | missed)[run.start : run.stop].any()]

    def _is_better(self, new: list[Segment], old: list[_Sentence]) -> bool:
        """A second reading has less context, so it must change language, or account for more of the voice."""
        before, margin_s = [each.segment for each in old], self.options.min_missed_s
        if any(each.repetitive for each in old):
            # Fewer repeats are counted better, so it need only be about as complete.
            return bool(new) and sum(self._read_s(new)) > sum(self._read_s(before)) - margin_s
        if before and {each.language for each in new if each.sure} - {each.language for each in before}:
            return True
        gained_s, lost_s = (
            np.dot(self._read_s(side), [each.confidence for each in side]) for side in (new, before)
        )
        longer = sum(len(each.words) for each in new) > sum(len(each.words) for each in before)
        return longer and bool(gained_s - lost_s >= margin_s / 2)

    def _read_s(self, segments: list[Segment]) -> list[float]:
        """The seconds of voice that each accounts for."""
        return [self._voiced_s(_frames(each)) * each.sure for each in segments]

    def _prompt(self, language: str) -> Prompt:
        script = self.languages.get(language, "") if self.task == "transcribe" else ""
        text = f"{_SCRIPT_SAMPLES.get(script, '')} {self.prompt}".strip()
        context = tuple(self.vocabulary.encode(f" {text}")) if text else ()
        return Prompt(language, self.task, context, self.vocabulary.outside(script) if script else ())

    def _around_voice(self, frames: range) -> range:
        runs = find_runs(self.voice[frames.start : frames.stop], len(frames), frames.start)
        return widen(runs[0], _MARGIN_FRAMES, frames) if runs else frames

    def _voiced_s(self, frames: range) -> float:
        return float(self.voice[frames.start : frames.stop].sum() / FRAME_RATE)

    def _samples(self, frames: range) -> Floats:
        return self.sound[frames.start * FRAME_SAMPLES : frames.stop * FRAME_SAMPLES]


def _frames(timed: Segment | Word) -> range:
    return range(round(timed.start * FRAME_RATE), round(timed.end * FRAME_RATE))
