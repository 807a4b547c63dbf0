"""One person's videos as prepared data: some to learn from, with word times, and some held out."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.corpus import Entry
from lipread.corpora.prepare import prepare
from lipread.corpora.prepared import Clip, PreparedData, split_path
from lipread.errors import LipreadError
from lipread.files import write_text
from lipread.recognisers.model import ModelRecogniser
from lipread.search.free import FreeSearch
from lipread.search.timing import timed_words
from lipread.text.normalise import normalise
from lipread.training.loop import OnStep

log = logging.getLogger(__name__)

LEAST_SENTENCES = 8
MOST_HELD_OUT = 50


def prepare_takes(
    videos: Path, reader: ModelRecogniser, folder: Path, share: float, *, cropped: bool, on_step: OnStep
) -> PreparedData:
    """Prepare a person's takes for adapting.

    The split `val` has this share of the sentences, and none that `train` has.
    """
    corpus = read_corpus("folder", videos, cropped=cropped)
    if corpus.classes:
        raise LipreadError(f"{videos}: no transcripts; put a .txt beside each video, or run lipread label")
    readable = []
    for entry in corpus.entries:
        with corpus.skipping(entry.id):
            reader.tokenizer.encode(entry.text)
            readable.append(entry)
    reasons = [f"; left out {skip.id}: {skip.reason}" for skip in corpus.skipped]
    if (count := len({normalise(entry.text) for entry in readable})) < LEAST_SENTENCES:
        raise LipreadError(
            f"{videos}: adapting needs {LEAST_SENTENCES} different sentences, and {count} can be used"
            + "".join(reasons[:1])
        )
    held_out = _sentences_to_hold_out(readable, share)
    corpus.grammar = reader.info.grammar
    corpus.entries = [
        replace(entry, split="val" if normalise(entry.text) in held_out else "train", speaker="")
        for entry in readable
    ]
    for skip in prepare(corpus, folder, reader.info.crop, reader.info.frame_rate, progress=on_step).skipped:
        log.warning("left out %s: %s", skip.id, skip.reason)
    data = PreparedData(folder)
    if len(data.splits) < 2:
        raise LipreadError(f"{videos}: too few of the videos could be read")
    for split in data.splits:
        _write_split(folder, split, [_timed(clip, data, reader) for clip in data.split(split)])
    return PreparedData(folder)


def release_held_out(data: PreparedData) -> PreparedData:
    """The held-out takes join those to be learnt from."""
    _write_split(data.path, "train", [*data.split("train"), *data.split("val")])
    return PreparedData(data.path)


def _write_split(folder: Path, split: str, clips: list[Clip]) -> None:
    write_text(split_path(folder, split), "".join(replace(clip, split=split).to_line() for clip in clips))


def _sentences_to_hold_out(entries: list[Entry], share: float) -> set[str]:
    """Those whose words the others say most, so that as few words as possible are lost to learning."""
    sentences = sorted({normalise(entry.text) for entry in entries})
    counts = Counter(word for sentence in sentences for word in sentence.split())
    held_out: set[str] = set()
    for _ in range(min(round(share * len(sentences)), MOST_HELD_OUT)):
        chosen = min(
            (sentence for sentence in sentences if sentence not in held_out),
            key=lambda sentence: sum(counts[w] ** -2 for w in sentence.split()) / len(sentence.split()),
        )
        held_out.add(chosen)
        counts.subtract(chosen.split())
    return held_out


def _timed(clip: Clip, data: PreparedData, reader: ModelRecogniser) -> Clip:
    """Splicing and the frame loss need word times, so the model aligns the text where there are none."""
    if clip.words:
        return clip
    info = reader.info
    audio = data.audio(clip) if "audio" in info.streams else None
    log_probs = reader.network.run(data.video(clip), audio).log_probs
    tokens = reader.tokenizer.encode(clip.text)
    # A model that pads its input, or a clip that is short for its text, gives no usable times.
    if len(log_probs) != clip.frames or clip.frames < 2 * len(tokens):
        return clip
    reading = FreeSearch(reader.tokenizer, info.frame_rate).place(log_probs, tokens)
    spans = [span for sentence in reading.sentences for span in sentence]
    return replace(clip, words=tuple(timed_words(spans, info.frame_rate, clip.frames)))
