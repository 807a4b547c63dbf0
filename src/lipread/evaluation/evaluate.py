"""Reading every clip of a split, in each modality and under each condition."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lipread.arrays import SAMPLE_RATE, Floats, Pixels
from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.conditions import Condition, Voices, conditions
from lipread.evaluation.metrics import summarise
from lipread.evaluation.results import Evaluation, Result, Trial
from lipread.evaluation.samples import (
    Sample,
    load_sample,
    modalities,
    require_match,
    require_modality,
    require_prepared_for,
)
from lipread.recognisers.model import ModelRecogniser, streams_of
from lipread.recognisers.protocol import Recogniser, RecogniserSpec, Utterance
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Modality
from lipread.text.script import spoken_form
from lipread.text.segments import Segment, Streams

logger = logging.getLogger(__name__)

# Where a corpus has speakers who are absent from training, they make the test noise.
NOISE_SPLIT = "unseen"
_NEEDS = {"video": "a picture", "audio": "sound", "both": "both a picture and sound"}


def evaluate(
    reader: Recogniser,
    data: PreparedData,
    split: str,
    *,
    modality: Modality = "auto",
    snrs: Sequence[float] = (),
    faults: Sequence[str] = (),
    noise_split: str | None = None,
    language: str | None = None,
    min_confidence: float | None = None,
    progress: Callable[[float, float | None], None] | None = None,
) -> Evaluation:
    """Score any recogniser on a split of prepared data.

    `auto` reads each clip with every stream that it has. Under noise or faults it reads each modality.
    `language` is for a recogniser that knows several.
    """
    info: ModelInfo | RecogniserSpec = reader.spec
    clips, search, classes = data.split(split), "its own search", tuple[str, ...]()
    if isinstance(reader, ModelRecogniser):
        require_match(info := reader.info, data)
        search, classes = reader.search_name, info.tokens if info.head == "classes" else ()
        min_confidence = reader.options.min_confidence if min_confidence is None else min_confidence
    elif "video" in info.streams:
        require_prepared_for(info, [data])

    def read(clip: Clip, sample: Sample) -> Result:
        segments = [each.judged(min_confidence) for each in _recognise(reader, sample, language)]
        if reader.spec.languages and not any(map(str.isdigit, clip.text)):
            segments = [_numbers_in_words(each) for each in segments]
        return Result.of(clip, segments, round(clip.frames / data.info.frame_rate, 2))

    wanted = conditions(snrs, faults)
    if snrs and "audio" not in info.streams:
        raise LipreadError(f"{info.name} reads no sound, so noise cannot change its scores")
    fixed = _fixed_modalities(info, modality, compare=len(wanted) > 1)
    noise_split = noise_split or (NOISE_SPLIT if NOISE_SPLIT in data.splits else split)
    voices = Voices(data, noise_split)
    found: dict[tuple[str, Streams], list[Result]] = defaultdict(list)
    skipped = 0
    for done, clip in enumerate(clips, 1):
        sample = load_sample(data, clip, info)
        ways = fixed or (streams_of(sample.video, sample.audio),)
        if all(sample.has(way) and way in modalities(info) for way in ways):
            for key, result in _read(read, clip, sample, ways, wanted, voices):
                found[key].append(result)
        else:
            skipped += 1
        if progress:
            progress(done, len(clips))
    needed = _NEEDS[(fixed or modalities(info))[-1]]
    if not found:
        raise LipreadError(f"{data.path}: no clip of {split!r} has {needed}")
    if skipped:
        logger.warning("%d of %d clips are left out, for want of %s", skipped, len(clips), needed)
    return Evaluation(
        model=info.name,
        split=split,
        search=search,
        noise_split=noise_split if len(wanted) > 1 else None,
        classes=classes,
        trials=_trials(found, wanted, pool=not fixed),
    )


def _fixed_modalities(
    info: ModelInfo | RecogniserSpec, modality: Modality, compare: bool
) -> tuple[Streams, ...]:
    """Empty if each clip is to be read with whatever it has."""
    if modality == "auto":
        return modalities(info) if compare else ()
    require_modality(info, modality)
    return (modality,)


def _recognise(reader: Recogniser, sample: Sample, language: str | None) -> list[Segment]:
    """A whole clip, as one utterance in which someone surely speaks."""
    video, audio, rate = sample.video, sample.audio, reader.spec.frame_rate
    if isinstance(reader, ModelRecogniser):
        return reader.read(video, audio, sample.boundaries, speaking=True)

    def inputs(part: range) -> tuple[Pixels | None, Floats | None]:
        samples = slice(part.start * SAMPLE_RATE // rate, part.stop * SAMPLE_RATE // rate)
        return None if video is None else video[part.start : part.stop], None if audio is None else audio[
            samples
        ]

    frames = range(sample.frames(rate))
    active, streams = np.ones(len(frames), bool), streams_of(video, audio)
    return reader.recognise(
        Utterance(frames, frames, streams, inputs, active, speaking=True, language=language), {}
    )


def _numbers_in_words(segment: Segment) -> Segment:
    """Whisper writes "F2" where a corpus has "f two", which is no error of hearing."""
    language = segment.language or "en"
    words = [replace(w, word=part) for w in segment.words for part in spoken_form(w.word, language).split()]
    return replace(segment, text=spoken_form(segment.text, language), words=tuple(words))


def _read(
    read: Callable[[Clip, Sample], Result],
    clip: Clip,
    sample: Sample,
    ways: Sequence[Streams],
    wanted: Sequence[Condition],
    voices: Voices,
) -> Iterator[tuple[tuple[str, Streams], Result]]:
    clean: dict[Streams, Result] = {}
    for condition in wanted:
        damaged = condition.apply(sample, clip, voices)
        untouched = {"video": damaged.video is sample.video, "audio": damaged.audio is sample.audio}
        for way in ways:
            result = clean[way] if way in clean and untouched.get(way) else read(clip, damaged.only(way))
            clean.setdefault(way, result)
            yield (condition.name, way), result


def _trials(
    found: dict[tuple[str, Streams], list[Result]], wanted: Sequence[Condition], pool: bool
) -> tuple[Trial, ...]:
    snrs = {condition.name: condition.snr for condition in wanted}
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for (name, way), results in found.items():
        groups[name, "auto" if pool and len(found) > 1 else way] += results
    return tuple(
        Trial(condition=name, modality=way, snr=snrs[name], scores=summarise(results), results=tuple(results))
        for (name, way), results in groups.items()
    )
