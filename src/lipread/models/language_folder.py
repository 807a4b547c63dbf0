"""Writing a language model to the folder that `--lm` loads."""

from pathlib import Path

import torch
from safetensors.torch import save_file

from lipread.files import whole_folder, write_text
from lipread.models.attention_decoder import Decoder
from lipread.models.attention_export import check_steps, write_step
from lipread.models.language import Lstm
from lipread.models.onnx_graph import write_graph
from lipread.models.quantise import quantise_graph
from lipread.runtime.neural_lm import GRAPH_FILE, INFO_FILE, WEIGHTS_FILE, LanguageInfo, open_language_model


@torch.no_grad()
def write_language_folder(
    model: Lstm | Decoder, info: LanguageInfo, folder: Path, *, int8: bool = False
) -> None:
    """Write `model`, whole or not at all. It is left on the CPU, in evaluation mode."""
    model.cpu().eval()
    info = info.model_copy(update={"architecture": model.settings.model_dump(mode="json")})
    with whole_folder(folder) as scratch:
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
        if int8:
            quantise_graph(scratch / GRAPH_FILE, scratch / GRAPH_FILE)
