"""Network outputs made to order, and the slow, obvious sums to check searches against."""

from collections import defaultdict
from itertools import groupby, product

import numpy as np

from lipread.runtime.folder import ModelInfo
from lipread.text.tokens import Tokenizer

COMMANDS = "open | close\n[the]\nred | green | light blue\ndoor | window\n"


def tokenizer_for(kind, text=COMMANDS):
    return Tokenizer.from_texts(kind, text.splitlines() * 3, size=30)


def info_for(tokenizer, **fields):
    described = {"name": "toy", "architecture": {}, "streams": ("video",), "head": "ctc"} | fields
    return ModelInfo(token_kind=tokenizer.kind, tokens=tokenizer.tokens, **described)


def spell(tokenizer, text, hold=1, gap=1, margin=5):
    """The token of each frame: every token for `hold` frames, and then `gap` blanks."""
    spoken = [each for token in tokenizer.encode(text) for each in [token] * hold + [0] * gap]
    return [0] * margin + spoken + [0] * margin


def outputs_for(path, tokens, sureness=0.97):
    probabilities = np.full((len(path), tokens), (1 - sureness) / (tokens - 1))
    probabilities[np.arange(len(path)), path] = sureness
    return np.log(probabilities).astype(np.float32)


def say(tokenizer, text, **timing):
    return outputs_for(spell(tokenizer, text, **timing), len(tokenizer))


def random_outputs(seed, frames, tokens):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(tokens), frames)).astype(np.float32)


def every_reading(log_probs):
    """For each sequence of tokens, the log-probabilities of all the paths that spell it."""
    frames, tokens = log_probs.shape
    readings = defaultdict(list)
    for path in product(range(tokens), repeat=frames):
        spelt = tuple(token for token, _ in groupby(path) if token)
        readings[spelt].append(float(log_probs[range(frames), path].sum()))
    return readings
