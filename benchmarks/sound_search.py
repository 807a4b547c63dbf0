"""`align`, `find` and `rank` by the sound, with made-up edits: `python -m benchmarks.sound_search [SET ...]`.

A set is a folder such as `vlogs/test`. Each clip is transcribed once, and its own transcript is the script,
a sentence to a line. An edit adds "not", or changes a word for the one in the set that is spelt most like it.
"""

import argparse
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from statistics import fmean

import lipread
from benchmarks.harness import Bench
from lipread.files import read_text
from lipread.pipeline.text_search import TextSearch, open_emissions
from lipread.text.normalise import normalise
from lipread.text.script import script_words

Result = tuple[str, bool]
MIN_LINE_WORDS = 5


def script_of(clip: Path) -> list[list[str]]:
    text = re.sub(r"\[.*?\]|\(.*?\)|<.*?>", " ", read_text(clip.with_suffix(".txt")))
    return [
        words for line in re.split(r"(?<=[.?!])\s", text) if (words := script_words(" ".join(line.split())))
    ]


def aligned(search: TextSearch, script: list[list[str]]) -> tuple[lipread.Segment, ...]:
    return search.align("\n".join(" ".join(line) for line in script)).segments


def is_marked(line: lipread.Segment, at: int) -> bool:
    return not line.sure or "?]" in script_words(line.text)[at]


def results(clip: Path, search: TextSearch, other: Path, lexicon: list[str]) -> Iterator[Result]:
    rng, script = random.Random(clip.name), script_of(clip)
    for line, words in zip(aligned(search, script), script, strict=True):
        yield "align: true lines that are sure", line.sure
        for at in range(len(words) if line.sure else 0):
            yield "align: their words that are marked", is_marked(line, at)
    for line in aligned(search, script_of(other)):
        yield "align: another clip's lines that are sure", line.sure
    long = {
        at: rng.randrange(1, len(line) - 1) for at, line in enumerate(script) if len(line) >= MIN_LINE_WORDS
    }
    added, changed = [list(line) for line in script], [list(line) for line in script]
    for line, at in long.items():
        word = normalise(script[line][at])
        added[line].insert(at, "not")
        changed[line][at] = next(each for each in get_close_matches(word, lexicon, 2, 0) if each != word)
    for name, edited in (('an added "not"', added), ("a changed word", changed)):
        lines = aligned(search, edited)
        for line, at in long.items():
            yield f"align: {name} is marked", is_marked(lines[line], at)
    for line, at in list(long.items())[:1]:
        true, *false = (" ".join(each[line][at - 1 : at + 2]) for each in (script, added, changed))
        yield "find: a true phrase of three words is found", bool(search.find(true).text)
        yield from (("find: an edited phrase is found", bool(search.find(each).text)) for each in false)
        true, *false = (" ".join(each[line][max(at - 4, 0) : at + 5]) for each in (script, added, changed))
        [best] = search.rank([*false, true]).segments
        yield "rank: the true wording is first of three", best.text == true
        yield "rank: it is first and sure", best.text == true and best.sure
        yield "rank: sure of an edited wording, alone", search.rank([rng.choice(false)]).segments[0].sure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sound_search", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", default=["vlogs/test", "english/test"])
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    reader = lipread.load(arguments.model, threads=1)
    table: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for name in arguments.sets:
        clips = sorted((Bench().shared / "data" / name).glob("*.mp4"))
        lexicon = sorted({normalise(word) for clip in clips for line in script_of(clip) for word in line})
        for at, clip in enumerate(clips):
            reading = reader.read(clip, modality="audio")
            search = TextSearch(open_emissions(reading.selection, reading.segments, reading.media))
            for row, outcome in results(clip, search, clips[at - 1], lexicon):
                table[row][name].append(outcome)
    print(f"| | {' | '.join(arguments.sets)} |\n|{'---|' * (len(arguments.sets) + 1)}")
    for row, cells in table.items():
        print(f"| {row} | {' | '.join(f'{fmean(each):.1%} of {len(each)}' for each in cells.values())} |")


if __name__ == "__main__":
    main()
