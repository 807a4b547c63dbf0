"""One person, one number: tracks are numbered, and someone who returns is known by their look."""

from itertools import count

from lipread.face.appearance import likenesses
from lipread.face.following import Track
from lipread.face.options import TrackingOptions


class People:
    """The people of one recording, each as their latest track."""

    def __init__(self, options: TrackingOptions) -> None:
        self._options = options
        self._latest: list[Track] = []
        self._numbers = count()

    def away(self, track: Track) -> list[Track]:
        """Who this could be: everyone who has not been seen at the same time."""
        return [other for other in self._latest if other.seen < track.first]

    def recognise(self, track: Track) -> Track | None:
        """Give a track the number of whoever it surely is, and return their last track."""
        views = track.gallery.views
        likeness = {other: likenesses(views, other.gallery.views).max() for other in self.away(track)}
        before = max(likeness, key=likeness.__getitem__, default=None)
        if before is None or likeness[before] <= self._options.min_likeness:
            return None
        track.number = before.number
        for view in before.gallery.views:
            track.gallery.keep(view)
        self._latest[self._latest.index(before)] = track
        return before

    def admit(self, track: Track) -> None:
        """Give a track the next number."""
        track.number = next(self._numbers)
        self._latest.append(track)
        if len(self._latest) > self._options.max_people:
            self._latest.remove(min(self._latest, key=lambda other: other.seen))

    def forget(self) -> None:
        """Drop everyone's look."""
        self._latest.clear()
