"""Fitting a model's confidence on held-out clips, and on what can be made from them."""

import logging
import math
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, get_args

import numpy as np

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.altered import ONE_WORD_FAULTS, Copy, Kind, omit_word, slow_down, spoil, strain
from lipread.evaluation.fitting import Example, fit_gap_costs, fit_scale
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
from lipread.search.settings import GapCosts
from lipread.search.timing import timed_words
from lipread.text.scoring import matches
from lipread.text.segments import Streams, Word

logger = logging.getLogger(__name__)

# A model that misreads a greater share of its held-out clips is never sure.
MOST_MISREAD = 0.5
MOST_CLIPS = 64
ENOUGH_CLIPS, MOST_ROUNDS = 40, 4
SLOWED_SHARE = 0.5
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
    to read. Where the model misreads most of them, it is never sure. Where they are too few to fit a
    scale, it gets none; if that is so everywhere, the folder is left as it was.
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
    for modality in readings.outputs:
        for reader in readings.readers:
            kind = reader.search_kind
            prior = UNCALIBRATED[kind]
            if kind == "grammar":
                prior = prior.model_copy(update={"gaps": readings.gap_costs(modality)})
            read = list(readings.examples(modality, reader, prior.gaps))
            hopeless = readings.misread_share(modality, reader, prior.gaps) > MOST_MISREAD
            if hopeless or sum(each.right for examples in read for each in examples) >= FEWEST_RIGHT * rounds:
                scale = fit_scale(read, prior, other_s if kind == "grammar" else 0)
                calibration.scales.setdefault(modality, {})[kind] = scale
            if hopeless:
                # With no grammar of its own, nothing shows that it would do better under a user's.
                make_never_sure(calibration, modality, [kind] if info.grammar else get_args(SearchKind))
    if calibration.scales:
        write_calibration(folder, calibration)
    return calibration


def make_never_sure(
    calibration: Calibration, modality: Streams, kinds: Sequence[SearchKind] = get_args(SearchKind)
) -> None:
    """Put the threshold out of reach, for a model that misreads most of its held-out clips."""
    scales = calibration.scales.setdefault(modality, {})
    for kind in kinds:
        scales[kind] = scales.get(kind, UNCALIBRATED[kind]).model_copy(update={"threshold": 1.0})
    logger.warning(
        "the model misreads most held-out clips (%s, %s search), so it is never sure of those; "
        "--min-confidence 0 shows its guesses",
        modality,
        " or ".join(kinds),
    )


class _Trial(NamedTuple):
    copy: Copy
    timed: Sequence[Word] = ()
    weight: int = 1


class _Run(NamedTuple):
    """What the network made of a trial, in one modality."""

    kind: Kind
    text: str
    frames: int
    outputs: Outputs
    timed: Sequence[Word]
    weight: int


class _Readings:
    """The network's outputs for each copy in each modality, and what each search makes of them."""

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
        self.outputs: dict[Streams, list[_Run]] = defaultdict(list)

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
        """The network runs on later copies, a core each, while this thread makes more."""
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
        frames = copy.sample.frames(self.info.frame_rate)
        for modality, outputs in run.result().items():
            if self.info.head != "attention":  # only its search reads the features, which would fill memory
                outputs = outputs._replace(features=outputs.features[:0].copy())
            self.outputs[modality].append(_Run(copy.kind, copy.text, frames, outputs, timed, weight))

    def misread_share(self, modality: Streams, reader: ModelRecogniser, gaps: GapCosts) -> float:
        """Of the clean clips, those in which under half of the words said, or of those read, are right."""
        clips = self._words(modality, reader, "clean", gaps)
        return fmean([2 * len(matches(*clip)) < max(map(len, clip)) for clip in clips] or [0])

    def gap_costs(self, modality: Streams) -> GapCosts:
        read = partial(self._words, modality, self.readers[-1])

        def made_up(gaps: GapCosts) -> float | None:
            filled = [len(words) > len(said) for said, words in read("word missing", gaps)]
            return fmean(filled) if filled else None

        return fit_gap_costs(made_up, lambda gaps: sum(len(matches(*each)) for each in read("clean", gaps)))

    def examples(self, modality: Streams, reader: ModelRecogniser, gaps: GapCosts) -> Iterator[list[Example]]:
        for run in self.outputs[modality]:
            for own, stands_for in [(reader, run), *self._narrowed(reader, run)]:
                sentences = own.search(run.outputs, run.frames, True, gaps)
                yield from [list(_examples(own, stands_for, sentences))] * run.weight

    def _words(
        self, modality: Streams, reader: ModelRecogniser, kind: Kind, gaps: GapCosts
    ) -> Iterator[tuple[list[str], list[str]]]:
        """What was said and what is read, in each copy of one kind. A class is one word."""
        for run in (each for each in self.outputs[modality] if each.kind == kind):
            sentences = reader.search(run.outputs, run.frames, True, gaps)
            said = [run.text] if self.info.head == "classes" else run.text.split()
            yield said, [span.word for spans, _ in sentences for span in spans]

    def _words_as_read(self, sample: Sample, clip: Clip) -> list[Word]:
        """Where a corpus times no words, the model's own times serve, if it finds as many as there are."""
        rate, said = self.info.frame_rate, clip.text.split()
        read = [
            word
            for outputs in list(self._run(sample).values())[-1:]  # those of all its streams
            for sentence, _ in self.readers[-1].search(outputs, sample.frames(rate), True, GapCosts())
            for word in timed_words(sentence, rate, clip.frames)
        ]
        if len(read) != len(said):
            return []
        return [Word(text, word.start, word.end) for text, word in zip(said, read, strict=True)]

    def _narrowed(self, reader: ModelRecogniser, copy: _Run) -> Iterator[tuple[ModelRecogniser, _Run]]:
        """A clean clip is also read under a grammar that lacks one of its words."""
        # A shorter word may look and sound just like another.
        words = [word for word in copy.text.split() if len(word) > 2]
        if self._reader_without and reader.search_kind == "grammar" and copy.kind == "clean" and words:
            word = words[zlib.crc32(copy.text.encode()) % len(words)]
            yield self._reader_without(word), copy._replace(kind="word barred")


def _examples(reader: ModelRecogniser, copy: _Run, sentences: list[Sentence]) -> Iterator[Example]:
    info, timed, frames = reader.info, copy.timed, copy.frames
    if info.head == "classes":
        said, timed = [copy.text], ()
    else:
        said = [word.word for word in timed] or copy.text.split()
    read = [word for sentence, _ in sentences for word in timed_words(sentence, info.frame_rate, frames)]
    correct = matches(said, [word.word for word in read])
    readable = bool(copy.text)
    if reader.search_kind == "grammar" and copy.kind in ("reordered", "cut short", "slowed"):
        # Only a perfect and whole reading shows that the search can read these words too.
        whole = not any(evidence.sentence["gaps"] for _, evidence in sentences)
        readable = whole and len(correct) == len(said) == len(read)
    elif reader.search_kind == "grammar" and copy.kind in ONE_WORD_FAULTS:
        readable = len(read) <= len(said) - (copy.kind == "word barred")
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
