"""Reading every clip of a split, in each modality and under each condition."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from lipread.corpora.prepared import Clip, PreparedData
from lipread.errors import LipreadError
from lipread.evaluation.conditions import Condition, Voices, conditions
from lipread.evaluation.metrics import summarise
from lipread.evaluation.results import Evaluation, Result, Trial
from lipread.evaluation.samples import Sample, load_sample, modalities, require_match
from lipread.recognisers.model import ModelRecogniser, streams_of
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Modality
from lipread.text.segments import Streams

logger = logging.getLogger(__name__)

# Where a corpus has speakers who are absent from training, they make the test noise.
NOISE_SPLIT = "unseen"
_NEEDS = {"video": "a picture", "audio": "sound", "both": "both a picture and sound"}


def evaluate(
    reader: ModelRecogniser,
    data: PreparedData,
    split: str,
    *,
    modality: Modality = "auto",
    snrs: Sequence[float] = (),
    faults: Sequence[str] = (),
    noise_split: str | None = None,
    progress: Callable[[float, float | None], None] | None = None,
) -> Evaluation:
    """Score a model on a split of prepared data.

    `auto` reads each clip with every stream that it has. Under noise or faults it reads each modality.
    """
    info, clips = reader.info, data.split(split)
    require_match(info, data)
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
            for key, result in _read(reader, clip, sample, ways, wanted, voices):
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
        search=reader.search_name,
        noise_split=noise_split if len(wanted) > 1 else None,
        classes=info.tokens if info.head == "classes" else (),
        trials=_trials(found, wanted, pool=not fixed),
    )


def _fixed_modalities(info: ModelInfo, modality: Modality, compare: bool) -> tuple[Streams, ...]:
    """Empty if each clip is to be read with whatever it has."""
    if modality == "auto":
        return modalities(info) if compare else ()
    if modality not in modalities(info):
        raise LipreadError(f"{info.name} has no modality {modality!r}; it has {', '.join(modalities(info))}")
    return (modality,)


def _read(
    reader: ModelRecogniser,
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
            if way in clean and untouched.get(way):
                result = clean[way]
            else:
                given = damaged.only(way)
                segments = reader.read(given.video, given.audio, given.boundaries, speaking=True)
                result = Result.of(clip, [each.judged(reader.options.min_confidence) for each in segments])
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
