"""Following one face: landmarks on a few frames a second, and a far cheaper match in between."""

from collections import deque
from dataclasses import dataclass, replace

from lipread.face.appearance import Gallery, HeadView, follow_head, is_dissolve, likenesses
from lipread.face.geometry import JITTER, Points, Square
from lipread.face.observation import Move, Observation
from lipread.face.options import TrackingOptions
from lipread.media.picture import Picture


@dataclass(eq=False)
class Track:
    """What is known of one face in consecutive frames. It holds no picture."""

    gallery: Gallery
    # Its anchors in recent frames, and which of those are estimates because the face was not found.
    path: dict[int, Points]
    bridged: set[int]
    # The first and the latest frame in which it was found.
    first: int
    seen: int
    # Whether it has changed as no photograph does.
    moves: bool = False
    ended: bool = False
    number: int | None = None


class Follower:
    """Extends a track a frame at a time, forwards or backwards."""

    def __init__(
        self, track: Track, observation: Observation, frame_rate: int, stride: int, options: TrackingOptions
    ) -> None:
        self.track, self._stride, self._options = track, stride, options
        self._view_interval = options.view_interval_s * frame_rate
        # The last frames in which landmarks were found or confirmed, and a view was taken.
        self._key = self._viewed = track.seen
        self._observation, self._move, self._match, self._at_rest = observation, Move(), 1.0, False
        # The last frame that was taken in.
        self._picture, self._anchors = observation.picture, observation.anchors
        self._pictures = deque([observation.picture], round(options.dissolve_window_s * frame_rate) + 1)
        # Whether the head has been kept in sight since the face was last found.
        self.has_head = True

    @property
    def square(self) -> Square:
        """Where the mesh should look for the face now."""
        return self._observation.square_after(self._move)

    def follow(self, index: int, picture: Picture) -> bool:
        """Extend the path to the next frame. False if the face is hidden, gone, or now another's."""
        last, options = self._observation, self._options
        self._pictures.append(picture)
        move, match = last.locate(picture, self._move)
        at_rest = (
            match > options.min_rest_match and abs(move.shift - self._move.shift) < JITTER * last.eye_distance
        )
        rigid = match > options.min_rigid_match
        smooth = rigid and match > self._match - options.max_match_drop
        unbroken = smooth or self._head_shift(picture) is not None
        if rigid := rigid and unbroken:
            self._move, self._match, self._at_rest = move, match, at_rest
            if not self._needs_landmarks(index, picture):
                self._found(index, picture, last.anchors_after(move))
                return True
        observation = Observation.at(picture, self.square)
        if observation is None:
            return False
        wants_view = (
            match < options.min_rest_match or not rigid or abs(index - self._viewed) > self._view_interval
        )
        if wants_view and not self._recognises(index, observation, unbroken):
            return False
        if rigid:
            self._spread(observation.anchors - last.anchors_after(move), self._key, index)
        self.track.moves = self.track.moves or not rigid or not self._same_lips(picture)
        self._measured(index, observation)
        self._at_rest = at_rest
        return True

    def coast(self, index: int, picture: Picture | None) -> None:
        """Extend the path to a frame in which the face was not found: with its head, or else in place."""
        if picture and picture is not self._pictures[-1]:
            self._pictures.append(picture)
        shift = self._head_shift(picture) if picture and self.has_head else None
        if picture and shift is not None and self._allows(HeadView.of(index, picture, self._anchors + shift)):
            self._picture, self._anchors = picture, self._anchors + shift
            self._move = replace(self._move, shift=self._move.shift + shift)
        else:
            self.has_head = False
        self.track.path[index] = self._anchors
        self.track.bridged.add(index)

    def resume(self, index: int, observation: Observation) -> None:
        """Join a face that is found where this one was lost to the path, if it is the same."""
        if self._recognises(index, observation, self.has_head):
            self._spread(observation.anchors - self.track.path[index], self.track.seen, index)
            self.track.bridged.discard(index)
            self._measured(index, observation)

    def _head_shift(self, picture: Picture) -> complex | None:
        """None if the picture changes abruptly there, as at a cut."""
        shift, continuity = follow_head(self._picture, picture, self._anchors)
        return shift if continuity > self._options.min_likeness else None

    def _recognises(self, index: int, observation: Observation, unbroken: bool) -> bool:
        """Whether a face carries on this track. If so, it joins the gallery."""
        view, gallery = HeadView.of(index, observation.picture, observation.anchors), self.track.gallery
        # After a jump in size, the same person needs a new track, or the crop would glide between them.
        carries_on = unbroken or (
            0.75 < observation.square.side / self.square.side < 1.33
            and (
                likenesses([view], gallery.views).max() > self._options.min_likeness or gallery.has_face(view)
            )
        )
        same = carries_on and self._allows(view)
        if same:
            gallery.add(view)
            self._viewed = index
        return same

    def _allows(self, view: HeadView) -> bool:
        """Whether a turn or a change of light, and not a dissolve, can have made this person look so."""
        gallery, options = self.track.gallery, self._options
        likeness = likenesses([view], gallery.kept).max()
        if likeness > options.min_likeness or (
            likeness > options.min_likeness_followed
            and not is_dissolve(self._pictures, self._anchors, options)
        ):
            return True
        # The last few views may be part of the way to someone else.
        gallery.drop_latest()
        self.has_head = False
        return False

    def _needs_landmarks(self, index: int, picture: Picture) -> bool:
        farthest = self._options.max_shift_eye_distances * self._observation.eye_distance
        if self._stride == 1 or abs(self._move.shift) > farthest:
            return True
        if abs(index - self._key) < self._stride:
            return False
        if self._at_rest and self._same_lips(picture):
            self._key = index
            return False
        return True

    def _same_lips(self, picture: Picture) -> bool:
        return self._observation.lips_match(picture, self._move) > self._options.min_lips_match

    def _spread(self, error: Points, start: int, stop: int) -> None:
        """Share an error that has grown from one frame to another among the frames between."""
        path = self.track.path
        for index in range(min(start, stop) + 1, max(start, stop)):
            if index in path:
                path[index] = path[index] + error * (index - start) / (stop - start)

    def _measured(self, index: int, observation: Observation) -> None:
        self._observation, self._move, self._match, self._key = observation, Move(), 1.0, index
        self._found(index, observation.picture, observation.anchors)

    def _found(self, index: int, picture: Picture, anchors: Points) -> None:
        track = self.track
        track.path[index], track.first, track.seen = anchors, min(track.first, index), max(track.seen, index)
        self._picture, self._anchors, self.has_head = picture, anchors, True
