"""Writing a language model to the folder that `--lm` loads."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.torch import save_file

from lipread.files import StrPath, whole_folder, write_text
from lipread.models.export.attention import check_steps, write_step
from lipread.models.export.onnx_graph import write_graph
from lipread.models.export.precision import MOST_CHANGED_WORDS, Precision, wants_int8
from lipread.models.export.quantise import quantise_graph
from lipread.models.language import Lstm
from lipread.models.layers.attention_decoder import Decoder
from lipread.runtime.neural_lm import GRAPH_FILE, INFO_FILE, WEIGHTS_FILE, LanguageInfo, open_language_model
from lipread.search.language_model import LanguageModel

logger = logging.getLogger(__name__)

CHECKED_SENTENCES, CHECKED_TOKENS = 16, 32


@torch.no_grad()
def write_language_folder(
    model: Lstm | Decoder, info: LanguageInfo, folder: StrPath, precision: Precision = "auto"
) -> None:
    """Write `model`, whole or not at all. It is left on the CPU, in evaluation mode.

    "auto" turns a large model to int8 if its predictions stay the same. "int8" does so unchecked.
    """
    model.cpu().eval()
    info = info.model_copy(update={"architecture": model.settings.model_dump(mode="json")})
    with whole_folder(Path(folder)) as scratch:
        write_text(scratch / INFO_FILE, info.model_dump_json(indent=2) + "\n")
        save_file(model.state_dict(), scratch / WEIGHTS_FILE)
        (scratch / WEIGHTS_FILE).chmod((scratch / INFO_FILE).stat().st_mode)
        if isinstance(model, Lstm):
            inputs = {"tokens": torch.tensor([0, 1]), "state": torch.zeros(2, model.state_width)}
            write_graph(model, model.step, inputs, ["log_probs", "next_state"], scratch / GRAPH_FILE)
        else:
            write_step(model, scratch / GRAPH_FILE, {})
        tokens = torch.tensor([[info.start_token, 1, 0, 1]])
        check_steps(open_language_model(scratch), tokens[0], model(tokens)[0])
        if wants_int8(model, precision):
            _convert_to_int8(scratch, checked=precision == "auto")


def _convert_to_int8(folder: Path, *, checked: bool) -> None:
    with TemporaryDirectory(dir=folder) as scratch:
        trial = Path(scratch)
        shutil.copyfile(folder / INFO_FILE, trial / INFO_FILE)
        if not quantise_graph(folder / GRAPH_FILE, trial / GRAPH_FILE):
            return
        if checked:
            changed = _changed_draws(open_language_model(folder), open_language_model(trial))
            logger.info("int8 changes %.1f%% of the language model's draws", 100 * changed)
            if changed > MOST_CHANGED_WORDS:
                return
        (trial / GRAPH_FILE).replace(folder / GRAPH_FILE)


def _changed_draws(exact: LanguageModel, rounded: LanguageModel) -> float:
    """The mean total variation between their predictions, along sentences that the first one makes up."""
    rng, distances = np.random.default_rng(0), []
    want, got = exact.start(), rounded.start()
    rows = np.zeros(CHECKED_SENTENCES, np.intp)
    for _ in range(CHECKED_TOKENS):
        tokens = (want.log_probs[rows] + rng.gumbel(size=(len(rows), want.log_probs.shape[1]))).argmax(axis=1)
        want, got = exact.advance(want.states[rows], tokens), rounded.advance(got.states[rows], tokens)
        distances.append(np.abs(np.exp(want.log_probs) - np.exp(got.log_probs)).sum(axis=1) / 2)
        rows = np.arange(CHECKED_SENTENCES)
    return float(np.mean(distances))
