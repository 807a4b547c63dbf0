"""`align`, `find` and `rank` on GRID, joined and silent: `python -m benchmarks.text_search [SPLIT ...]`.

Each video goes through the pipeline once, and every search is made on its emissions. `--find` measures only
`find`. On `val` it also tries several values of `even_word_cost`: choose where precision meets recall.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import lipread
from benchmarks.grid_entries import grid_entries
from benchmarks.harness import Bench
from benchmarks.reading_accuracy import SOURCE_RATE, joined, pictures
from lipread.corpora.corpus import Entry, Span
from lipread.corpora.readers.grid import GRAMMAR
from lipread.pipeline.emissions import ModelEmissions
from lipread.pipeline.text_search import TextSearch, TextSearchOptions
from lipread.recognisers.confidence import sigmoid
from lipread.search.grammar import Grammar

SLOTS = [[" ".join(each) for each in slot.alternatives] for slot in Grammar.parse(GRAMMAR).patterns[0]]
PHRASES = 100
# Precision falls as more phrases are looked for, so every split is asked for those of this many sentences.
ASKED_SENTENCES = 127
WORD_COSTS = (0.5, 0.7, 0.9, 1.1, 1.3, 1.5, 1.8)


def search_of(reader: lipread.Reader, video: Path) -> TextSearch:
    transcription, kept = reader.read(video, modality="video"), []

    def read(recogniser):
        kept.extend([] if kept else transcription.segments(recogniser))
        return kept

    return TextSearch(ModelEmissions(reader.recogniser, read, by_face=True))


def other_sentence(rng: random.Random, unlike: str) -> str:
    while (sentence := " ".join(map(rng.choice, SLOTS))) == unlike:
        pass
    return sentence


def one_word_changed(rng: random.Random, sentence: str) -> str:
    words, at = sentence.split(), rng.randrange(len(SLOTS))
    words[at] = rng.choice([word for word in SLOTS[at] if word != words[at]])
    return " ".join(words)


def align_rows(search: TextSearch, entries: Sequence[Entry], starts: Sequence[float]) -> dict[str, float]:
    rng = random.Random(0)
    lines = search.align("\n".join(entry.text for entry in entries)).segments
    inside = sum(
        said.start <= (word.start + word.end) / 2 - start <= said.end
        for line, entry, start in zip(lines, entries, starts, strict=True)
        for word, said in zip(line.words, entry.words, strict=False)
    )
    wrong = [other_sentence(rng, entry.text) for entry in entries]
    mixed = [wrong[at] if at % 4 == 1 else entry.text for at, entry in enumerate(entries)]
    unsure = [[not line.sure for line in search.align("\n".join(each)).segments] for each in (wrong, mixed)]
    return {
        "align: words with their midpoint in time": inside / sum(len(entry.words) for entry in entries),
        "align: true lines that are sure": sum(line.sure for line in lines) / len(lines),
        "align: lines of a wrong script that are marked": sum(unsure[0]) / len(entries),
        "align: wrong lines among true ones that are marked": sum(unsure[1][1::4]) / len(unsure[1][1::4]),
    }


def phrase_times(entries: Sequence[Entry], starts: Sequence[float]) -> dict[str, list[Span]]:
    said = defaultdict(list)
    for entry, start in zip(entries, starts, strict=True):
        for words in (entry.words[at : at + 3] for at in range(len(entry.words) - 2)):
            said[" ".join(each.word for each in words)].append(
                (start + words[0].start, start + words[-1].end)
            )
    return said


def precision_and_recall(
    found: dict[str, lipread.Transcript], said: dict[str, list[Span]], min_confidence: float = 0.5
) -> tuple[float, float]:
    right = given = 0
    for phrase, places in found.items():
        middles = [
            (each.start + each.end) / 2 for each in places.segments if each.confidence >= min_confidence
        ]
        right += sum(any(start <= middle <= end for middle in middles) for start, end in said[phrase])
        given += len(middles)
    return right / max(given, 1), right / sum(len(said[phrase]) for phrase in found)


def find_rows(search: TextSearch, said: dict[str, list[Span]]) -> dict[str, float]:
    phrases = random.Random(0).sample(sorted(said), min(PHRASES, len(said)))
    precision, recall = precision_and_recall({phrase: search.find(phrase) for phrase in phrases}, said)
    return {"find: precision": precision, "find: recall": recall}


def threshold_rows(search: TextSearch, said: dict[str, list[Span]], sentences: int) -> dict[str, float]:
    rng, options, rows = random.Random(0), TextSearchOptions(), {}
    others = [other_sentence(rng, "").split() for _ in range(ASKED_SENTENCES - sentences)]
    phrases = {*said, *(" ".join(words[at : at + 3]) for words in others for at in range(len(words) - 2))}
    found = {phrase: search.find(phrase) for phrase in phrases}
    for cost in WORD_COSTS:
        figures = precision_and_recall(
            found, said, sigmoid((options.even_word_cost - cost) / options.cost_scale)
        )
        rows |= dict(
            zip((f"all phrases at {cost}: {name}" for name in ("precision", "recall")), figures, strict=True)
        )
    return rows


def rank_rows(clips: Sequence[TextSearch], entries: Sequence[Entry]) -> dict[str, float]:
    rng, usual, close, absent = random.Random(0), [], [], []
    for search, entry in zip(clips, entries, strict=True):
        others = [other_sentence(rng, entry.text) for _ in range(10)]
        [best] = search.rank([*others[:9], entry.text]).segments
        usual.append((best.text == entry.text, best.sure))
        [best] = search.rank([*(one_word_changed(rng, entry.text) for _ in range(9)), entry.text]).segments
        close.append((best.text == entry.text, best.sure))
        absent.append(search.rank(others).segments[0].sure)
    return {
        "rank: the true sentence is first of ten": sum(right for right, _ in usual) / len(entries),
        "rank: first and sure": usual.count((True, True)) / len(entries),
        "rank, among sentences one word apart: first": sum(right for right, _ in close) / len(entries),
        "rank, among those: first and sure": close.count((True, True)) / len(entries),
        "rank, among those: wrong and sure": close.count((False, True)) / len(entries),
        "rank: sure although none of the ten was said": sum(absent) / len(entries),
    }


def measure(
    reader: lipread.Reader, entries: Sequence[Entry], video: Path, only_find: bool
) -> dict[str, float]:
    starts = [0, *accumulate(len(pictures(entry)) / SOURCE_RATE for entry in entries)][:-1]
    whole, said = search_of(reader, joined(entries, video)), phrase_times(entries, starts)
    if only_find:
        sweep = threshold_rows(whole, said, len(entries)) if entries[0].split == "val" else {}
        return find_rows(whole, said) | sweep
    clips = [search_of(reader, entry.footage.path) for entry in entries]
    return align_rows(whole, entries, starts) | find_rows(whole, said) | rank_rows(clips, entries)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text_search", description=__doc__)
    parser.add_argument("splits", nargs="*", metavar="SPLIT", default=["test", "unseen"])
    parser.add_argument("--model", default="grid")
    parser.add_argument("--find", action="store_true")
    arguments, bench = parser.parse_args(), Bench()
    reader = lipread.load(arguments.model, threads=1)
    for split in arguments.splits:
        video = bench.cache / "forms" / f"joined-{split}.mp4"
        rows = measure(reader, grid_entries(bench, split), video, arguments.find)
        print(f"| | {split} |\n|---|---|")
        print("".join(f"| {row} | {share:.1%} |\n" for row, share in rows.items()), flush=True)


if __name__ == "__main__":
    main()
