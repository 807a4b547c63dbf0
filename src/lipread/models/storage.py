"""A model folder's PyTorch weights."""

from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from lipread.errors import ModelError, describe_invalid
from lipread.files import StrPath
from lipread.models.architecture import Architecture
from lipread.models.custom import custom_parts
from lipread.models.speech_model import SpeechModel
from lipread.runtime.folder import INFO_FILE, WEIGHTS_FILE, ModelInfo, read_info


def save_weights(model: SpeechModel, folder: Path, *, half: bool = False) -> None:
    """Write a model's weights into its folder."""
    path = folder / WEIGHTS_FILE
    halves = {name: weight.detach().half() for name, weight in model.named_parameters() if half}
    # Tied weights are copied, as the format cannot share them.
    save_file(
        {name: tensor.contiguous().clone() for name, tensor in (model.state_dict() | halves).items()}, path
    )
    # The library makes the file private to its owner, unlike the rest of the folder.
    path.chmod(folder.stat().st_mode & 0o666)


def stored_architecture(info: ModelInfo, source: Path) -> Architecture:
    """A stored model's design.

    One that can be built without importing anything: a stored model never chooses code to run.
    """
    try:
        architecture = Architecture.model_validate(info.architecture)
    except ValidationError as error:
        raise ModelError(f"{source}: architecture: {describe_invalid(error)}") from error
    if getattr(architecture.video, "weights", None) or getattr(architecture.video, "config", True) is None:
        raise ModelError(f"{source}: names weights outside the folder; export the model again")
    for part in custom_parts(architecture):
        if not part.known:
            raise ModelError(
                f"{source}: needs the class {part.kind}, and a stored model imports nothing; "
                "to train it, use a recipe that names the class, and to read, its export on the CPU"
            )
    return architecture


def load_module(folder: StrPath) -> tuple[SpeechModel, ModelInfo]:
    """The folder's network, on the CPU and in evaluation mode."""
    info = read_info(folder := Path(folder))
    architecture = stored_architecture(info, folder / INFO_FILE)
    model = SpeechModel(architecture, len(info.tokens))
    path = folder / WEIGHTS_FILE
    try:
        model.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path}: missing or damaged") from error
    except RuntimeError as error:
        raise ModelError(f"{path}: does not fit the architecture and tokens in {INFO_FILE}") from error
    return model.eval(), info
