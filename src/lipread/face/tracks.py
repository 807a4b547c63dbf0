"""Every face of a video, from when it appears until it leaves."""

from collections.abc import Sequence

from lipread.face.appearance import Gallery, HeadView
from lipread.face.finding import FaceFinder
from lipread.face.following import Follower, Track
from lipread.face.geometry import Square
from lipread.face.observation import Observation
from lipread.face.options import TrackingOptions
from lipread.media.clock import Frame
from lipread.media.picture import Picture


class FaceTracks:
    """Keeps `tracks` up to date. The recent part of a path is revised as more is seen."""

    def __init__(self, frame_rate: int, stride: int, options: TrackingOptions) -> None:
        self.tracks: list[Track] = []
        self._followers: list[Follower] = []
        self._rate, self._stride, self._options = frame_rate, stride, options
        self._finder: FaceFinder | None = None
        self._searched = 0  # the frame of the last search

    def update(self, recent: Sequence[Frame]) -> None:
        """Take in the last of these consecutive frames. A newcomer is traced back through the others."""
        index, picture = recent[-1].index, recent[-1].picture
        urgent = False
        if picture and (self._finder is None or self._finder.size != (picture.width, picture.height)):
            self.end_all()
            self._finder, urgent = FaceFinder(picture.width, picture.height, self._options), True
        for follower in list(self._followers):
            track = follower.track
            if track.seen == index - 1:
                if picture and follower.follow(index, picture):
                    continue
                urgent = True
            follower.coast(index, picture)
            longest_s = self._options.max_turn_s if follower.has_head else self._options.max_gap_s
            if index - track.seen > longest_s * self._rate:
                self.end(track)
                urgent = True
        if picture:
            self._search(picture, recent, urgent)

    def end(self, track: Track) -> None:
        """End a track where its face was last found."""
        self._followers = [follower for follower in self._followers if follower.track is not track]
        track.path = {index: anchors for index, anchors in track.path.items() if index <= track.seen}
        track.ended = True

    def end_all(self) -> None:
        """End every track, as at the end of the video."""
        for follower in list(self._followers):
            self.end(follower.track)

    def forget(self, index: int) -> None:
        """Drop a frame that will not be asked about again, and the tracks that end with it."""
        for track in self.tracks:
            track.path.pop(index, None)
            track.bridged.discard(index)
        self.tracks = [track for track in self.tracks if track.path]

    def _search(self, picture: Picture, recent: Sequence[Frame], urgent: bool) -> None:
        index, options = recent[-1].index, self._options
        alert = bool(self._missing(index))
        if alert:
            interval_s = options.search_while_missing_s
        else:
            interval_s = options.search_while_tracking_s if self._followers else options.search_while_empty_s
        if self._finder is None or not (urgent or index + 1 - self._searched > interval_s * self._rate):
            return
        self._searched, urgent = index, urgent or alert
        for observation in self._finder.search(picture, index / self._rate, self._known(index), urgent):
            lost = (each for each in self._missing(index) if each.square.same_place(observation.square))
            if (before := next(lost, None)) is None:
                self._begin(observation, recent)
            else:
                # A stranger here may be a passing hand. If it is a cut, the old track runs out and the new
                # face is then traced back.
                before.resume(index, observation)

    def _known(self, index: int) -> list[Square]:
        return [follower.square for follower in self._followers if follower.track.seen == index]

    def _missing(self, index: int) -> list[Follower]:
        return [follower for follower in self._followers if follower.track.seen < index]

    def _begin(self, observation: Observation, recent: Sequence[Frame]) -> None:
        index = recent[-1].index
        view = HeadView.of(index, observation.picture, observation.anchors)
        gallery = Gallery(view, self._options, self._rate)
        track = Track(gallery, {index: observation.anchors}, set(), first=index, seen=index)
        forwards, backwards = (
            Follower(track, observation, self._rate, self._stride, self._options) for _ in range(2)
        )
        for frame in list(recent)[-2::-1]:
            claimed = any(
                other.seen >= frame.index
                and frame.index in other.path
                and backwards.square.holds(other.path[frame.index])
                for other in self.tracks
            )
            if claimed or not frame.picture or not backwards.follow(frame.index, frame.picture):
                break
        self.tracks.append(track)
        self._followers.append(forwards)
