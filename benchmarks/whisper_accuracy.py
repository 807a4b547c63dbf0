"""Whisper's WER beside faster-whisper's with the same weights, and how much voice lies in no segment.

python -m benchmarks.whisper_accuracy [--model NAME] [--no-peer] [FOLDER...]
"""

import argparse
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import lipread
from benchmarks import english
from benchmarks.captions import peer
from benchmarks.harness import ROOT, Bench
from lipread.activity.frames import find_runs
from lipread.activity.voice import VoiceDetector, VoiceOptions, is_voiced
from lipread.files import read_text
from lipread.media.decode import Media
from lipread.text.segments import Segment
from lipread.zoo.locating import SPEECH_MODEL

FOLDERS = "vlogs/test", "english/test", "english/studio", "english/scenes", "meetings"
_RATE = 25


def voice_outside(path: Path, segments: Sequence[Segment]) -> list[float]:
    """The seconds of each stretch of detected voice that lies in none of the segments."""
    sound = [frame.sound for frame in Media(path).frames(_RATE, video=False)]
    pieces = [np.zeros(640, np.float32) if piece is None else piece for piece in sound]
    voice = is_voiced(VoiceDetector().probabilities(pieces), _RATE, VoiceOptions())
    for each in segments:
        voice[round(each.start * _RATE) : round(each.end * _RATE)] = False
    return [len(run) / _RATE for run in find_runs(voice)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=FOLDERS)
    parser.add_argument("--model", default=SPEECH_MODEL)
    parser.add_argument("--no-peer", action="store_true")
    options, bench = parser.parse_args(), Bench()
    reader = lipread.load(options.model, threads=1)
    for folder in options.folders:
        paths = sorted(
            each for each in (bench.shared / "data" / folder).iterdir() if each.suffix in (".mp4", ".opus")
        )
        began = time.process_time()
        read = [reader.transcribe(path, modality="audio") for path in paths]
        print(f"{folder}: {len(paths)} files in {time.process_time() - began:.0f} s of processor time")
        gaps = [
            gap for path, each in zip(paths, read, strict=True) for gap in voice_outside(path, each.segments)
        ]
        print(f"  voice in no segment: {sum(gaps):.1f} s, and at most {max(gaps, default=0):.2f} s at a time")
        if not paths[0].with_suffix(".txt").exists():
            continue
        texts = {"lipread": [each.text for each in read]}
        if not options.no_peer:
            output = bench.cache / "faster-whisper.txt"
            subprocess.run(
                peer(bench, "defaults", paths, output, options.model).command(1), cwd=ROOT, check=True
            )
            texts["faster-whisper"] = output.read_text(encoding="utf-8").splitlines()
        clips = [english.Clip(path, read_text(path.with_suffix(".txt")), False) for path in paths]
        for name, hypotheses in texts.items():
            errors = english.errors(clips, hypotheses)
            print(f"  {name}: WER {errors.rate:.1%} of {errors.lengths.sum()} words", flush=True)


if __name__ == "__main__":
    main()
