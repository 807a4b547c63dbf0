"""`grid` on GRID clips whose sound lags, is noisy or is dubbed: `python -m benchmarks.lag SHARED [SPLIT]`.

The pipeline is set beside the same model given both streams as they are, with no synchrony model.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.programmes import RATE
from lipread.arrays import Floats
from lipread.face.mouths import MouthFrame, MouthTracker
from lipread.files import read_text
from lipread.media.clock import Frame
from lipread.media.decode import Media
from lipread.media.noise import babble, mix
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import select_streams
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.protocol import Recogniser, Utterance
from lipread.text.scoring import word_errors
from lipread.text.segments import Segment
from lipread.zoo.loading import load_recogniser

CLIPS, SAMPLES = 24, 640


def track(recogniser: Recogniser, frames: Iterable[Frame]) -> list[MouthFrame]:
    return list(MouthTracker(recogniser.spec.crop, RATE).track(frames))


def transcribe(recogniser: Recogniser, frames: Iterable[MouthFrame]) -> list[Segment]:
    selection = select_streams(recogniser, "auto", None, "clip", picture=True, sound=True)
    transcriber = Transcriber(selection, PipelineOptions(), None, live=False)
    captions = [caption for frame in frames for caption in transcriber.push(frame)] + transcriber.finish()
    return [caption.segment for caption in captions if caption.segment.sure]


def with_sound(frames: Sequence[MouthFrame], sound: Floats) -> list[MouthFrame]:
    rows = np.resize(sound, (len(frames), SAMPLES))
    return [replace(frame, sound=row) for frame, row in zip(frames, rows, strict=True)]


def as_they_are(recogniser: Recogniser, frames: Sequence[MouthFrame]) -> str:
    seen = [frame for frame in frames if frame.mouths]
    crops = np.stack([next(iter(frame.mouths.values())).crop for frame in seen])
    sound, every = np.stack([frame.sound for frame in seen]), range(len(seen))
    utterance = Utterance(
        every, every, "both", lambda part: (crops[part], sound[part].ravel()), np.ones(len(seen), bool)
    )
    return " ".join(each.text for each in recogniser.recognise(utterance, {}) if each.sure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/grid")
    parser.add_argument("split", nargs="?", default="test")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    grid, recogniser = arguments.shared / "data/grid", load_recogniser("grid", threads=1)
    names = rng.permutation(read_text(grid / f"splits/{arguments.split}.txt").split()).tolist()
    found = ((name, Media(next(grid.glob(f"{name}.mp*")))) for name in names)
    chosen = [(name, media) for name, media in found if media.has_audio][:CLIPS]
    clips = [track(recogniser, media.frames(RATE, threads=1)) for _, media in chosen]
    timings = (read_text(grid / f"alignments/{name}.align").split()[2::3] for name, _ in chosen)
    texts = [" ".join(word for word in words if word not in ("sil", "sp")) for words in timings]
    sounds = [np.concatenate([each.sound for each in clip if each.sound is not None]) for clip in clips]

    def noisy(number: int, snr: float) -> Floats:
        others = sounds[:number] + sounds[number + 1 :]
        return mix(sounds[number], babble(others, len(sounds[number]), rng), snr)

    conditions = {
        **{f"{40 * lag} ms late": [np.roll(s, lag * SAMPLES) for s in sounds] for lag in (0, 5, 10, -10)},
        **{f"babble at {snr} dB": [noisy(n, snr) for n in range(len(sounds))] for snr in (0, -5)},
    }
    for name, altered in conditions.items():
        inputs = list(map(with_sound, clips, altered))
        read = [transcribe(recogniser, frames) for frames in inputs]
        wer = word_errors(texts, [" ".join(each.text for each in segments) for segments in read]).rate
        plain = word_errors(texts, [as_they_are(recogniser, frames) for frames in inputs]).rate
        astray = sum(each.face is None for segments in read for each in segments)
        print(f"{name}: WER {wer:.1%}, as they are {plain:.1%}; {astray} sentences to nobody", flush=True)

    lags = rng.integers(-10, 11, len(clips))
    parts = (with_sound(c, np.roll(s, lag * SAMPLES)) for c, s, lag in zip(clips, sounds, lags, strict=True))
    joined = [replace(frame, index=n) for n, frame in enumerate(frame for part in parts for frame in part)]
    segments = sorted(transcribe(recogniser, joined), key=lambda each: each.start)
    wer = word_errors([" ".join(texts)], [" ".join(each.text for each in segments)]).rate
    print(f"joined, each with its own lag: WER {wer:.1%}; {sum(s.face is None for s in segments)} to nobody")

    dubs = [transcribe(recogniser, with_sound(clip, sounds[n - 1])) for n, clip in enumerate(clips)]
    caught = sum(any(each.face is None for each in segments) for segments in dubs)
    print(f"dubbed with another clip's sound: {caught} of {len(dubs)} voices to nobody")


if __name__ == "__main__":
    main()
