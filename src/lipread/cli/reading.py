"""The options that the commands which read files have in common."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import typer

from lipread.cli import options
from lipread.errors import LipreadError
from lipread.zoo.loading import load
from lipread.zoo.locating import DEFAULT_MODEL, bundled_models

if TYPE_CHECKING:
    from lipread.pipeline.reader import FileOptions, Reader
    from lipread.pipeline.transcription import Progress

Cropped = Annotated[bool, typer.Option("--cropped", help="The picture is only a mouth: look for no face.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all, up to 8.")]
File = Annotated[Path, typer.Argument(help="A video, or sound.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Videos, sound, or folders of videos.")]


@dataclass(frozen=True)
class Request:
    """What to read, and with which model. It can be sent to another process."""

    model: Annotated[str, typer.Option("--model", "-m", metavar="NAME|DIR", help="See `lipread models`.")] = (
        DEFAULT_MODEL
    )
    modality: Annotated[
        Literal["auto", "video", "audio", "both"],
        typer.Option(help="What to read. auto: every stream that the input and the model both have."),
    ] = "auto"
    face: Annotated[
        str, typer.Option(metavar="N|all", help="Faces count from 0, as they appear and row by row.")
    ] = "all"
    cropped: Cropped = False
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as en, fr or zh-TW. Default: the model finds it.")
    ] = None
    min_confidence: options.MinConfidence = None
    device: options.Device = "cpu"
    threads: Threads = None

    @property
    def chosen_face(self) -> int | None:
        """The number of the one face that is wanted, or None for all."""
        if self.face.lower() == "all":
            return None
        if not (self.face.isdecimal() and len(self.face) < 10):
            raise LipreadError(f"--face takes a number from 0, or all, not {self.face!r}")
        return int(self.face)

    def load(self) -> "Reader":
        """Open the model, and refuse choices that it cannot satisfy."""
        face, reader = self.chosen_face, self._reader()
        reader.check(self.modality, face)
        return reader

    def file_options(self, progress: "Progress | None") -> "FileOptions":
        """The keywords with which the reader is given each file."""
        return {
            "modality": self.modality,
            "face": self.chosen_face,
            "cropped": self.cropped,
            "progress": progress,
        }

    def anywhere(self) -> Self:
        """With its paths made absolute, for a worker that runs in another folder."""
        paths: dict[str, Any] = {
            name: type(value)(os.path.abspath(value))  # noqa: PTH100
            for name, value in vars(self).items()
            if name in ("model", "lm", "grammar", "phrases")
            and value not in (None, DEFAULT_MODEL, *bundled_models())
            and Path(value).exists()
        }
        return replace(self, **paths)

    def _reader(self, **search: Any) -> "Reader":
        return load(
            self.model,
            language=self.language,
            device=self.device,
            threads=self.threads,
            min_confidence=self.min_confidence,
            **search,
        )


@dataclass(frozen=True)
class TranscriptionRequest(options.Decoding, Request):
    """A request for text, which also says how the words are to be chosen."""

    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Names and jargon for Whisper to expect.")
    ] = None
    task: Annotated[
        Literal["transcribe", "translate"], typer.Option(help="translate: have Whisper write English.")
    ] = "transcribe"
    phrases: Annotated[
        Path | None, typer.Option(metavar="BOOK", help="Answer with the phrases of this book.")
    ] = None

    def _reader(self, **search: Any) -> "Reader":
        if self.phrases is None:
            return super()._reader(prompt=self.prompt, task=self.task, **self.keywords())
        from lipread.phrases.recogniser import load_phrases
        from lipread.pipeline.reader import Reader

        if self.keywords() != options.Decoding().keywords():
            raise LipreadError("--phrases takes no grammar, language model or beam size")
        return Reader(
            load_phrases(self.phrases),
            prompt=self.prompt,
            task=self.task,
            min_confidence=self.min_confidence,
            threads=self.threads,
        )
