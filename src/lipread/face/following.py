"""Following one face: landmarks on a few frames a second, and a far cheaper match in between."""

from lipread.face.geometry import JITTER, Points, Square
from lipread.face.observation import Move, Observation
from lipread.media.picture import Picture

# How well a face matches its last observation when it has only moved across the picture, and when at rest.
_UNCHANGED, _AT_REST = 0.9, 0.96
# In eye distances: a head that has moved this far has probably turned too.
_FAR_MOVE = 0.25


class Track:
    """One face's anchors in consecutive frames. It can be followed forwards or backwards."""

    def __init__(
        self, index: int, observation: Observation, stride: int, path: dict[int, Points] | None = None
    ) -> None:
        self.path = {} if path is None else path
        self.path[index] = observation.anchors
        self._stride, self._at_rest = stride, False
        # The last frame in which the face was seen, and in which its landmarks were found or confirmed.
        self.seen = self._key = index
        self._observation, self._move = observation, Move()
        # An observation that later frames matched. The very last may show a hand in the way.
        self._trusted = observation

    @property
    def square(self) -> Square:
        return self._observation.square_after(self._move)

    def follow(self, index: int, picture: Picture) -> bool:
        """Extend the path to the next frame. False if the face is hidden, gone, or now another's."""
        last = self._observation
        move, match = last.locate(picture, self._move)
        at_rest = match > _AT_REST and abs(move.shift - self._move.shift) < JITTER * last.eye_distance
        if match > _UNCHANGED:
            self._move, self._at_rest = move, at_rest
            self._trusted = last if match > _AT_REST else self._trusted
            if not self._needs_landmarks(index, picture):
                self.path[index], self.seen = last.anchors_after(move), index
                return True
        observation = Observation.at(picture, self.square)
        if observation is None:
            return False
        if match > _UNCHANGED:
            self._spread(observation.anchors - last.anchors_after(move), self._key, index)
        elif not self.recognises(observation):
            return False
        self._measured(index, observation)
        self._at_rest = at_rest
        return True

    def recognises(self, observation: Observation) -> bool:
        return any(
            observation.resembles(known, from_rest=self._at_rest)
            for known in (self._observation, self._trusted)
        )

    def resume(self, index: int, observation: Observation) -> None:
        """Join the face as it is found again to where it was last seen."""
        self._spread(observation.anchors - self.path[index], self.seen, index)
        self._measured(index, observation)

    def _needs_landmarks(self, index: int, picture: Picture) -> bool:
        if self._stride == 1 or abs(self._move.shift) > _FAR_MOVE * self._observation.eye_distance:
            return True
        if abs(index - self._key) < self._stride:
            return False
        if self._at_rest and self._observation.same_lips(picture, self._move):
            self._key = index
            return False
        return True

    def _spread(self, error: Points, start: int, stop: int) -> None:
        """Share an error that has grown from one frame to another among the frames between."""
        for index in range(min(start, stop) + 1, max(start, stop)):
            if index in self.path:
                self.path[index] = self.path[index] + error * (index - start) / (stop - start)

    def _measured(self, index: int, observation: Observation) -> None:
        self._observation, self._move = observation, Move()
        self.seen = self._key = index
        self.path[index] = observation.anchors
