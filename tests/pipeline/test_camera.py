import threading

import cv2
import pytest
from support.videos import talking

import lipread
from lipread.errors import MediaError
from lipread.pipeline.live_source import LiveSource


class MacCamera:
    """As OpenCV's on macOS before permission is given: it opens only on the main thread."""

    released = threading.Event()

    def __init__(self, number):
        self.opened = threading.current_thread() is threading.main_thread()
        self.images = iter(talking()[:3])

    def isOpened(self):
        return self.opened

    def read(self):
        image = next(self.images, None)
        return image is not None, image

    def release(self):
        self.released.set()


def test_a_camera_is_opened_on_the_main_thread_read_and_released(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", MacCamera)
    moments = []
    with pytest.raises(MediaError, match="camera 0: it stopped giving pictures"):
        for moment in LiveSource(lipread.load("grid"), 0, "auto", None, False):
            moments.append(moment)
    assert len(moments) == 3
    assert MacCamera.released.is_set()
