"""Who is who in a transcript: each speaker's talking time, first words and picture."""

import math
from contextlib import closing
from dataclasses import dataclass, field

import cv2
import numpy as np

from lipread.arrays import Pixels
from lipread.media.picture import Picture
from lipread.media.source import MediaSource
from lipread.pipeline.framing import MouthPosition
from lipread.text.segments import Segment
from lipread.text.transcript import Transcript

_SIDE_PX, _CAPTION_PX, _COLUMNS = 200, 28, 6
# In widths of the mouth's crop: a portrait's side, and how far its middle is above the mouth.
_SIDE, _RISE = 2.6, 0.45
_SIGHTINGS_PER_S = 5


@dataclass
class Person:
    """One speaker of a transcript, with their segments."""

    number: int
    has_face: bool
    segments: list[Segment] = field(default_factory=list)

    @property
    def talking_s(self) -> float:
        return sum(each.end - each.start for each in self.segments)


def people_of(transcript: Transcript) -> list[Person]:
    """Everyone who says something that is sure, in order of their numbers."""
    people: dict[int, Person] = {}
    for segment in transcript.segments:
        if segment.sure and (number := transcript.number(segment)) is not None:
            people.setdefault(number, Person(number, segment.face is not None)).segments.append(segment)
    return [people[number] for number in sorted(people)]


class Portraits:
    """Give it to a reading as `watch`. Afterwards it can draw the people of that reading's transcript."""

    def __init__(self) -> None:
        self._sightings: dict[int, list[MouthPosition]] = {}

    def __call__(self, mouth: MouthPosition) -> None:
        seen = self._sightings.setdefault(mouth.face, [])
        if not seen or mouth.time - seen[-1].time >= 1 / _SIGHTINGS_PER_S:
            seen.append(mouth)

    def sheet(self, people: list[Person], media: MediaSource, frame_rate: int) -> Pixels:
        """Rows of colour portraits, each above its number. A voice with no face gets a blank one."""
        columns, pitch = min(len(people), _COLUMNS), _SIDE_PX + _CAPTION_PX
        sheet = np.full((math.ceil(len(people) / columns) * pitch, columns * _SIDE_PX, 3), 32, np.uint8)
        wanted: dict[int, list[tuple[MouthPosition, Pixels]]] = {}
        for place, person in enumerate(people):
            cell = sheet[place // columns * pitch :, place % columns * _SIDE_PX :][:pitch, :_SIDE_PX]
            label = str(person.number) if person.has_face else f"{person.number}: no face"
            cv2.putText(cell, label, (6, pitch - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
            if person.has_face:
                mouth = self._best(person)
                wanted.setdefault(round(mouth.time * frame_rate), []).append((mouth, cell))
        if wanted:
            with closing(media.frames(frame_rate, sound=False)) as frames:
                for frame in frames:
                    for mouth, cell in wanted.pop(frame.index, ()):
                        cell[:_SIDE_PX] = _portrait(frame.picture, mouth) if frame.picture else 0
                    if not wanted:
                        break
        return sheet

    def _best(self, person: Person) -> MouthPosition:
        """The middle of the sightings in which they speak, which is likely to be far from a cut."""
        seen = self._sightings[person.number]
        bounds = np.array([(each.start, each.end) for each in person.segments])
        speaking = [
            each for each in seen if ((bounds[:, 0] <= each.time) & (each.time <= bounds[:, 1])).any()
        ]
        return (speaking or seen)[len(speaking or seen) // 2]


def _portrait(picture: Picture, mouth: MouthPosition) -> Pixels:
    width = mouth.size * picture.width
    side = _SIDE * width
    left, top = mouth.x * picture.width - side / 2, mouth.y * picture.height - side / 2 - _RISE * width
    region = np.array([[side / _SIDE_PX, 0, left], [0, side / _SIDE_PX, top], [0, 0, 1]])
    return picture.unblended.sample(region, _SIDE_PX, _SIDE_PX, "rgb")
