"""MediaPipe's face detectors and Face Mesh, run by LiteRT."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from lipread.arrays import Floats, Pixels
from lipread.face.geometry import Points, Square
from lipread.media.picture import Picture

_WEIGHTS = Path(__file__).with_name("weights")
_MESH_SIZE = 192
# The mesh expects this much room round a face.
_MARGIN = 1.5
_HUSH_LOCK = threading.Lock()


@contextmanager
def _hushed() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting to stop that."""
    with _HUSH_LOCK, ExitStack() as stack:
        # A windowed program may have no standard error.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            original = os.dup(2)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, 2)
            os.dup2(nowhere.fileno(), 2)
        yield


class _Network:
    """Threads may share one. Each that runs it at the same time gets an interpreter of its own."""

    def __init__(self, name: str, low: float) -> None:
        self._name, self._low = name, low
        self._idle = [self._open()]
        self._input = self._idle[0].get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._idle[0].get_output_details()]

    def __call__(self, image: Pixels) -> list[Floats]:
        # A dim picture is brightened, or the networks would miss its faces.
        white = min(max(2 * int(image.max()), 32), 255)
        scale, low = (1 - self._low) / white, self._low
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._open()
        cv2.addWeighted(image, scale, image, 0, low, interpreter.tensor(self._input)()[0], cv2.CV_32F)
        interpreter.invoke()
        outputs = [interpreter.get_tensor(index) for index in self._outputs]
        self._idle.append(interpreter)
        return outputs

    def _open(self) -> Interpreter:
        interpreter = Interpreter(str(_WEIGHTS / f"{self._name}.tflite"), num_threads=1)
        with _hushed():
            interpreter.allocate_tensors()
        return interpreter


_network = cache(_Network)


@dataclass(frozen=True)
class Detector:
    """A BlazeFace network, which proposes faces in a square of `size` pixels."""

    name: str
    size: int
    # Each grid of anchors: its cells along one side, and the anchors in a cell.
    grids: tuple[tuple[int, int], ...]

    def find(self, picture: Picture, view: Square, min_score: float) -> dict[Square, float]:
        """Where the mesh should look for each face in a view, with its score, the highest first."""
        image = picture.sample(view.region(self.size), self.size, self.size, "rgb")
        rows, logits = _network(self.name, -1.0)(image)
        logits = logits.ravel()
        likely = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
        likely = likely[np.argsort(-logits[likely])]
        # The box's centre, its size, then the two eyes.
        rows = rows[0, likely, :8].astype(np.float64).view(np.complex128)
        centres = view.place((rows[:, 0] + _anchors(self.grids)[likely] * self.size) / self.size)
        sides = np.maximum(rows[:, 1].real, rows[:, 1].imag) * _MARGIN * view.side / self.size
        angles = np.angle(rows[:, 3] - rows[:, 2]) + view.angle
        squares = map(Square, centres.tolist(), sides.tolist(), angles.tolist())
        faces: dict[Square, float] = {}
        for square, logit in zip(squares, logits[likely].tolist(), strict=True):
            if not any(square.same_place(face) for face in faces):
                faces[square] = 1 / (1 + math.exp(-logit))
        return faces


NEAR = Detector("face_detection_short_range", 128, ((16, 2), (8, 6)))
FAR = Detector("face_detection_full_range_sparse", 192, ((48, 1),))


def find_landmarks(picture: Picture, square: Square, sureness: float = 0.0) -> Points | None:
    """The 468 landmarks of the face in a square, or None if its logit for a face is below `sureness`."""
    image = picture.sample(square.region(_MESH_SIZE), _MESH_SIZE, _MESH_SIZE, "rgb")
    points, presence = _network("face_landmark", 0.0)(image)
    if presence.item() < sureness:
        return None
    x, y, _ = points.reshape(-1, 3).T.astype(np.float64) / _MESH_SIZE
    return square.place(x + 1j * y)


def square_round(landmarks: Points) -> Square:
    """Where the mesh should look next: round the face, turned so that the eyes are level."""
    eyes = complex(landmarks[263] - landmarks[33])
    turn = eyes / abs(eyes)
    level = landmarks / turn
    low, high = complex(level.real.min(), level.imag.min()), complex(level.real.max(), level.imag.max())
    size = high - low
    return Square(
        (low + high) / 2 * turn, _MARGIN * max(size.real, size.imag), math.atan2(turn.imag, turn.real)
    )


@cache
def _anchors(grids: tuple[tuple[int, int], ...]) -> Points:
    centres = [((np.arange(cells) + 0.5) / cells, repeats) for cells, repeats in grids]
    return np.concatenate([np.repeat(line + 1j * line[:, None], repeats) for line, repeats in centres])
