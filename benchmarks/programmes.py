"""Programmes whose speakers are known exactly, put together from the tracked mouths and the sound of clips.

Tracking is as it was in each clip, so these measure what is made of the faces, and not how they are found.
"""

import hashlib
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice, repeat
from pathlib import Path

import numpy as np

from lipread.face.mouths import Mouth, MouthFrame, MouthTracker
from lipread.media.decode import Media
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import select_streams
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.protocol import Recogniser, State, Utterance
from lipread.text.segments import Segment

RATE = 25


@dataclass
class Programme:
    """Frames, and for each of them who speaks: a face, or a name for a voice. A clip also has its words."""

    frames: list[MouthFrame] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    truth: list[int | str | None] = field(default_factory=list)

    @cached_property
    def mouths(self) -> list[Mouth | None]:
        """Of the face that is most in view."""
        [(main, _)] = Counter(face for frame in self.frames for face in frame.mouths).most_common(1)
        return [frame.mouths.get(main) for frame in self.frames]

    def unseen(self) -> "Programme":
        return replace(self, frames=[replace(frame, mouths={}) for frame in self.frames])

    def talking(self, start: int = 0) -> Iterator[Mouth | None]:
        return islice(cycle(self.mouths), start, None)

    def fidgeting(self) -> Iterator[Mouth | None]:
        """Its stillest half second, to and fro. In about half of the vlogs, the lips move even then."""
        shown = [mouth for mouth in self.mouths if mouth]
        change = np.abs(np.diff(np.stack([mouth.crop for mouth in shown]).astype(np.int16), axis=0)).mean(
            (1, 2)
        )
        start = int(np.convolve(change, np.ones(12), "valid").argmin())
        return cycle(shown[start : start + 13] + shown[start + 11 : start : -1])

    def still(self) -> Iterator[Mouth | None]:
        """One picture, held."""
        return repeat(next(self.fidgeting()))

    def turns(self, count: int) -> list[range]:
        """Its frames in this many parts, cut between words."""
        starts = [round(word.start * RATE) for segment in self.segments for word in segment.words]
        cuts = [min(starts, key=lambda at: abs(at - len(self.frames) * n / count)) for n in range(1, count)]
        return list(map(range, [0, *cuts], [*cuts, len(self.frames)]))

    def add(
        self, clip: "Programme", part: range, who: int | str, faces: dict[int, Iterator[Mouth | None]]
    ) -> None:
        """Append some of a clip's sound under these faces."""
        for index in part:
            mouths = {face: mouth for face, each in faces.items() if (mouth := next(each))}
            self.frames.append(replace(clip.frames[index], index=len(self.frames), mouths=mouths))
            self.truth.append(who)


class Studio:
    """Tracks each clip once and reads each sound once, keeping both in a folder."""

    def __init__(self, recogniser: Recogniser, cache: Path) -> None:
        self.spec, self._recogniser, self._cache = recogniser.spec, recogniser, cache

    def clip(self, path: Path) -> Programme:
        media = Media(path)
        frames = MouthTracker(self.spec.crop, RATE).track(
            media.frames(RATE, video=media.has_video, threads=1)
        )
        clip = Programme(self._kept(path.read_bytes(), lambda: list(frames)))
        clip.segments = self.play(clip.unseen())
        return clip

    def play(self, programme: Programme) -> list[Segment]:
        selection = select_streams(self, "auto", None, "programme", picture=True, sound=True)
        transcriber = Transcriber(replace(selection, language="en"), PipelineOptions(), None, live=False)
        transcriber.keep_record()
        for frame in programme.frames:
            transcriber.push(frame)
        transcriber.finish()
        return transcriber.second_look()

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        _, sound = utterance.inputs(utterance.frames)
        assert sound is not None
        return self._kept(sound.tobytes(), lambda: self._recogniser.recognise(utterance, state))

    def _kept(self, key: bytes, make: Callable[[], list]) -> list:
        path = self._cache / hashlib.sha256(key).hexdigest()
        if not path.exists():
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())


def cutaways(clips: Sequence[Programme], number: int) -> Programme:
    """Two people take three turns each, and half of the turns are under other footage, once of a face."""
    pair, other = [clips[(number + step) % len(clips)] for step in (0, 1)], clips[(number + 2) % len(clips)]
    programme = Programme()
    for turn in range(6):
        clip, part = pair[turn % 2], pair[turn % 2].turns(3)[turn // 2]
        away = (turn + number) % 6
        faces = (
            {2: other.fidgeting()} if away == 0 else {} if away < 3 else {turn % 2: clip.talking(part.start)}
        )
        programme.add(clip, part, turn % 2, faces)
    return programme


def interview(clips: Sequence[Programme], number: int) -> Programme:
    """One person is in view throughout, listening while another asks from off screen."""
    guest, host = (clips[(number + step) % len(clips)] for step in (0, 3))
    programme = Programme()
    for question, answer in zip(host.turns(6)[::2], guest.turns(3), strict=True):
        programme.add(host, question, "host", {0: guest.fidgeting()})
        programme.add(guest, answer, 0, {0: guest.talking(answer.start)})
    return programme


def tiles(clips: Sequence[Programme], number: int, count: int, *, listeners: str) -> Programme:
    """Up to four of the tiles speak for about five seconds each. The rest are talking, fidgeting or still."""
    shown, programme = [clips[(number + step) % len(clips)] for step in range(count)], Programme()
    for tile in np.random.default_rng(number).permutation(count)[:4].tolist():
        part = shown[tile].turns(3)[number % 3]
        faces = {
            n: clip.talking(part.stop) if listeners == "talking" else getattr(clip, listeners)()
            for n, clip in enumerate(shown)
        }
        programme.add(shown[tile], part, tile, faces | {tile: shown[tile].talking(part.start)})
    return programme


def shots(clips: Sequence[Programme], number: int) -> Programme:
    """Two people take two turns each, in view, and the tracker gives every shot a new number."""
    pair, programme = [clips[(number + step) % len(clips)] for step in (0, 5)], Programme()
    for turn in range(4):
        clip, part = pair[turn % 2], pair[turn % 2].turns(2)[turn // 2]
        programme.add(clip, part, turn % 2, {turn: clip.talking(part.start)})
    return programme


def side_by_side(clips: Sequence[Programme], number: int, *, third: bool = False) -> Programme:
    """Two people who both talk throughout, with the sound of one, or of a third person."""
    own, other, stranger = (clips[(number + step) % len(clips)] for step in (0, 1, len(clips) // 2))
    heard, side, programme = stranger if third else own, number % 2, Programme()
    faces = {side: own.talking(), 1 - side: other.talking()}
    programme.add(heard, range(len(heard.frames)), "third" if third else side, faces)
    return programme


def at_once(clips: Sequence[Programme], number: int) -> Programme:
    """Two people side by side who are both heard throughout, at one level."""
    programme, other = side_by_side(clips, number), clips[(number + 1) % len(clips)]
    own, added = (
        np.concatenate([frame.sound for frame in each.frames if frame.sound is not None])
        for each in (programme, other)
    )
    mixed = np.resize(
        own + np.resize(added, len(own)) * own.std() / added.std(), (len(programme.frames), 640)
    )
    programme.frames = [replace(frame, sound=row) for frame, row in zip(programme.frames, mixed, strict=True)]
    return programme
