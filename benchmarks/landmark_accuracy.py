"""The word error rate of a model's landmark reader alone: `python -m benchmarks.landmark_accuracy DATA`.

`DATA` is from `lipread prepare grid-landmarks`. The reader is given MediaPipe's landmarks, and no picture.
"""

import argparse
from collections import defaultdict

import torch

from lipread.corpora.prepared import PreparedData
from lipread.models.video.landmarks import LandmarkReader
from lipread.search.constrained import GrammarSearch
from lipread.search.grammar import Grammar
from lipread.text.scoring import score
from lipread.text.tokens import Tokenizer
from lipread.training.initialisation import load_trained


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.landmark_accuracy", description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="grid")
    parser.add_argument("--split", default="unseen", help="val, to try things out")
    options = parser.parse_args()
    data, (model, info) = PreparedData(options.data), load_trained(options.model)
    [reader] = (part for part in model.eval().modules() if isinstance(part, LandmarkReader))
    grammar, tokenizer = Grammar.parse(info.grammar), Tokenizer(info.token_kind, info.tokens)
    search = GrammarSearch(grammar, tokenizer, info.search.hold, info.search.sentence_cost)
    pairs = defaultdict(list)
    for clip in data.split(options.split):
        logits = model.head(reader.encode(torch.from_numpy(data.landmarks(clip))[None]))[0]
        read = search.search(logits.log_softmax(-1).numpy(), insist=True).text
        for group in ("all", clip.speaker):
            pairs[group].append((clip.text, read))
    print("| Speaker | Sentences | WER |\n|---|---|---|")
    for group, found in pairs.items():
        print(f"| {group} | {len(found)} | {score(*zip(*found, strict=True)).wer:.1%} |")


if __name__ == "__main__":
    main()
