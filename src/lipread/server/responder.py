"""Reading one uploaded file on a worker thread: its events as they happen, and then its answer."""

import math
from collections.abc import Callable
from typing import IO, Any

from lipread.errors import DownloadError, ModelError
from lipread.media.container import MediaFile, main_stream
from lipread.media.decode import Media
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.pipeline.selection import Selection
from lipread.pipeline.transcription import Transcription
from lipread.recognisers.protocol import Task
from lipread.server import responses
from lipread.server.fields import TranscriptionFields
from lipread.server.refusals import Refusal
from lipread.server.upload import Upload, blaming, reworded
from lipread.text.formats import as_json, render, segment_json
from lipread.text.languages import NAMES, language_code
from lipread.text.segments import Segment
from lipread.text.sentences import join_sentences
from lipread.text.transcript import Transcript
from lipread.zoo.releases import watching_downloads

Event = dict[str, Any]

_MOUTH_INTERVAL_S = 0.1


class Responder:
    """Answers one transcription request.

    `emit` gets OpenAI's events, whose types begin with `transcript.text`, and ours. Words are sent as they
    are read. Their speakers are settled only by the whole file, so the answer is made at its end.
    """

    def __init__(
        self,
        upload: Upload,
        reader: Reader,
        fields: TranscriptionFields,
        task: Task,
        emit: Callable[[Event], object],
    ) -> None:
        with blaming("modality"):
            reader.check(fields.modality, fields.face)
        self._upload, self._reader, self._fields, self._task, self._emit = upload, reader, fields, task, emit
        self._segments_sent = self._mouths_sent = self._megabytes = 0
        self._last_text = ""
        self._mouths: list[dict[str, float]] = []
        self._mouth_seen_s: dict[int, float] = {}
        self._duration_s = 0.0

    def run(self, file: IO[bytes]) -> tuple[Transcript, Event]:
        """The transcript, and the answer for whichever JSON format is nearest to the one asked for."""
        try:
            with watching_downloads(self._download):
                transcription = self._read(file)
        except DownloadError:
            raise
        except ModelError as error:
            about_language = any(NAMES[language_code(tag)] in str(error) for tag in self._fields.tags)
            field = ("languages" if self._fields.languages else "language") if about_language else "model"
            raise Refusal(400, reworded(str(error)), "unsupported_value", field) from error
        transcript = transcription.transcript.with_speakers(*self._fields.speakers)
        return transcript, self._answer(transcript, transcription.selection)

    def _read(self, file: IO[bytes]) -> Transcription:
        fields, media = self._fields, Media(file)
        self._upload.checkpoint(media.duration or 0)
        transcription = self._reader.read(
            media,
            modality=fields.modality,
            face=fields.face,
            cropped=fields.cropped,
            languages=fields.tags,
            # OpenAI's clients send a prompt to any model, so one that takes none is not refused.
            prompt=fields.expected_words if self._reader.recogniser.spec.languages else None,
            task=self._task,
            progress=self._advance,
            watch=self._see,
        )
        started = {"model": transcription.selection.spec.name, "duration": media.duration, **_codecs(file)}
        self._emit({"type": "transcript.started", **started})
        for segment in transcription:
            self._send(segment)
        self._advance(self._duration_s, media.duration)
        return transcription

    def _answer(self, transcript: Transcript, selection: Selection) -> Event:
        fields, spec, seconds = self._fields, selection.spec, round(self._duration_s, 3)
        sure = [segment for segment in transcript.segments if segment.sure]
        answer: Event = {"text": transcript.text, "usage": {"type": "duration", "seconds": seconds}}
        if spec.languages:
            heard = dict.fromkeys(segment.language for segment in sure if segment.language)
            answer["languages"] = [{"code": code} for code in heard]
        if transcript.advice or not transcript.text:
            answer |= _advice(transcript, selection)
        warnings = list(map(reworded, transcript.warnings))
        if fields.tags and "en" not in fields.tags and not spec.languages:
            warnings.append(f"{spec.name} reads only the language that it was trained on")
        if warnings:
            answer["warnings"] = warnings
        if "logprobs" in fields.include:
            answer["logprobs"] = [each for segment in sure for each in responses.logprobs_of(segment)]
        timed = answer | {"task": self._task, "duration": seconds}
        if fields.response_format == "verbose_json":
            return self._verbose(transcript, timed | {"model": spec.name})
        if fields.response_format == "diarized_json":
            answer = timed | {"segments": responses.diarized_segments(transcript)}
            for segment in answer["segments"]:
                self._emit(segment)
        return answer

    def _verbose(self, transcript: Transcript, answer: Event) -> Event:
        fields = self._fields
        if "mouths" in fields.include and not fields.stream:
            answer["mouths"] = self._mouths
        if "subtitles" in fields.include:
            answer["subtitles"] = {kind: render(transcript, kind) for kind in ("srt", "vtt", "txt")}
        segments = [responses.verbose_segment(*each) for each in enumerate(as_json(transcript)["segments"])]
        return {
            "advice": None,
            "warnings": [],
            **answer,
            "language": transcript.language or "unknown",
            "face_count": transcript.face_count,
            "frame_rate": transcript.layout.frame_rate,
            "segments": segments,
            "words": [word for segment in segments if segment["sure"] for word in segment["words"]],
        }

    def _send(self, segment: Segment) -> None:
        self._duration_s = max(self._duration_s, segment.end)
        verbose = responses.verbose_segment(self._segments_sent, segment_json(segment))
        self._segments_sent += 1
        self._emit({"type": "transcript.segment", "segment": verbose})
        if not segment.sure:
            return
        spaced = join_sentences([self._last_text, segment.text]).removeprefix(self._last_text)
        self._last_text = segment.text
        delta: Event = {"type": "transcript.text.delta", "delta": spaced}
        if "logprobs" in self._fields.include:
            delta["logprobs"] = responses.logprobs_of(segment)
        self._emit(delta)

    def _advance(self, done_s: float, total_s: float | None) -> None:
        self._duration_s = max(self._duration_s, done_s, total_s or 0)
        self._upload.checkpoint(self._duration_s)
        mouths, self._mouths_sent = self._mouths[self._mouths_sent :], len(self._mouths)
        self._emit({"type": "transcript.progress", "seconds": done_s, "duration": total_s, "mouths": mouths})

    def _download(self, name: str, done: int, size: int) -> None:
        self._upload.checkpoint()
        if (megabytes := math.ceil(done / 1e6)) != self._megabytes or done == size:
            self._megabytes = megabytes
            self._emit({"type": "transcript.download", "name": name, "bytes": done, "total": size})

    def _see(self, mouth: MouthPosition) -> None:
        self._duration_s = max(self._duration_s, mouth.time)
        due = mouth.time - self._mouth_seen_s.get(mouth.face, -1) >= _MOUTH_INTERVAL_S
        if due and "mouths" in self._fields.include:
            self._mouth_seen_s[mouth.face] = mouth.time
            self._mouths.append(responses.mouth_json(mouth))


def _advice(transcript: Transcript, selection: Selection) -> Event:
    if transcript.advice:
        code = "unsure" if transcript.segments else "unread"
        return {"advice": reworded(transcript.advice), "advice_code": code}
    found = [*["no lips move"] * selection.lips, *["no voice is heard"] * selection.sound]
    return {"advice": f"no speech was found: {' and '.join(found)}", "advice_code": "no_speech"}


def _codecs(file: IO[bytes]) -> dict[str, str | None]:
    """By these, a client can tell whether it needs a preview. None is for a stream that the file lacks."""
    with MediaFile(file).open() as container:
        streams = {f"{kind}_codec": main_stream(container, kind) for kind in ("video", "audio")}
        return {
            key: stream.codec_context.codec.canonical_name if stream and stream.codec_context else None
            for key, stream in streams.items()
        }
