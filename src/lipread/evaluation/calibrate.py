"""Fitting a model's confidence on held-out clips, and on what can be made from them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.altered import Copy, spoil, strain
from lipread.evaluation.fitting import Example, fit_scale
from lipread.evaluation.samples import Sample, load_sample, modalities, require_match
from lipread.recognisers.confidence import UNCALIBRATED, Calibration, SearchKind, write_calibration
from lipread.recognisers.model import ModelRecogniser, Sentence
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.protocol import Streams
from lipread.recognisers.registry import BY_HEAD
from lipread.runtime.folder import read_info
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.search.timing import timed_words
from lipread.text.scoring import matches
from lipread.text.transcript import Word

MOST_CLIPS = 64
MOST_ROUNDS = 4
FEWEST_RIGHT = 3  # readings, below which there is nothing to fit

Examples = dict[tuple[Streams, SearchKind], list[list[Example]]]


def calibrate(
    folder: Path,
    data: PreparedData,
    clips: Sequence[Clip],
    *,
    other_speech: Iterable[Sample] = (),
    most_clips: int = MOST_CLIPS,
    threads: int | None = None,
    progress: Callable[[float, float | None], None] | None = None,
) -> Calibration:
    """Fit a scale for each modality and search, and save them in the model folder.

    `clips` must be held out of training. `other_speech` is speech that the model should not claim
    to read. Where the model reads too little correctly to fit a scale, it gets none; if that is so
    everywhere, the folder is left as it was.
    """
    info = read_info(folder)
    require_match(info, data)
    if not clips:
        raise LipreadError(f"{data.path}: there are no clips to calibrate on")
    recogniser = partial(
        BY_HEAD[info.head], info, OnnxNetwork(folder, threads), folder=folder, threads=threads
    )
    readers = [recogniser(ReadOptions(use_grammar=False, beam_size=1))]
    if info.grammar and info.head != "classes":
        readers.append(recogniser())
    chosen = [
        clips[index] for index in np.random.default_rng(0).permutation(len(clips))[:most_clips].tolist()
    ]
    calibration = Calibration(source=_describe(data, chosen))
    # Few clips are made to go further with more copies of each.
    rounds = min(MOST_ROUNDS, most_clips // len(chosen))
    for (modality, kind), read in _collect(readers, data, chosen, rounds, other_speech, progress).items():
        if sum(each.right for examples in read for each in examples) >= FEWEST_RIGHT * rounds:
            calibration.scales.setdefault(modality, {})[kind] = fit_scale(read, UNCALIBRATED[kind])
    if calibration.scales:
        write_calibration(folder, calibration)
    return calibration


def _collect(
    readers: Sequence[ModelRecogniser],
    data: PreparedData,
    clips: Sequence[Clip],
    rounds: int,
    other_speech: Iterable[Sample],
    progress: Callable[[float, float | None], None] | None,
) -> Examples:
    """Read each clip and its copies. The readers share one network."""
    info, rng = readers[0].info, np.random.default_rng(0)
    examples: Examples = defaultdict(list)

    def read(copy: Copy, timed: Sequence[Word] = (), weight: int = 1) -> list[Sentence]:
        sentences: list[Sentence] = []
        for modality in filter(copy.sample.has, modalities(info)):
            given = copy.sample.only(modality)
            outputs = readers[0].network.run(given.video, given.audio, given.boundaries)
            for reader in readers:
                sentences = reader.search(outputs, given.frames(info.frame_rate), speaking=True)
                found = list(_examples(reader, copy, sentences, timed))
                examples[modality, reader.search_kind] += [found] * weight
        return sentences

    for done, clip in enumerate(clips, 1):
        sample = load_sample(data, clip, info)
        # The clip itself counts as much as all its strained copies.
        sentences = read(Copy("clean", sample, clip.text), clip.words, weight=rounds)
        words = clip.words or _words_as_read(sentences, clip, info.frame_rate)
        for _ in range(rounds):
            strained = strain(sample, rng)
            read(Copy("strained", strained, clip.text))
            for source in (sample, strained):
                for copy in spoil(source, words if info.grammar else (), info.frame_rate, rng):
                    read(copy)
        if progress:
            progress(done, len(clips))
    for sample in other_speech:
        read(Copy("other speech", sample, ""))
    return examples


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
    if copy.kind in ("reordered", "cut short") and reader.search_kind == "grammar":
        # Only a perfect reading shows that the grammar allows these words too.
        readable = len(correct) == len(said) == len(read)
    first = 0
    for sentence, evidence in sentences:
        places = range(first, first := first + len(sentence))
        lateness = [
            _middle(read[at]) - _middle(timed[correct[at]]) for at in places if timed and at in correct
        ]
        yield Example(copy.kind, evidence, [at in correct for at in places], readable, lateness)


def _words_as_read(sentences: list[Sentence], clip: Clip, frame_rate: int) -> list[Word]:
    """Where a corpus times no words, the model's own times serve, if it found as many words as there are."""
    read = [word for sentence, _ in sentences for word in timed_words(sentence, frame_rate, clip.frames)]
    said = clip.text.split()
    if len(read) != len(said):
        return []
    return [Word(text, word.start, word.end) for text, word in zip(said, read, strict=True)]


def _middle(word: Word) -> float:
    return (word.start + word.end) / 2


def _describe(data: PreparedData, clips: Sequence[Clip]) -> str:
    splits = ", ".join(sorted({clip.split for clip in clips}))
    return f"{len(clips)} clips of {data.info.corpus} ({splits})"
