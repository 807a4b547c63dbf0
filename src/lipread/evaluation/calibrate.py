"""Fitting a model's confidence on held-out clips, and on what can be made from them."""

import math
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.altered import Copy, omit_word, slow_down, spoil, strain
from lipread.evaluation.fitting import Example, fit_scale
from lipread.evaluation.samples import Sample, load_sample, require_match
from lipread.recognisers.confidence import UNCALIBRATED, Calibration, SearchKind, write_calibration
from lipread.recognisers.model import ModelRecogniser, Sentence
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.registry import BY_HEAD
from lipread.runtime.folder import read_info
from lipread.runtime.network import Outputs
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.runtime.onnx_session import default_threads
from lipread.search.grammar import Grammar
from lipread.search.timing import timed_words
from lipread.text.scoring import matches
from lipread.text.segments import Streams, Word

MOST_CLIPS = 64
ENOUGH_CLIPS, MOST_ROUNDS = 40, 4
SLOWED_SHARE = 0.25
FEWEST_RIGHT = 3  # readings, below which there is nothing to fit
COPIES_AHEAD = 3  # for each thread


def calibrate(
    folder: Path,
    held_out: Mapping[PreparedData, Sequence[Clip]],
    *,
    other_speech: Iterable[Sample] = (),
    most_clips: int = MOST_CLIPS,
    threads: int | None = None,
    progress: Callable[[float, float | None], None] | None = None,
) -> Calibration:
    """Fit a scale for each modality and search, and save them in the model folder.

    The clips must be held out of training. `other_speech` is speech that the model should not claim
    to read. Where the model reads too little correctly to fit a scale, it gets none; if that is so
    everywhere, the folder is left as it was.
    """
    info = read_info(folder)
    for data in held_out:
        require_match(info, data)
    clips = [(data, clip) for data, own in held_out.items() for clip in own]
    if not clips:
        raise LipreadError(f"{folder}: there are no clips to calibrate on")
    chosen = [clips[at] for at in np.random.default_rng(0).permutation(len(clips))[:most_clips].tolist()]
    # Few clips are made to go further with more copies of each.
    rounds = min(MOST_ROUNDS, math.ceil(ENOUGH_CLIPS / len(chosen)))
    readings, rng, other_s = _Readings(folder, threads), np.random.default_rng(0), 0.0

    def trials() -> Iterator[_Trial]:
        nonlocal other_s
        for done, (data, clip) in enumerate(chosen, 1):
            yield from readings.trials(load_sample(data, clip, info), clip, rounds, rng)
            if progress:
                progress(done, len(chosen))
        for sample in other_speech:
            yield _Trial(Copy("other speech", sample, ""))
            other_s += sample.frames(info.frame_rate) / info.frame_rate

    readings.add_all(trials(), threads or default_threads())
    calibration = Calibration(source=_describe(chosen, other_s))
    for (modality, kind), read in readings.examples.items():
        if sum(each.right for examples in read for each in examples) >= FEWEST_RIGHT * rounds:
            calibration.scales.setdefault(modality, {})[kind] = fit_scale(read, UNCALIBRATED[kind], other_s)
    if calibration.scales:
        write_calibration(folder, calibration)
    return calibration


class _Trial(NamedTuple):
    copy: Copy
    timed: Sequence[Word] = ()
    weight: int = 1


