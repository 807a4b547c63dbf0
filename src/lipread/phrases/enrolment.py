"""From video files to the takes of a book, and the checks that keep bad takes out of it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipread.activity.endpointing import ISOLATED_PHRASES, trim_to_speech
from lipread.activity.frames import find_runs
from lipread.activity.lip_motion import is_moving
from lipread.arrays import Pixels
from lipread.errors import LipreadError, MediaError
from lipread.face.clip import read_clip
from lipread.face.motion import lip_motion
from lipread.phrases.book import MAX_TAKE_SECONDS, PhraseBook, Take
from lipread.phrases.features import changes
from lipread.phrases.recogniser import PhraseRecogniser
from lipread.phrases.templates import Templates, repetition

logger = logging.getLogger(__name__)

MAX_FILE_SECONDS = 20


@dataclass(frozen=True)
class EnrolmentOptions:
    """The limits beyond which a take is refused or doubted."""

    # The share of a file's frames that must show the face.
    min_seen: float = 0.6
    # The standard deviation of a take's features. A still face has a quarter of this, and speech twice.
    min_spread: float = 0.3
    # A shorter movement is a twitch. It is timed between changes of at least `motion_share` of its largest.
    min_motion_s: float = 0.25
    motion_share: float = 0.2
    # A take is doubted if it has more pauses that would end an utterance than this,
    max_pauses: int = 1
    # or if it repeats itself more than this, with a period of at least `min_period_s`,
    max_repetition: float = 0.2
    min_period_s: float = 0.4
    max_repeats: int = 6
    # or if it is this many times as long as its phrase's shortest take, and more like that one said again,
    min_repeat_ratio: float = 1.4
    # or if the rest of the book reads it as another phrase with this confidence.
    misfiled_confidence: float = 0.75
    # A phrase's first take has no fellow to be nearer to, so it is doubted only at this confidence.
    first_misfiled_confidence: float = 0.97


class Doubt(NamedTuple):
    """Why a take may be a bad one, and the other phrase that it seems to be, if that is why."""

    reason: str
    resembles: str | None = None


def read_take(
    path: Path, book: PhraseBook, *, cropped: bool = False, options: EnrolmentOptions = EnrolmentOptions()
) -> Take:
    """A video file as a take for this book."""
    clip = read_clip(
        path, book.crop, book.frame_rate, cropped=cropped, sound=False, stop=MAX_FILE_SECONDS + 1
    )
    try:
        if len(clip.video) > MAX_FILE_SECONDS * book.frame_rate:
            raise MediaError(f"longer than {MAX_FILE_SECONDS} seconds; a take is one phrase, said once")
        if clip.seen < options.min_seen:
            raise MediaError("the face is out of sight for too much of this take")
        return make_take(clip.video, book.frame_rate, options)
    except MediaError as error:
        raise MediaError(f"{path}: {error}") from error


def make_take(crops: Pixels, frame_rate: int, options: EnrolmentOptions = EnrolmentOptions()) -> Take:
    """A take of these mouth crops, cut to the time that the lips move."""
    crops = trim_to_speech(crops, frame_rate)
    if len(crops) > MAX_TAKE_SECONDS * frame_rate:
        raise MediaError(f"the lips move for more than {MAX_TAKE_SECONDS} seconds, which is a phrase's limit")
    take = Take.from_crops(crops)
    if np.sqrt(take.features.var(axis=0).sum()) < options.min_spread:
        raise MediaError("the lips do not move")
    change = changes(take.features)
    moving = np.flatnonzero(change >= options.motion_share * change.max())
    span, least = moving[-1] - moving[0] + 1, options.min_motion_s * frame_rate
    # A short word that is cut tightly can move as briefly, but it fills its clip.
    if len(crops) < least or span < min(least, len(change) / 2):
        raise MediaError("the lips move too briefly for a phrase")
    return take


def add_takes(
    book: PhraseBook,
    takes: Sequence[tuple[str, Take]],
    *,
    force: bool = False,
    options: EnrolmentOptions = EnrolmentOptions(),
) -> dict[int, str]:
    """Add each take to its phrase. Returns why the others were refused, by their place in `takes`.

    With `force`, doubtful takes are added too. No take is ever added twice.
    """
    refused, added, trial = {}, {}, book.without(())
    for at, (phrase, take) in enumerate(takes):
        try:
            if holder := trial.phrase_of(take):
                raise LipreadError(f"it is already in the book, as a take of {holder!r}")
            added[at] = trial.add(phrase, take), take
        except LipreadError as error:
            refused[at] = str(error)
    doubts = {} if force else find_doubts(trial, list(added.values()), options)
    for at, (phrase, take) in added.items():
        if take in doubts:
            refused[at] = f"{doubts[take].reason}; if it is right, add it with --force"
        else:
            book.add(phrase, take)
    return dict(sorted(refused.items()))


def find_doubts(
    book: PhraseBook, takes: Sequence[tuple[str, Take]], options: EnrolmentOptions = EnrolmentOptions()
) -> dict[Take, Doubt]:
    """Which of these takes in the book do not seem to be their phrase, said once, and why."""
    doubts = {
        take: Doubt(why) for phrase, take in takes if (why := _not_said_once(take, phrase, book, options))
    }
    by_phrase = defaultdict(list)
    for phrase, take in takes:
        if take not in doubts:
            by_phrase[phrase].append((phrase, take))
    # One take of every phrase is held out at a time, so that new takes are checked by each other too.
    for fold in zip_longest(*by_phrase.values()):
        held_out = {take: phrase for phrase, take in filter(None, fold)}
        doubts |= _misfiled(held_out, book.without({*held_out, *doubts}), options)
    return doubts


def warn_of_lookalikes(book: PhraseBook, phrases: Iterable[str]) -> None:
    """Log a warning for each of these phrases that would be taken for another."""
    matcher = PhraseRecogniser(book)
    pairs = {tuple(sorted((phrase, other))) for phrase in phrases if (other := matcher.lookalike(phrase))}
    for one, other in sorted(pairs):
        logger.warning("%r and %r look alike on the lips; reword one, or add takes of both", one, other)


def _not_said_once(take: Take, phrase: str, book: PhraseBook, options: EnrolmentOptions) -> str | None:
    crops, frame_rate = take.crops(), book.frame_rate
    shortest = min(book.phrases.get(phrase, [take]), key=lambda each: len(each.features))
    most = min(int(len(crops) / frame_rate / options.min_period_s), options.max_repeats)
    if repetition(take, most) > options.max_repetition or _repeats(take, shortest, options):
        return "it seems to say the same thing more than once, and a take is one phrase, said once"
    moving = is_moving(lip_motion(crops), frame_rate)
    parts = len(find_runs(moving, round(ISOLATED_PHRASES.min_silence_s * frame_rate)))
    if parts - 1 > options.max_pauses:
        return f"it has {parts} parts with pauses between them, and a take is one phrase, said once"
    return None


def _repeats(take: Take, once: Take, options: EnrolmentOptions) -> bool:
    """Whether a take is more like another said two or three times over than like it said once."""
    if len(take.features) < options.min_repeat_ratio * len(once.features):
        return False
    repeated = [Take.from_crops(np.concatenate([once.crops()] * times)) for times in (2, 3)]
    return bool(Templates([once, *repeated]).compare(take.features).ordered.argmax())


def _misfiled(
    takes: dict[Take, str], rest: PhraseBook, options: EnrolmentOptions
) -> Iterator[tuple[Take, Doubt]]:
    if not rest.phrases:
        return
    recogniser = PhraseRecogniser(rest)
    for take, phrase in takes.items():
        found = recogniser.match(take.features)
        limit = options.misfiled_confidence if phrase in rest.phrases else options.first_misfiled_confidence
        if found.text != phrase and found.confidence >= limit:
            yield take, Doubt(f"it looks like {found.text!r}, not a take of {phrase!r}", found.text)
