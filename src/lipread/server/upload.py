"""Reading one uploaded file, on a worker thread."""

import logging
import shutil
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from starlette.requests import ClientDisconnect

from lipread.errors import LipreadError
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.runtime.network import Modality
from lipread.server.refusals import Refusal
from lipread.text.transcript import Transcript

_MOUTH_INTERVAL = 0.1


@dataclass
class Upload:
    file: BinaryIO
    # The client's name for it, which is used in messages and never as a path.
    name: str
    max_minutes: float
    abandoned: bool = False
    # These are filled in as it is read.
    seconds: float = 0.0
    mouths: list[MouthPosition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _last_seen: dict[int, float] = field(default_factory=dict)

    def read(self, reader: Reader, modality: Modality, face: int | None, cropped: bool) -> Transcript:
        with tempfile.TemporaryDirectory(prefix="lipread-") as folder:
            path, listener = Path(folder, "upload"), _Listener()
            with path.open("wb") as copy:
                shutil.copyfileobj(self.file, copy)
            logging.getLogger("lipread").addHandler(listener)
            try:
                return reader.transcribe(
                    path,
                    modality=modality,
                    face=face,
                    cropped=cropped,
                    progress=self._advance,
                    watch=self._see,
                )
            except LipreadError as error:
                raise Refusal(400, self._reworded(str(error), path), "unreadable_file", "file") from error
            finally:
                logging.getLogger("lipread").removeHandler(listener)
                self.warnings = [self._reworded(line, path) for line in listener.lines]

    def _advance(self, done: float, total: float | None) -> None:
        if self.abandoned:
            raise ClientDisconnect
        self.seconds = max(self.seconds, done, total or 0)
        if self.seconds > self.max_minutes * 60:
            message = f"{self.name}: longer than the limit of {self.max_minutes:g} minutes"
            raise Refusal(413, message, "too_long", "file")

    def _see(self, mouth: MouthPosition) -> None:
        self.seconds = max(self.seconds, mouth.time)
        if mouth.time - self._last_seen.get(mouth.face, -1) >= _MOUTH_INTERVAL:
            self._last_seen[mouth.face] = mouth.time
            self.mouths.append(mouth)

    def _reworded(self, message: str, path: Path) -> str:
        return message.replace("--cropped", "cropped=true").replace(str(path), self.name)


class _Listener(logging.Handler):
    """Collects the warnings of the thread that made it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.lines.append(record.getMessage())
