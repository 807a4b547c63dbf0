"""Frames become aligned mouth crops, one for each face."""

import cmath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.face.following import Track
from lipread.face.geometry import MOUTH, crop_region, eye_line, row_by_row, steady
from lipread.face.identity import People
from lipread.face.options import TrackingOptions
from lipread.face.settings import CropSettings
from lipread.face.tracks import FaceTracks
from lipread.media.clock import Frame
from lipread.media.picture import Picture

NO_FACE = "no face was found; if it shows only a mouth, use --cropped"


@dataclass(frozen=True, slots=True)
class Mouth:
    """One face's crop in one frame, and where it was cut."""

    crop: Pixels
    # The rest is in pixels of the upright picture.
    x: float
    y: float
    eye_distance: float
    # The tilt of the head, in radians clockwise.
    angle: float
    # The face was not found in this frame, as in a turn or behind a hand, so its place is an estimate.
    bridged: bool = False


@dataclass(frozen=True, slots=True)
class MouthFrame:
    """One tick of the clock, with its mouths in place of its picture."""

    index: int
    # By face number. A number may vanish and return.
    mouths: dict[int, Mouth]
    sound: Floats | None
    # The picture's width and height, or None where there is no picture.
    size: tuple[int, int] | None


class MouthTracker:
    """Push consecutive frames, and get each back with its mouths, `delay` frames later.

    While it is unclear who a face is, or whether a lost one will be found, they wait up to `max_turn_s` more.
    With `live` they never do, the delay is short and the crops are a little less steady. With `cropped`,
    every picture is taken to be a mouth already.
    """

    def __init__(
        self,
        crop: CropSettings,
        frame_rate: int,
        *,
        cropped: bool = False,
        live: bool = False,
        options: TrackingOptions = TrackingOptions(),
    ) -> None:
        self._crop, self._rate, self._options = crop, frame_rate, options
        self._cropped, self._live = cropped, live
        smoothing = min(crop.smoothing, options.max_live_smoothing_s) if live else crop.smoothing
        self._reach = round(smoothing * frame_rate / 2)
        # Every average spans two frames with true landmarks, so that it does not follow the jaw.
        stride = max(self._reach, 3) if self._reach else 1
        file_delay = round((smoothing / 2 + options.hindsight_s) * frame_rate)
        self.delay = 0 if cropped else self._reach if live else file_delay
        self._patience = 0 if live else round(options.max_turn_s * frame_rate)
        self._faces, self._people = FaceTracks(frame_rate, stride, options), People(options)
        # Frames wait as pictures for their crops, and then as crops for their faces' numbers.
        self._pictures: deque[Frame] = deque()
        self._unnumbered: deque[tuple[MouthFrame, dict[Track, Mouth]]] = deque()
        self._last = -1
        # Whether a face has been left out for being too brief.
        self.glimpsed = False

    @property
    def why_no_face(self) -> str:
        """What to tell someone whose video gave no mouths."""
        if self.glimpsed:
            return f"no face stays in view for {self._options.min_track_s:g} s, which is too brief to read"
        return NO_FACE

    def push(self, frame: Frame) -> list[MouthFrame]:
        """Take the next frame, and return those that are ready."""
        if self._cropped:
            return [_with_mouths(frame, {0: self._whole(frame.picture)} if frame.picture else {})]
        self._pictures.append(frame)
        self._faces.update(self._pictures)
        if frame.picture is not None:  # the sound may outlast the picture
            self._last = frame.index
        return self._release(self.delay, self._patience)

    def finish(self) -> list[MouthFrame]:
        """The frames that are still held. Everyone's look is then forgotten."""
        self._faces.end_all()
        released = self._release(0, 0)
        self._faces.tracks.clear()
        self._people.forget()
        return released

    def track(self, frames: Iterable[Frame]) -> Iterator[MouthFrame]:
        """Push every frame, and then finish."""
        for frame in frames:
            yield from self.push(frame)
        yield from self.finish()

    def _release(self, delay: int, patience: int) -> list[MouthFrame]:
        while len(self._pictures) > delay:
            frame = self._pictures.popleft()
            self._unnumbered.append((_with_mouths(frame, {}), self._mouths(frame.index, frame.picture)))
        released = []
        while self._unnumbered:
            blank, mouths = self._unnumbered[0]
            numbered = self._number(blank.index, mouths, may_wait=len(self._unnumbered) <= patience)
            if numbered is None:
                break
            self._unnumbered.popleft()
            released.append(MouthFrame(blank.index, numbered, blank.sound, blank.size))
        return released

    def _number(self, index: int, mouths: dict[Track, Mouth], may_wait: bool) -> dict[int, Mouth] | None:
        """A frame's mouths by number, or None if later frames will tell more."""
        shown = {track: mouth for track, mouth in mouths.items() if self._shows(track, index)}
        largest = max((mouth.eye_distance for mouth in shown.values()), default=0)
        for track, mouth in shown.items():
            waits = may_wait and not track.ended
            if waits and index > track.seen:
                return None
            if track.number is not None:
                continue
            poster = not track.moves and mouth.eye_distance < self._options.min_still_face_share * largest
            doubtful = poster or self._is_fleeting(track)
            if before := self._people.recognise(track):
                self._faces.end(before)
            elif waits and (doubtful or self._people.away(track)):
                return None
            elif doubtful:
                self.glimpsed |= not poster
            else:
                self._people.admit(track)
        return {
            track.number: mouth
            for track, mouth in shown.items()
            if track.number is not None and self._shows(track, index)
        }

    def _shows(self, track: Track, index: int) -> bool:
        """Live, it cannot be known whether a lost face will be found, so it is held only briefly."""
        held_s = 0 if track.ended else self._options.max_gap_s if self._live else self._options.max_turn_s
        return index <= track.seen + held_s * self._rate

    def _is_fleeting(self, track: Track) -> bool:
        brief = track.seen + 1 - track.first < self._options.min_track_s * self._rate
        return brief and not self._live and not (track.ended and track.seen == self._last)

    def _mouths(self, index: int, picture: Picture | None) -> dict[Track, Mouth]:
        """In the order in which newcomers are numbered."""
        crop, mouths = self._crop, {}
        present = [track for track in self._faces.tracks if index in track.path]
        if any(track.number is None for track in present):
            present = [present[at] for at in row_by_row([track.path[index] for track in present])]
        for track in present:
            anchors = steady(track.path, index, self._reach)
            if picture is None:
                pixels = np.zeros(crop.shape, np.uint8)
            else:
                pixels = picture.sample(crop_region(anchors, crop), crop.width, crop.height, crop.colour)
            centre, eyes = complex(anchors[MOUTH]), eye_line(anchors)
            bridged = index in track.bridged
            mouths[track] = Mouth(pixels, centre.real, centre.imag, abs(eyes), cmath.phase(eyes), bridged)
        self._faces.forget(index - max(self._reach, 1))
        return mouths

    def _whole(self, picture: Picture) -> Mouth:
        crop = self._crop
        pixels = picture.resized(crop.width, crop.height, crop.colour)
        eye_distance = crop.eye_distance * picture.width / crop.width
        return Mouth(pixels, picture.width / 2, picture.height / 2, eye_distance, 0.0)


def _with_mouths(frame: Frame, mouths: dict[int, Mouth]) -> MouthFrame:
    size = (frame.picture.width, frame.picture.height) if frame.picture else None
    return MouthFrame(frame.index, mouths, frame.sound, size)