class _Readings:
    """What each search made of each copy, in each modality."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        self.network = OnnxNetwork(folder, threads=1)
        info = self.info = self.network.info
        recogniser = partial(BY_HEAD[info.head], network=self.network, folder=folder, threads=threads)
        self.readers = [recogniser(info, options=ReadOptions(use_grammar=False, beam_size=1))]
        self._reader_without: Callable[[str], ModelRecogniser] | None = None
        if info.grammar and info.head != "classes":
            self.readers.append(recogniser(info))
            without = Grammar.parse(info.grammar).without
            self._reader_without = cache(
                lambda word: recogniser(info.model_copy(update={"grammar": without(word)}))
            )
        self.examples: dict[tuple[Streams, SearchKind], list[list[Example]]] = defaultdict(list)

    def trials(self, sample: Sample, clip: Clip, rounds: int, rng: np.random.Generator) -> Iterator[_Trial]:
        rate = self.info.frame_rate
        # The clip itself counts as much as all its strained copies.
        yield _Trial(Copy("clean", sample, clip.text), clip.words, weight=rounds)
        words = (clip.words or self._words_as_read(sample, clip)) if self.info.grammar else ()
        if words and rng.random() < SLOWED_SHARE * rounds:
            yield _Trial(Copy("slowed", slow_down(sample, rate), clip.text))
        for _ in range(rounds):
            strained = strain(sample, rng)
            yield _Trial(Copy("strained", strained, clip.text))
            spoilt = spoil((sample, strained)[rng.integers(2)], words, rate, rng)
            omitted = (omit_word(each, words, rate, rng) for each in (sample, strained))
            yield from map(_Trial, chain(spoilt, *omitted))

    def add_all(self, trials: Iterable[_Trial], threads: int) -> None:
        """The network runs on later copies, a core each, while this thread searches the earlier ones."""
        running: deque[tuple[_Trial, Future[dict[Streams, Outputs]]]] = deque()
        with ThreadPoolExecutor(threads, "calibration") as pool:
            for trial in trials:
                running.append((trial, pool.submit(self._run, trial.copy.sample)))
                if len(running) > COPIES_AHEAD * threads:
                    self._add(*running.popleft())
            for each in running:
                self._add(*each)

    def _run(self, sample: Sample) -> dict[Streams, Outputs]:
        return self.network.run_each(sample.video, sample.audio, sample.boundaries)

    def _add(self, trial: _Trial, run: Future[dict[Streams, Outputs]]) -> None:
        copy, timed, weight = trial
        for modality, outputs in run.result().items():
            for reader, stands_for in [*self._narrowed(copy), *((each, copy) for each in self.readers)]:
                sentences = reader.search(outputs, copy.sample.frames(self.info.frame_rate), speaking=True)
                found = list(_examples(reader, stands_for, sentences, timed))
                self.examples[modality, reader.search_kind] += [found] * weight

    def _words_as_read(self, sample: Sample, clip: Clip) -> list[Word]:
        """Where a corpus times no words, the model's own times serve, if it finds as many as there are."""
        rate, said = self.info.frame_rate, clip.text.split()
        read = [
            word
            for outputs in list(self._run(sample).values())[-1:]  # those of all its streams
            for sentence, _ in self.readers[-1].search(outputs, sample.frames(rate), speaking=True)
            for word in timed_words(sentence, rate, clip.frames)
        ]
        if len(read) != len(said):
            return []
        return [Word(text, word.start, word.end) for text, word in zip(said, read, strict=True)]

    def _narrowed(self, copy: Copy) -> Iterator[tuple[ModelRecogniser, Copy]]:
        """A clean clip is also read under a grammar that lacks one of its words."""
        # A shorter word may look and sound just like another.
        words = [word for word in copy.text.split() if len(word) > 2]
        if self._reader_without and copy.kind == "clean" and words:
            word = words[zlib.crc32(copy.text.encode()) % len(words)]
            yield self._reader_without(word), copy._replace(kind="word barred")


def _examples(
    reader: ModelRecogniser, copy: Copy, sentences: list[Sentence], timed: Sequence[Word]
) -> Iterator[Example]:
    info = reader.info
    if info.head == "classes":
        said, timed = [copy.text], ()
    else:
        said = [word.word for word in timed] or copy.text.split()
    frames = copy.sample.frames(info.frame_rate)
    read = [word for sentence, _ in sentences for word in timed_words(sentence, info.frame_rate, frames)]
    correct = matches(said, [word.word for word in read])
    readable = bool(copy.text)
    if (
        copy.kind in ("reordered", "cut short", "word missing", "word barred")
        and reader.search_kind == "grammar"
    ):
        # Only a perfect reading shows that the grammar allows these words too.
        readable = len(correct) == len(said) == len(read)
    first = 0
    for sentence, evidence in sentences:
        places = range(first, first := first + len(sentence))
        lateness = [
            _middle(read[at]) - _middle(timed[correct[at]]) for at in places if timed and at in correct
        ]
        yield Example(copy.kind, evidence, [at in correct for at in places], readable, lateness)


def _middle(word: Word) -> float:
    return (word.start + word.end) / 2


def _describe(clips: Sequence[tuple[PreparedData, Clip]], other_s: float) -> str:
    corpora = ", ".join(sorted({data.info.corpus for data, _ in clips}))
    splits = ", ".join(sorted({clip.split for _, clip in clips}))
    other = f", and {other_s:.0f} s of other speech" if other_s else ""
    return f"{len(clips)} clips of {corpora} ({splits}){other}"
