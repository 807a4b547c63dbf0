"""A real `lipread serve` on loopback, and drawn clips to send it."""

import base64
import os
import re
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import httpx
import numpy as np
from websockets.sync.client import connect

from lipread import drawing

SENTENCE = "set green with m four please"
# Lips alone show little of the letter.
FROM_LIPS = re.compile("set green with [a-z] four please")
# In a small camera's few frames, the two rounded digits look alike too.
FROM_CAMERA = re.compile("set green with [a-z] (two|four) please")
MARKUP = "<img src=x onerror=alert(1)>"
BOOK = {"Thank you": "thank you very much", "水をください": "mizu o kudasai", MARKUP: SENTENCE}
# Seconds. Only a failing test waits this long.
PATIENCE = float(os.environ.get("LIPREAD_TEST_PATIENCE", 180))
CAMERA_RATE = 15

# Each request has a connection of its own.
http = httpx.Client(timeout=PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))
open_live = partial(connect, open_timeout=PATIENCE, ping_interval=None, max_queue=None)


@dataclass
class Server:
    url: str
    pid: int
    folder: Path

    @property
    def book(self):
        return self.folder / "my.phrases"

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")

    @property
    def uploads(self):
        return list((self.folder / "tmp").glob("lipread-*"))

    def live(self, query=""):
        return f"{self.url.replace('http', 'ws')}/v1/live?{query}"

    def upload(self, content, name="clip.mp4", headers=None, **fields):
        url = f"{self.url}/v1/audio/transcriptions"
        return http.post(url, files={"file": (name, content)}, data=fields, headers=headers)

    def wait_for(self, **counts):
        wait_until(lambda: counts.items() <= http.get(f"{self.url}/health").json().items())


@contextmanager
def serving(folder, *options):
    """Its temporary files go in `folder`/tmp. It serves the bundled model, unless `options` name another."""
    (folder / "tmp").mkdir(exist_ok=True)
    environment = {key: value for key, value in os.environ.items() if key != "LIPREAD_TOKEN"}
    command = [
        sys.executable,
        "-m",
        "lipread",
        "serve",
        "--port",
        0,
        "--phrases",
        folder / "my.phrases",
        *(() if "-m" in options else ("-m", "grid")),
        *options,
    ]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            map(str, command), stderr=log, env=environment | {"TMPDIR": str(folder / "tmp")}
        )
    server = Server("", process.pid, folder)
    try:
        wait_until(lambda: " at http" in server.log or process.poll() is not None)
        assert process.poll() is None, server.log
        server.url = re.search(r"at (http\S+)", server.log)[1]
        yield server
    finally:
        process.terminate()
        process.wait(PATIENCE)
    assert "Traceback" not in server.log


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@cache
def clip(sentence=SENTENCE):
    return drawing.render(sentence)


def mouthing(sentence=SENTENCE):
    """A small camera's frames of the drawn face, from just before its first word to just after its last."""
    drawn = clip(sentence)
    return _camera_frames(
        drawn, np.arange(drawn.words[0].start - 0.1, drawn.words[-1].end + 0.1, 1 / CAMERA_RATE)
    )


def resting(seconds):
    return _camera_frames(clip(), [0]) * round(seconds * CAMERA_RATE)


def twitch():
    """The mouth opens for an eighth of a second."""
    word = clip().words[4]
    return _camera_frames(clip(), [(word.start + word.end) / 2] * 2)


def _camera_frames(drawn, times):
    return [
        cv2.resize(drawn.frames[round(time * 25)], (320, 240), interpolation=cv2.INTER_AREA) for time in times
    ]


def film(page, *parts, hangs=False):
    """Show these frames to the page's scripted camera, and wait until the server has answered them all."""
    jpegs = [base64.b64encode(_jpeg(frame)).decode() for part in parts for frame in part]
    page.evaluate("(given) => film(...given)", [jpegs, CAMERA_RATE, hangs, PATIENCE])


def _jpeg(frame):
    return cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes()


def frame_message(frame, seconds):
    return struct.pack("<d", seconds) + _jpeg(frame)
