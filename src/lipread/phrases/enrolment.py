"""From video files to the takes of a book, and the checks that keep bad takes out of it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lipread.activity.endpointing import ISOLATED_PHRASES, trim_to_speech
from lipread.activity.frames import find_runs
from lipread.activity.lip_motion import is_moving
from lipread.arrays import Pixels
from lipread.errors import LipreadError, MediaError
from lipread.face.clip import read_clip
from lipread.phrases.book import MAX_TAKE_SECONDS, PhraseBook, Take
from lipread.phrases.features import MIN_SPREAD, Features, changes, hog_features, is_still
from lipread.phrases.recogniser import PhraseRecogniser
from lipread.phrases.templates import repetition

logger = logging.getLogger(__name__)

MAX_FILE_SECONDS = 20


@dataclass(frozen=True)
class EnrolmentOptions:
    """The limits beyond which a take is refused or doubted."""

    # The share of a file's frames that must show the face.
    min_seen: float = 0.6
    # Lips whose histograms vary less than this are still.
    min_spread: float = MIN_SPREAD
    # A shorter movement is a twitch. It is timed between changes of at least `motion_share` of its largest.
    min_motion_s: float = 0.25
    motion_share: float = 0.2
    # A take is doubted if it has more pauses that would end an utterance than this,
    max_pauses: int = 1
    # or if it repeats itself more than this, with a period of at least `min_period_s`,
    max_repetition: float = 0.2
    min_period_s: float = 0.4
    max_repeats: int = 6
    # or if the rest of the book reads each half or third of it as its phrase, better than the whole and
    # with this confidence,
    repeat_confidence: float = 0.25
    # or if the rest of the book reads it as another phrase with this confidence.
    misfiled_confidence: float = 0.75
    # A phrase's first take has no fellow to be nearer to, so it is doubted only at this confidence.
    first_misfiled_confidence: float = 0.95


class Doubt(NamedTuple):
    """Why a take may be a bad one, and the other phrase that it seems to be, if that is why."""

    reason: str
    resembles: str | None = None


_REPEATED = Doubt("it seems to say the same thing more than once, and a take is one phrase, said once")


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
    hog = hog_features(take.crops())
    if is_still(hog, options.min_spread):
        raise MediaError("the lips do not move")
    change = changes(hog)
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
    doubts = {take: doubt for _, take in takes if (doubt := _doubt_alone(take, book.frame_rate, options))}
    by_phrase = defaultdict(list)
    for phrase, take in takes:
        by_phrase[phrase].append((phrase, take))
    # One take of every phrase is held out at a time, so that new takes are checked by each other too.
    for fold in zip_longest(*by_phrase.values()):
        held_out = {take: phrase for phrase, take in filter(None, fold)}
        if (rest := book.without({*held_out, *doubts})).phrases:
            recogniser = PhraseRecogniser(rest)
            for take, phrase in held_out.items():
                if doubt := _doubt_by_book(take, phrase, recogniser, options):
                    doubts[take] = doubt
    return doubts


def warn_of_lookalikes(book: PhraseBook, phrases: Iterable[str]) -> None:
    """Log a warning for each of these phrases that would be taken for another."""
    matcher = PhraseRecogniser(book)
    pairs = {tuple(sorted((phrase, other))) for phrase in phrases if (other := matcher.lookalike(phrase))}
    for one, other in sorted(pairs):
        logger.warning("%r and %r look alike on the lips; reword one, or add takes of both", one, other)


def _doubt_alone(take: Take, frame_rate: int, options: EnrolmentOptions) -> Doubt | None:
    most = min(int(len(take.motion) / frame_rate / options.min_period_s), options.max_repeats)
    if repetition(take, most) > options.max_repetition:
        return _REPEATED
    moving = is_moving(take.motion, frame_rate)
    parts = len(find_runs(moving, round(ISOLATED_PHRASES.min_silence_s * frame_rate)))
    if parts - 1 > options.max_pauses:
        return Doubt(f"it has {parts} parts with pauses between them, and a take is one phrase, said once")
    return None


def _doubt_by_book(
    take: Take, phrase: str, rest: PhraseRecogniser, options: EnrolmentOptions
) -> Doubt | None:
    found = rest.match(take.features)
    limit = options.misfiled_confidence if phrase in rest.phrases else options.first_misfiled_confidence
    if found.text != phrase and found.confidence >= limit:
        return Doubt(f"it looks like {found.text!r}, not a take of {phrase!r}", found.text)
    most = min(int(len(take.motion) / rest.spec.frame_rate / options.min_period_s), 3)
    for times in range(2, most + 1):
        pieces = map(Features, *(np.array_split(each, times) for each in take.features))
        parts = [rest.match(each) for each in pieces]
        alike = all(each.text == phrase and each.confidence > options.repeat_confidence for each in parts)
        if alike and fmean(each.candidates[0].score for each in parts) > found.candidates[0].score:
            return _REPEATED
    return None
