"""A file of any length, or a live stream, becomes timed text."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TypedDict, Unpack, cast

import numpy as np

from lipread.activity.voice import holds_speech
from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError, ModelError
from lipread.files import StrPath, is_text, read_text
from lipread.media import source
from lipread.media.in_memory import ArrayMedia
from lipread.media.source import MediaSource, open_source
from lipread.pipeline.frame_outputs import Embedding, embed
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import Face, Selection, check_whisper_choices, select_streams, wanted_streams
from lipread.pipeline.stream import Stream
from lipread.pipeline.text_search import TextSearch, open_emissions
from lipread.pipeline.transcriber import Transcriber
from lipread.pipeline.transcription import Progress, Transcription, Watch
from lipread.recognisers.options import check_min_confidence
from lipread.recognisers.protocol import FeatureModel, Recogniser, Task
from lipread.runtime.network import Modality
from lipread.text.languages import language_code, language_tag
from lipread.text.segments import Segment
from lipread.text.subtitles import NotSubtitles, parse_cues
from lipread.text.transcript import Transcript

logger = logging.getLogger(__name__)

# A file by its name, its bytes or its handle; or frames, with the options `frame_rate` and `sound`.
Source = source.Source | Pixels | Sequence[Pixels]


class FileOptions(TypedDict, total=False):
    """What every method that reads a file takes."""

    # The streams to read. The default, "auto", is all that both the file and the model have.
    modality: Modality
    # The one face whose words are wanted. The default is all.
    face: Face
    # The picture is only a mouth.
    cropped: bool
    # A code or a name. The default is the reader's, or else that the model finds it.
    language: str | None
    # With no language, those among which the model is to find it.
    languages: Sequence[str]
    # For Whisper: names and jargon to expect, and "translate" for English text.
    prompt: str | None
    task: Task
    # For an array of frames: how many make a second, and their mono sound at 16 kHz.
    frame_rate: float
    sound: Floats | None
    progress: Progress | None
    watch: Watch | None


class Reader:
    """Reads files and streams with one model. `lipread.load` makes it. It keeps nothing between calls.

    Threads may share it. With `threads=1`, a file is decoded, tracked and read by the calling thread alone.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        *,
        language: str | None = None,
        prompt: str | None = None,
        task: Task = "transcribe",
        min_confidence: float | None = None,
        options: PipelineOptions | None = None,
        threads: int | None = None,
    ) -> None:
        check_min_confidence(min_confidence)
        check_whisper_choices(recogniser.spec, prompt, task)
        self.recogniser, self._prompt, self._task = recogniser, prompt, task
        self._language = language and language_tag(language)
        self._min_confidence, self._threads = min_confidence, threads
        self._options = options or PipelineOptions()

    def with_recogniser(self, recogniser: Recogniser, min_confidence: float | None = None) -> "Reader":
        """A reader with this one's settings, and with its threshold unless another is given."""
        threshold = self._min_confidence if min_confidence is None else min_confidence
        return Reader(
            recogniser,
            language=self._language,
            prompt=self._prompt,
            task=self._task,
            min_confidence=threshold,
            options=self._options,
            threads=self._threads,
        )

    def with_phrases(self, book: StrPath, min_confidence: float | None = None) -> "Reader":
        """A reader that answers with the phrases of a book, in place of the model's words."""
        from lipread.phrases.recogniser import load_phrases

        return self.with_recogniser(load_phrases(book), min_confidence)

    def transcribe(self, path: Source, **options: Unpack[FileOptions]) -> Transcript:
        """All that is said in a file."""
        return self.read(path, **options).to_end()

    def segments(self, path: Source, **options: Unpack[FileOptions]) -> Generator[Segment]:
        """The segments of `transcribe`, in order of their start, as the file is read."""
        return self.read(path, **options).segments()

    def read(self, path: Source, **options: Unpack[FileOptions]) -> Transcription:
        """Open a file, to be iterated over for its segments and then asked for its `transcript`."""
        if unknown := options.keys() - FileOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        prompt, task = options.get("prompt", self._prompt), options.get("task", self._task)
        check_whisper_choices(self.recogniser.spec, prompt, task)
        media = _open(path, options)
        languages = options.get("language") or options.get("languages") or ()
        selection = self.select(media, options.get("modality", "auto"), options.get("face"), languages)
        return Transcription(
            media,
            replace(selection, prompt=prompt, task=task),
            partial(self._transcriber, live=False),
            options.get("cropped", False),
            options.get("progress"),
            options.get("watch"),
            self._threads,
        )

    def align(self, path: Source, script: StrPath, **options: Unpack[FileOptions]) -> Transcript:
        """Time a script, given as text or as a file: a segment for each line or cue, unsure if unsaid."""
        text = script if is_text(script) else read_text(script)
        with suppress(NotSubtitles):
            text = "\n".join(cue.text for cue in parse_cues(text))
        return self._search(path, options, lambda search: search.align(text))

    def find(self, path: Source, phrase: str, **options: Unpack[FileOptions]) -> Transcript:
        """A segment for each place where a phrase may be said, best first."""
        return self._search(path, options, lambda search: search.find(phrase))

    def rank(self, path: Source, wordings: Sequence[str], **options: Unpack[FileOptions]) -> Transcript:
        """One segment: the wording that fits best, with every wording's share among its `candidates`."""
        listed = [wordings] if isinstance(wordings, str) else wordings
        return self._search(path, options, lambda search: search.rank(listed))

    def embed(self, path: Source, **options: Unpack[FileOptions]) -> Embedding:
        """The model's features for every frame of every face, still or not, from the lips by default."""
        model, modality = self._choose("video", lambda: False), options.get("modality", "auto")
        spec = model.spec
        if not isinstance(model, FeatureModel) or "video" not in spec.streams:
            raise ModelError(f"{spec.name} has no features of the lips; use a model that has, such as grid")
        if modality == "audio":
            raise LipreadError("features are given for each face, so they need the picture")
        if modality == "auto":
            options["modality"] = "both" if spec.needs_both else "video"
        return embed(model, self.read(path, **options).segments)

    def stream(
        self,
        *,
        modality: Modality = "auto",
        face: Face = None,
        cropped: bool = False,
        sound: bool = False,
        watch: Watch | None = None,
    ) -> Stream:
        """Begin reading live. `sound` promises calls of `push_sound`, as do the modalities that need it."""
        sound = sound or modality in ("audio", "both")
        return self.open_stream(self.select_live(modality, face, "the stream", sound=sound), cropped, watch)

    def open_stream(self, selection: Selection, cropped: bool, watch: Watch | None = None) -> Stream:
        """Begin reading live, with streams that `select_live` has chosen."""
        return Stream(selection, partial(self._transcriber, selection, live=True), cropped, watch)

    def check(self, modality: Modality, face: Face) -> None:
        """Refuse choices that no input could satisfy."""
        wanted_streams(self._choose(modality, lambda: False).spec, modality, face)

    def select(
        self, media: MediaSource, modality: Modality, face: Face, languages: str | Sequence[str] = ()
    ) -> Selection:
        """The recogniser and the streams with which a file is read."""
        recogniser, name = self._choose(modality, partial(self._holds_speech, media)), media.name
        selection = select_streams(
            recogniser, modality, face, name, picture=media.has_video, sound=media.has_audio
        )
        if modality == "auto" and not media.has_video and "video" in recogniser.spec.streams:
            logger.info("%s: there is no picture, so the sound is read", name)
        speech_found = modality == "auto" and recogniser.spec.parts is not None
        return replace(self._as_chosen(selection, languages), speech_found=speech_found)

    def select_live(self, modality: Modality, face: Face, name: str, *, sound: bool) -> Selection:
        """The same for a live source. It cannot be heard ahead, so its sound is taken to hold speech."""
        selection = select_streams(
            self._choose(modality, lambda: sound), modality, face, name, picture=True, sound=sound
        )
        return self._as_chosen(selection)

    def _as_chosen(self, selection: Selection, languages: str | Sequence[str] = ()) -> Selection:
        given = [languages] if isinstance(languages, str) else languages
        tags = tuple(dict.fromkeys(map(language_tag, given)))
        return replace(
            selection,
            endpointing=self._options.endpointing,
            language=None if len(tags) > 1 else next(iter(tags), self._language),
            languages=tags if len(tags) > 1 else (),
            prompt=self._prompt,
            task=self._task,
        )

    def _choose(self, modality: Modality, holds_speech: Callable[[], bool]) -> Recogniser:
        parts = self.recogniser.spec.parts
        if parts is None or modality == "audio" or (modality == "auto" and holds_speech()):
            return self.recogniser
        return parts.lips

    def _holds_speech(self, media: MediaSource) -> bool:
        rate = self.recogniser.spec.frame_rate
        if not media.has_audio:
            return False
        with closing(media.frames(rate, video=False)) as frames:
            return holds_speech((frame.sound for frame in frames), rate, self._options.activity.voice)

    def _transcriber(self, selection: Selection, *, live: bool) -> Transcriber:
        return Transcriber(selection, self._options, self._min_confidence, live=live)

    def _search(
        self, path: Source, options: FileOptions, ask: Callable[[TextSearch], Transcript]
    ) -> Transcript:
        transcription = self.read(path, **options)
        tag = transcription.selection.language
        selection = replace(transcription.selection, language=tag and language_code(tag))

        def read(stand_in: Recogniser | None) -> Iterable[Segment]:
            return transcription.segments(stand_in) if stand_in else transcription.to_end().segments

        source = open_emissions(selection, read, transcription.media)
        found = ask(TextSearch(source, self._options.text_search, self._min_confidence))
        return replace(found, warnings=transcription.warnings, layout=transcription.transcript.layout)


def _open(given: Source, options: FileOptions) -> MediaSource:
    if not isinstance(given, np.ndarray | list | tuple):
        if "frame_rate" in options or "sound" in options:
            raise LipreadError("frame_rate and sound go with an array of frames; a file has its own")
        return open_source(cast(source.Source, given))
    if "frame_rate" not in options:
        raise LipreadError("an array of frames needs its frame_rate")
    return ArrayMedia(given, options["frame_rate"], options.get("sound"))
