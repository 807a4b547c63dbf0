"""The usual way to find a mouth: MediaPipe's Face Mesh on every frame that OpenCV reads."""

import sys
from collections.abc import Callable

PEERS = ("mediapipe==0.10.21",)


def face_mesh_loop(paths: list[str]) -> Callable[[], str]:
    import cv2
    from mediapipe.python.solutions.face_mesh import FaceMesh

    # One tracker serves every file, which spares the baseline from loading its models again.
    mesh = FaceMesh()

    def work() -> str:
        found = 0
        for path in paths:
            capture = cv2.VideoCapture(path)
            while (frame := capture.read()[1]) is not None:
                found += bool(mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).multi_face_landmarks)
            capture.release()
        return f"{found} frames with a face"

    return work


if __name__ == "__main__":
    print(face_mesh_loop(sys.argv[1:])())
