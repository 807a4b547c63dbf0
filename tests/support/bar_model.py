"""A real audio-visual model that learns in seconds: each word is a moving bar, and a tone."""

import numpy as np
import torch
from support.posteriors import info_for
from support.prepared import write_prepared
from support.tiny_models import CONVOLUTION

from lipread.corpora.prepared import Clip
from lipread.models.architecture import Architecture
from lipread.models.export import write_model_folder
from lipread.models.speech_model import SpeechModel
from lipread.text.segments import Word
from lipread.text.tokens import Tokenizer

GRAMMAR = "one | two\nred | blue\nhats | cups\nnow | soon\n"
SLOTS = [line.split(" | ") for line in GRAMMAR.splitlines()]
TOKENIZER = Tokenizer.from_texts("words", [GRAMMAR])
HOLD, MARGIN = 5, 4
ARCHITECTURE = {
    "video": {
        "kind": "lipnet",
        "view": {"height": 16, "width": 16, "shrink": 6},
        "widths": (8, 8, 16),
        "dropout": 0,
        "batch_norm": True,
        "encoder": CONVOLUTION,
    },
    "audio": {"kind": "mel", "bands": 16, "encoder": CONVOLUTION},
    "backend": CONVOLUTION,
}


def perform(words, rng):
    """The token of each frame, the crops and the sound."""
    tokens = np.pad(np.repeat(TOKENIZER.encode(" ".join(words)), HOLD), MARGIN)
    video = rng.integers(90, 110, (len(tokens), 96, 96), np.uint8)
    for frame, token in enumerate(tokens):
        if token:
            row, column = divmod(token, 3)
            video[frame, 32 * row : 32 * row + 32, 32 * column : 32 * column + 32] = 250
    pitch = np.repeat(tokens**1.5 * 250, 640)
    audio = 0.3 * np.sin(2 * np.pi * pitch * np.arange(len(pitch)) / 16_000) + rng.normal(0, 0.01, len(pitch))
    return tokens, video, audio.astype(np.float32)


def train(folder):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    model = SpeechModel(Architecture.model_validate(ARCHITECTURE), len(TOKENIZER))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    clips = [perform(rng.choice(TOKENIZER.tokens[1:], 4), rng) for _ in range(24)]
    tokens, video, audio = (torch.from_numpy(np.stack(each)) for each in zip(*clips, strict=True))
    view = model.cut(video)
    for _ in range(60):
        chosen = rng.permutation(len(clips))[:8]
        seen, heard = model.embed_video(view[chosen], None), model.embed_audio(audio[chosen], None)
        logits = [
            model.head(model.combine(*each, None), None)
            for each in ((seen, None), (None, heard), (seen, heard))
        ]
        loss = torch.nn.functional.cross_entropy(
            torch.cat(logits).transpose(1, 2), tokens[chosen].repeat(3, 1)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    write_model_folder(model.eval(), info_for(TOKENIZER, name="bars", grammar=GRAMMAR), folder)
    return folder


def prepare(folder):
    """The last clip of `test` has no sound, and its first is labelled with one wrong word."""
    rng, examples = np.random.default_rng(1), []
    for split, count in (("val", 10), ("test", 8), ("unseen", 3)):
        for number in range(count):
            words = [str(rng.choice(slot)) for slot in SLOTS]
            tokens, video, audio = perform(words, rng)
            if (split, number) == ("test", 0):
                words[1] = "green"
            starts = (MARGIN + HOLD * np.arange(len(words))) / 25
            timed = tuple(
                Word(word, start, start + HOLD / 25) for word, start in zip(words, starts, strict=True)
            )
            clip = Clip(
                f"{split}/{number}", split, f"{split}{number % 2}", " ".join(words), len(tokens), words=timed
            )
            examples.append((clip, video, None if (split, number) == ("test", 7) else audio))
    return write_prepared(folder, examples, grammar=GRAMMAR)
