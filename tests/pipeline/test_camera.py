import signal
import threading

import cv2
import pytest
from support.videos import talking

import lipread
from lipread.errors import MediaError
from lipread.pipeline.live_source import LiveSource
from lipread.pipeline.stream import Stream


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


def test_ctrl_c_in_the_middle_of_a_reading_still_gives_what_was_seen(cli, monkeypatch):
    push, times = Stream.push, []

    def interrupted(self, image, time):
        times.append(time)
        if len(times) == 58:  # just after the last word, before its caption is final
            signal.raise_signal(signal.SIGINT)
        return push(self, image, time)

    monkeypatch.setattr(Stream, "push", interrupted)
    monkeypatch.setattr("lipread.pipeline.live_source.MAX_BACKLOG_S", 60)
    outcome = cli("live", lipread.SAMPLE, "--modality", "video")
    assert (outcome.status, outcome.out, len(times)) == (0, "set green with m four please\n", 58)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
