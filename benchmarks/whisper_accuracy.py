"""The WER of all words on ordinary English, beside faster-whisper's with the same weights.

python -m benchmarks.whisper_accuracy [--model NAME] [--no-peer] [SPLIT...]
"""

import argparse
import subprocess

import lipread
from benchmarks import english
from benchmarks.captions import peer
from benchmarks.harness import ROOT, Bench
from lipread.zoo.locating import SPEECH_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", default=["test", "studio"])
    parser.add_argument("--model", default=SPEECH_MODEL)
    parser.add_argument("--no-peer", action="store_true")
    options, bench = parser.parse_args(), Bench()
    reader = lipread.load(options.model)
    print("| Clips | Reader | WER | On the clips with little off-screen speech |\n|---|---|---|---|")
    for split in options.splits:
        clips = english.clips(bench.shared, split)
        paths = [clip.path for clip in clips]
        texts = {
            "lipread, finding the language": [
                reader.transcribe(path, modality="audio").text for path in paths
            ]
        }
        if not options.no_peer:
            output = bench.cache / "faster-whisper.txt"
            subprocess.run(
                peer(bench, "english", paths, output, options.model).command(1), cwd=ROOT, check=True
            )
            texts["faster-whisper, told the language"] = output.read_text(encoding="utf-8").splitlines()
        for name, read in texts.items():
            errors = english.errors(clips, read)
            clear = [not clip.off_screen for clip in clips]
            clear_rate = errors.edits[clear].sum() / errors.lengths[clear].sum()
            print(f"| {split} | {name} | {errors.rate:.1%} | {clear_rate:.1%} |", flush=True)


if __name__ == "__main__":
    main()
