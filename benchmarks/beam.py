"""The CTC prefix beam search, on what the bundled model sees in GRID's validation clips, lips only."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Call, Row

WIDTH = 100
PEERS = ("pyctcdecode==0.5.0", "jiwer")
# For each row: the least probability of a token, the margin below the best prefix, and how many clips.
PRUNINGS = {"pyctcdecode's": (math.exp(-5), 10.0, 45), "lipread's": (1e-4, 20.0, 5)}


def save_outputs(bench: Bench, clips: int) -> Path:
    import numpy as np

    from benchmarks.grid_entries import grid_entries
    from lipread.face.clip import read_clip
    from lipread.zoo.loading import load_model
    from lipread.zoo.locating import LIPS_MODEL, find_model

    model = load_model(folder := find_model(LIPS_MODEL))
    info, network = model.info, model.network
    path = bench.cache / f"outputs-{clips}-{(folder / 'model.safetensors').stat().st_mtime_ns}.npz"
    if not path.exists():
        chosen = grid_entries(bench, "val")[:clips]
        crops = (
            read_clip(each.footage.path, info.crop, info.frame_rate, sound=False).video for each in chosen
        )
        outputs = [network.run(video, None).log_probs for video in crops]
        np.savez(path, *outputs, texts=[each.text for each in chosen], tokens=info.tokens)
    return path


def _scored(outputs: str, clips: int, make: Callable[[list[str]], Callable[[Any], str]]) -> Callable[[], str]:
    """`make` turns the model's tokens into a function from log-probabilities to text."""
    import jiwer
    import numpy as np

    saved = np.load(outputs)
    texts, decode = saved["texts"][:clips].tolist(), make(saved["tokens"].tolist())
    arrays = [saved[f"arr_{index}"] for index in range(len(texts))]
    return lambda: f"WER {jiwer.wer(texts, [decode(array) for array in arrays]):.1%}"


def ours(outputs: str, clips: int, threshold: float, margin: float, lm: str = "") -> Callable[[], str]:
    from lipread.runtime.neural_lm import open_language_model
    from lipread.search.beam import beam_search
    from lipread.search.settings import SearchSettings
    from lipread.text.tokens import Tokenizer
    from lipread.zoo.loading import load_model

    # With a language model the baseline ranks without a bonus, and so must this.
    bonus = 0 if lm else load_model().info.search.token_bonus
    settings = SearchSettings(beam_size=WIDTH, token_threshold=threshold, margin=margin, token_bonus=bonus)
    model = open_language_model(Path(lm)) if lm else None

    def make(tokens: list[str]) -> Callable[[Any], str]:
        tokenizer = Tokenizer("words", tokens)
        return lambda log_probs: tokenizer.decode(beam_search(log_probs, settings, model)[0].tokens)

    return _scored(outputs, clips, make)


def with_pyctcdecode(outputs: str, clips: int, threshold: float, margin: float) -> Callable[[], str]:
    from pyctcdecode import build_ctcdecoder

    def make(tokens: list[str]) -> Callable[[Any], str]:
        decoder = build_ctcdecoder(["", *(f"\u2581{token.strip('<>')}" for token in tokens[1:])])
        pruning = {"beam_width": WIDTH, "beam_prune_logp": -margin, "token_min_logp": math.log(threshold)}
        return lambda log_probs: decoder.decode(log_probs, **pruning).replace("unk", "")

    return _scored(outputs, clips, make)


def one_call_each(outputs: str, clips: int, threshold: float, margin: float, lm: str) -> Callable[[], str]:
    from lipread.runtime.neural_lm import open_language_model
    from lipread.text.tokens import Tokenizer

    model = open_language_model(Path(lm))

    def make(tokens: list[str]) -> Callable[[Any], str]:
        tokenizer = Tokenizer("words", tokens)
        return lambda log_probs: tokenizer.decode(plain_search(log_probs, threshold, margin, model))

    return _scored(outputs, clips, make)


def plain_search(log_probs: Any, threshold: float, margin: float, lm: Any) -> tuple[int, ...]:
    """The model is called once for each prefix that enters the beam, and never again for it."""
    import numpy as np

    beam, predictions, lm_scores = {(): (1.0, 0.0)}, {(): lm.start()}, {(): 0.0}
    for frame in np.exp(log_probs.astype(float)).tolist():
        tokens = [token for token, probability in enumerate(frame) if token and probability > threshold]
        after: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for prefix, (in_blank, in_token) in beam.items():
            if prefix not in predictions:
                predictions[prefix] = lm.advance(predictions[prefix[:-1]].states, np.array(prefix[-1:]))
            following = predictions[prefix].log_probs[0].tolist()
            after[prefix][0] += (in_blank + in_token) * frame[0]
            after[prefix][1] += in_token * frame[prefix[-1]] if prefix else 0
            for token in tokens:
                grown = (*prefix, token)
                after[grown][1] += (in_blank if prefix[-1:] == (token,) else in_blank + in_token) * frame[
                    token
                ]
                lm_scores[grown] = lm_scores[prefix] + following[token]
        ranks = {key: math.log(sum(ends)) + 0.5 * lm_scores[key] for key, ends in after.items() if sum(ends)}
        best = sorted(ranks, key=ranks.__getitem__, reverse=True)[:WIDTH]
        beam = {prefix: after[prefix] for prefix in best if ranks[prefix] >= ranks[best[0]] - margin}
    return next(iter(beam))


def save_lstm(bench: Bench, precision: Any) -> Path:
    """TM-CTC's four layers of 1,024, over the model's tokens. Untrained, it costs the same to run."""
    import torch

    from lipread.models.export.language_folder import write_language_folder
    from lipread.models.language import LstmSettings
    from lipread.runtime.neural_lm import LanguageInfo
    from lipread.zoo.loading import load_model

    tokens, width = load_model().info.tokens, 128 if bench.quick else 1024
    folder = bench.cache / f"lstm-{width}-{len(tokens)}-{precision}"
    if not folder.exists():
        torch.manual_seed(0)
        info = LanguageInfo(name="untrained", token_kind="words", tokens=tokens)
        write_language_folder(LstmSettings(width=width).build(len(tokens)), info, folder, precision)
    return folder


def rows(bench: Bench) -> Iterator[Row]:
    outputs = save_outputs(bench, 2 if bench.quick else 45)
    for owner, (threshold, margin, clips) in PRUNINGS.items():
        given = {
            "outputs": outputs,
            "clips": 2 if bench.quick else clips,
            "threshold": threshold,
            "margin": margin,
        }
        yield Row(
            f"Beam search of {given['clips']} clips at width {WIDTH}, with {owner} default pruning",
            Call("lipread", ours, given),
            [Call("pyctcdecode", with_pyctcdecode, given, PEERS)],
            cpu=True,
        )
    given["clips"] = 2
    exported, exact = (given | {"lm": save_lstm(bench, precision)} for precision in ("auto", "float32"))
    for title, arguments in (("as `export` writes it", exported), ("in float32", exact)):
        yield Row(
            f"Beam search of 2 clips at width {WIDTH}, with an LSTM language model {title}",
            Call("lipread", ours, arguments),
            [Call("one float32 call per hypothesis", one_call_each, exact)],
            repeats=1,
        )
