"""`lipread label` on ordinary English, against what the person in view said.

python -m benchmarks.label_accuracy [--model NAME] [SPLIT...]
"""

import argparse

import lipread
from benchmarks import english
from benchmarks.harness import Bench
from lipread.corpora.labelling import sort_cues
from lipread.zoo.loading import SPEECH_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", default=["test", "studio"])
    parser.add_argument("--model", default=SPEECH_MODEL)
    options = parser.parse_args()
    reader = lipread.load(options.model)
    print("| Clips | Words kept | Of those, not in the transcript | WER with omissions |\n|---|---|---|---|")
    for split in options.splits:
        clips = english.clips(Bench().shared, split)
        texts = [" ".join(cue.text for cue in sort_cues(reader.read(clip.path)).kept) for clip in clips]
        errors, kept = english.errors(clips, texts), len(english.spoken(" ".join(texts)).split())
        wrong = (errors.substitutions + errors.insertions) / max(kept, 1)
        print(f"| {split} | {kept} | {wrong:.1%} | {errors.rate:.1%} |", flush=True)


if __name__ == "__main__":
    main()
