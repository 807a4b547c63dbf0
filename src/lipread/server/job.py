"""Reading one uploaded file on a worker thread: its events as they happen, and then its answer."""

import math
from collections.abc import Callable
from typing import IO, Any

from pydantic import BaseModel

from lipread.media.container import MediaFile, main_stream
from lipread.media.decode import Media
from lipread.pipeline.framing import MouthPosition
from lipread.pipeline.reader import Reader
from lipread.recognisers.protocol import Task
from lipread.server import responses
from lipread.server.fields import TranscriptionFields
from lipread.server.upload import Upload, reworded
from lipread.text.formats import render
from lipread.text.segments import Segment
from lipread.text.sentences import join_sentences
from lipread.text.transcript import Transcript
from lipread.zoo.releases import watching_downloads

Event = dict[str, Any]

_MOUTH_INTERVAL_S = 0.1


class Job:
    """Reads one upload. `emit` gets OpenAI's events, whose types begin with `transcript.text`, and ours."""

    def __init__(
        self,
        upload: Upload,
        reader: Reader,
        fields: TranscriptionFields,
        task: Task,
        emit: Callable[[Event], object],
    ) -> None:
        self._upload, self._reader, self._fields, self._emit = upload, reader, fields, emit
        self._task = task
        self._label = responses.SpeakerLabels(fields.speakers)
        self._verbose: list[responses.VerboseSegment] = []
        self._diarized: list[responses.DiarizedSegment] = []
        self._logprobs: list[responses.Logprob] = []
        self._mouths: list[dict[str, float]] = []
        self._mouths_sent = self._megabytes = 0
        self._mouth_seen_s: dict[int, float] = {}
        self._duration_s = 0.0

    def run(self, file: IO[bytes]) -> tuple[Transcript, Event]:
        """The transcript, and the answer for whichever JSON format is nearest to the one asked for."""
        fields, media = self._fields, Media(file)
        self._upload.checkpoint(media.duration or 0)
        with watching_downloads(self._download):
            reading = self._reader.read(
                media,
                modality=fields.modality,
                face=fields.face,
                cropped=fields.cropped,
                language=fields.language,
                # OpenAI's clients send a prompt to any model, so one that takes none is not refused.
                prompt=fields.prompt if self._reader.recogniser.spec.languages else None,
                task=self._task,
                progress=self._advance,
                watch=self._see,
            )
            spec, duration = reading.selection.spec, media.duration
            self._emit(
                {"type": "transcript.started", "model": spec.name, "duration": duration, **_codecs(file)}
            )
            for segment in reading:
                self._add(segment)
        self._advance(self._duration_s, duration)
        transcript = reading.transcript.with_speakers(*fields.speakers)
        answer: Event = {"text": transcript.text}
        if transcript.advice or not transcript.text:
            answer |= self._advice(transcript, reading.selection.lips, reading.selection.sound)
        warnings = list(transcript.warnings)
        if fields.language not in (None, "en") and not spec.languages:
            warnings.append(f"{spec.name} reads only the language that it was trained on")
        if warnings:
            answer["warnings"] = list(map(reworded, warnings))
        if "logprobs" in fields.include:
            answer["logprobs"] = self._logprobs
        shaped = _json(self._shaped(answer, transcript, spec.name))
        return transcript, shaped | {"task": self._task} if "task" in shaped else shaped

    def _shaped(self, answer: Event, transcript: Transcript, model: str) -> BaseModel:
        fields = self._fields
        timed: Event = answer | {"task": "transcribe", "duration": round(self._duration_s, 3)}
        if fields.response_format == "diarized_json":
            return responses.DiarizedTranscription(**timed, segments=self._diarized)
        if fields.response_format != "verbose_json":
            return responses.Transcription(**answer)
        if "mouths" in fields.include and not fields.stream:
            timed["mouths"] = self._mouths
        if "subtitles" in fields.include:
            timed["subtitles"] = {kind: render(transcript, kind) for kind in ("srt", "vtt", "txt")}
        timed = {"advice": None, "warnings": [], **timed}
        return responses.VerboseTranscription(
            **timed,
            model=model,
            language=transcript.language or "unknown",
            segments=self._verbose,
            words=[word for segment in self._verbose if segment.sure for word in segment.words],
        )

    def _advice(self, transcript: Transcript, lips: bool, sound: bool) -> Event:
        if transcript.advice:
            code = "unsure" if transcript.segments else "unread"
            return {"advice": reworded(transcript.advice), "advice_code": code}
        found = [*["no lips move"] * lips, *["no voice is heard"] * sound]
        return {"advice": f"no speech was found: {' and '.join(found)}", "advice_code": "no_speech"}

    def _add(self, segment: Segment) -> None:
        fields, self._duration_s = self._fields, max(self._duration_s, segment.end)
        name = (
            Transcript((), speakers=tuple(fields.speakers)).speaker(segment.face) if fields.speakers else None
        )
        self._verbose.append(verbose := responses.VerboseSegment.of(len(self._verbose), segment, name))
        self._emit({"type": "transcript.segment", "segment": _json(verbose)})
        if not segment.sure:
            return
        before = self._diarized[-1].text if self._diarized else ""
        spaced = join_sentences([before, segment.text]).removeprefix(before)
        delta: Event = {"type": "transcript.text.delta", "delta": spaced}
        diarized = responses.DiarizedSegment(
            type="transcript.text.segment",
            id=f"seg_{len(self._diarized)}",
            speaker=self._label(segment.face),
            **verbose.model_dump(include={"start", "end", "text", "face"}),
        )
        self._diarized.append(diarized)
        if "logprobs" in fields.include:
            self._logprobs += (logprobs := responses.logprobs_of(segment))
            delta["logprobs"] = list(map(_json, logprobs))
        if fields.response_format == "diarized_json":
            self._emit(delta | {"segment_id": diarized.id})
            self._emit(_json(diarized))
        else:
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


def _json(model: BaseModel) -> Event:
    return model.model_dump(exclude_unset=True)


def _codecs(file: IO[bytes]) -> dict[str, str | None]:
    """By these, a client can tell whether it needs a preview. None is for a stream that the file lacks."""
    with MediaFile(file).open() as container:
        streams = {f"{kind}_codec": main_stream(container, kind) for kind in ("video", "audio")}
        return {
            key: stream.codec_context.codec.canonical_name if stream and stream.codec_context else None
            for key, stream in streams.items()
        }
