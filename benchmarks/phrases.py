"""Matching a take against a large phrase book, beside tracking the face in that take."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Call, Row

TAKES = 5


def match(paths: list[str], phrases: int) -> Callable[[], str]:
    from lipread.phrases.book import PhraseBook, Take
    from lipread.phrases.enrolment import read_take
    from lipread.phrases.features import Features
    from lipread.phrases.recogniser import PhraseRecogniser

    book = PhraseBook()
    query, *takes = (read_take(Path(path), book) for path in paths)
    # The time depends on the number and length of the takes, so a few real ones are used many times.
    # Padding makes them differ, since copies are matched only once.
    for number in range(phrases * TAKES):
        book.add(str(number // TAKES), Take(takes[number % len(takes)].jpeg + bytes(number)))
    matcher, crops = PhraseRecogniser(book), query.crops()
    return lambda: f"{len(matcher.match(Features.of(crops)).candidates)} candidates for {len(crops)} frames"


def track(path: str) -> Callable[[], object]:
    from lipread.face.clip import read_clip
    from lipread.phrases.book import PhraseBook

    book = PhraseBook()
    return lambda: read_clip(Path(path), book.crop, book.frame_rate, sound=False)


def rows(bench: Bench) -> Iterator[Row]:
    paths = sorted((bench.shared / "data/phrases/F01/phrases").glob("*/0[12].mp4"))[
        : 4 if bench.quick else None
    ]
    yield Row(
        f"One take against 100 phrases of {TAKES} takes",
        Call("lipread", match, {"paths": paths, "phrases": 100}),
        [Call("tracking its face", track, {"path": paths[0]})],
        cpu=True,
        repeats=10,
    )
