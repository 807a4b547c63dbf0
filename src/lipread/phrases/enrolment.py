"""From video files to the takes of a book."""

import logging
from collections.abc import Iterable
from pathlib import Path

from lipread.activity.endpointing import trim_to_speech
from lipread.arrays import Pixels
from lipread.errors import MediaError
from lipread.face.clip import read_clip
from lipread.phrases.book import MAX_TAKE_SECONDS, PhraseBook, Take
from lipread.phrases.features import spread
from lipread.phrases.recogniser import PhraseRecogniser

logger = logging.getLogger(__name__)

MAX_FILE_SECONDS = 20
_SHORTEST_TAKE_SECONDS = 0.2
_LEAST_SEEN = 0.6
_LEAST_SPREAD = 0.05


def read_take(path: Path, book: PhraseBook, *, cropped: bool = False) -> Take:
    clip = read_clip(
        path, book.crop, book.frame_rate, cropped=cropped, sound=False, stop=MAX_FILE_SECONDS + 1
    )
    try:
        if len(clip.video) > MAX_FILE_SECONDS * book.frame_rate:
            raise MediaError(f"longer than {MAX_FILE_SECONDS} seconds; a take is one phrase, said once")
        if clip.seen < _LEAST_SEEN:
            raise MediaError("the face is out of sight for too much of this take")
        return make_take(clip.video, book.frame_rate)
    except MediaError as error:
        raise MediaError(f"{path}: {error}") from error


def make_take(crops: Pixels, frame_rate: int) -> Take:
    """Mouth crops, cut to the time that the lips move."""
    crops = trim_to_speech(crops, frame_rate)
    if len(crops) < _SHORTEST_TAKE_SECONDS * frame_rate:
        raise MediaError("too short to be a phrase")
    if len(crops) > MAX_TAKE_SECONDS * frame_rate:
        raise MediaError(f"the lips move for more than {MAX_TAKE_SECONDS} seconds, which is a phrase's limit")
    take = Take.from_crops(crops)
    if spread(take.features) < _LEAST_SPREAD:
        raise MediaError("the lips do not move")
    return take


def warn_of_lookalikes(book: PhraseBook, phrases: Iterable[str]) -> None:
    matcher = PhraseRecogniser(book)
    pairs = {tuple(sorted((phrase, other))) for phrase in phrases if (other := matcher.lookalike(phrase))}
    for one, other in sorted(pairs):
        logger.warning("%r and %r look alike on the lips; reword one, or add takes of both", one, other)
