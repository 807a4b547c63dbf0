"""Every face of a video, from when it appears until it leaves."""

from collections.abc import Sequence

from lipread.face.finding import FaceFinder
from lipread.face.following import Track
from lipread.face.observation import Observation
from lipread.media.clock import Frame
from lipread.media.picture import Picture

# All in seconds.
_LONGEST_GAP = 0.5
# Between searches: while a face is missing, while there is none, and while all is well.
_WHILE_MISSING, _WHILE_EMPTY, _WHILE_TRACKING = 0.16, 0.4, 0.8


class FaceTracks:
    """Keeps `tracks` up to date. The recent part of a path is revised as more is seen."""

    def __init__(self, frame_rate: int, stride: int) -> None:
        self.tracks: list[Track] = []
        self._active: list[Track] = []
        self._rate, self._stride = frame_rate, stride
        self._finder: FaceFinder | None = None
        self._searched = 0

    def update(self, recent: Sequence[Frame]) -> None:
        """Take in the last of these consecutive frames. A newcomer is traced back through the others."""
        index, picture = recent[-1].index, recent[-1].picture
        urgent = False
        if picture and (self._finder is None or self._finder.size != (picture.width, picture.height)):
            self.end_all()
            self._finder, urgent = FaceFinder(picture.width, picture.height), True
        for track in list(self._active):
            if track.seen == index - 1:
                if picture and track.follow(index, picture) and not self._merged(track):
                    continue
                track.seen, urgent = index - 1, True
            if index - track.seen > _LONGEST_GAP * self._rate:
                self._end(track)
                urgent = True
            else:
                track.path[index] = track.path[index - 1]
        if picture:
            self._search(picture, recent, urgent)

    def end_all(self) -> None:
        for track in list(self._active):
            self._end(track)

    def forget(self, index: int) -> None:
        """Drop a frame that will not be asked about again, and the tracks that end with it."""
        for track in self.tracks:
            track.path.pop(index, None)
        self.tracks = [track for track in self.tracks if track.path]

    def _search(self, picture: Picture, recent: Sequence[Frame], urgent: bool) -> None:
        index = recent[-1].index
        known = [track.square for track in self._active if track.seen == index]
        missing = [track for track in self._active if track.seen < index]
        interval = _WHILE_MISSING if missing else _WHILE_TRACKING if known else _WHILE_EMPTY
        if self._finder is None or not (urgent or index + 1 - self._searched > interval * self._rate):
            return
        self._searched = index
        for observation in self._finder.search(picture, index / self._rate, known, urgent or bool(missing)):
            before = next((track for track in missing if track.square.same_place(observation.square)), None)
            if before is None:
                self._begin(observation, recent)
            elif before.recognises(observation):
                missing.remove(before)
                before.resume(index, observation)
            # Otherwise this may be a flash or a passing hand. If it is a cut, the old track runs out and
            # the new face is then traced back.

    def _begin(self, observation: Observation, recent: Sequence[Frame]) -> None:
        track = Track(recent[-1].index, observation, self._stride)
        backwards = Track(track.seen, observation, self._stride, track.path)
        for frame in list(recent)[-2::-1]:
            claimed = any(
                other.seen >= frame.index
                and frame.index in other.path
                and other.square.same_place(backwards.square)
                for other in self.tracks
            )
            if claimed or not frame.picture or not backwards.follow(frame.index, frame.picture):
                break
        self.tracks.append(track)
        self._active.append(track)

    def _merged(self, track: Track) -> bool:
        """Whether a track has slid onto a face that an older one follows."""
        older = self._active[: self._active.index(track)]
        return any(other.seen == track.seen and other.square.same_place(track.square) for other in older)

    def _end(self, track: Track) -> None:
        self._active.remove(track)
        for index in [index for index in track.path if index > track.seen]:
            del track.path[index]
