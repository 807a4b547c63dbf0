"""A real `lipread serve` on loopback, and drawn clips to send it."""

import os
import re
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import httpx

from lipread import drawing

SENTENCE = "set green with m four please"
# Lips alone show little of the letter.
FROM_LIPS = re.compile("set green with [a-z] four please")
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 120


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

    def live(self, query=""):
        return f"{self.url.replace('http', 'ws')}/v1/live?{query}"

    def upload(self, content, name="clip.mp4", headers=None, **fields):
        url = f"{self.url}/v1/audio/transcriptions"
        return httpx.post(
            url, files={"file": (name, content)}, data=fields, headers=headers, timeout=PATIENCE
        )

    def wait_for(self, **counts):
        wait_until(lambda: counts.items() <= httpx.get(f"{self.url}/health", timeout=PATIENCE).json().items())


@contextmanager
def serving(folder, *options):
    """Its temporary files go in `folder`/tmp."""
    (folder / "tmp").mkdir()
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


def frame_message(frame, seconds):
    return struct.pack("<d", seconds) + cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes()
