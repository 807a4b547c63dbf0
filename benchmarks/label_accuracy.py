"""`lipread label` on ordinary English, against what the person in view said.

python -m benchmarks.label_accuracy [--model NAME] [SPLIT...]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import lipread
from benchmarks import english
from benchmarks.harness import Bench
from lipread.corpora.labelling import label_video
from lipread.corpora.sidecars import Video
from lipread.loading import SPEECH_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", default=["test", "studio"])
    parser.add_argument("--model", default=SPEECH_MODEL)
    options = parser.parse_args()
    reader = lipread.load(options.model)
    print("| Clips | Words kept | Of those, not in the transcript | WER with omissions |\n|---|---|---|---|")
    for split in options.splits:
        clips = english.clips(Bench().shared, split)
        with tempfile.TemporaryDirectory() as folder:
            videos = [Video(Path(shutil.copy(clip.path, folder)), (), False) for clip in clips]
            texts = [" ".join(cue.text for cue in label_video(video, reader).kept) for video in videos]
        errors, kept = english.errors(clips, texts), len(english.spoken(" ".join(texts)).split())
        wrong = (errors.substitutions + errors.insertions) / max(kept, 1)
        print(f"| {split} | {kept} | {wrong:.1%} | {errors.rate:.1%} |", flush=True)


if __name__ == "__main__":
    main()
