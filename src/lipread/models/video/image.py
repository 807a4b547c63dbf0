"""Frozen image networks on each frame: VGG-Face from a file, or a Hugging Face model by name."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from lipread.errors import ModelError
from lipread.models.video.trunk import Pass, Trunk, VideoFrontEnd, VideoSettings
from lipread.models.view import View

Triple = tuple[float, float, float]
VGG_DEPTHS = (2, 2, 3, 3, 3)


class ImageSettings(VideoSettings):
    """What the front ends that are frozen image networks share."""

    view: View = View(mean=0, std=1)
    colour: Literal["grey", "rgb"] = "rgb"
    # The side of the square that the view is resized to.
    size: int = Field(default=112, ge=32)
    # The last feature map is averaged into at most this many cells each way.
    grid: PositiveInt = 1
    # Of red, green and blue, on a scale of 0 to 1. These are ImageNet's.
    pixel_mean: Triple = (0.485, 0.456, 0.406)
    pixel_std: Triple = (0.229, 0.224, 0.225)


class VggSettings(ImageSettings):
    """A frozen VGG-16 as a front end."""

    kind: Literal["vgg"] = "vgg"
    # A VGG-16 state dict. Its first 13 convolutions are taken in order, whatever their names.
    weights: Path | None = None
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (64, 128, 256, 512, 512)
    size: int = Field(default=128, ge=32)
    grid: PositiveInt = 4
    # VGG-Face takes pixels of 0 to 255, less their mean.
    pixel_mean: Triple = (129.186 / 255, 104.762 / 255, 93.594 / 255)
    pixel_std: Triple = (1 / 255, 1 / 255, 1 / 255)
    # Weights converted straight from Caffe expect blue first.
    bgr: bool = False

    def build(self) -> VideoFrontEnd:
        network = Vgg(self)
        if self.weights is not None:
            network.load_convolutions(self.weights)
        return VideoFrontEnd(ImageTrunk(self.model_copy(update={"weights": None}), network))


class PretrainedSettings(ImageSettings):
    """A frozen Hugging Face image model as a front end."""

    kind: Literal["pretrained"] = "pretrained"
    # On the Hugging Face hub, or a local folder.
    name: str = "facebook/dinov2-small"
    # Which of the network's hidden states is read.
    layer: int = -1
    # Filled in when the network is first fetched, so that a model folder needs no hub.
    config: dict[str, Any] | None = None

    def build(self) -> VideoFrontEnd:
        network = Pretrained(self)
        config = json.loads(network.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        name = Path(self.name).name if Path(self.name).is_dir() else self.name
        return VideoFrontEnd(ImageTrunk(self.model_copy(update={"name": name, "config": config}), network))


class Vgg(nn.Sequential):
    """VGG-16, up to the features that describe a face."""

    def __init__(self, settings: VggSettings) -> None:
        super().__init__()
        self.bgr, inputs = settings.bgr, 3
        for width, depth in zip(settings.widths, VGG_DEPTHS, strict=True):
            for _ in range(depth):
                conv = nn.Conv2d(inputs, width, 3, padding=1)
                nn.init.kaiming_normal_(conv.weight)
                self.append(conv).append(nn.ReLU())
                inputs = width
            self.append(nn.MaxPool2d(2))

    def forward(self, input: Tensor) -> Tensor:
        maps = input.flip(1) if self.bgr else input
        for layer in self:
            maps = layer(maps)
        return maps

    def load_convolutions(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        except Exception as error:  # The unpickler raises whatever the stray bytes lead it to.
            raise ModelError(f"{path}: not a PyTorch state dict") from error
        tensors = state.get("state_dict", state) if isinstance(state, dict) else {}
        names = [name for name, value in tensors.items() if isinstance(value, Tensor) and value.dim() == 4]
        found = [tensors.get(key) for name in names for key in (name, name.removesuffix("weight") + "bias")]
        ours = self.state_dict()
        if [getattr(value, "shape", None) for value in found[: len(ours)]] != [
            v.shape for v in ours.values()
        ]:
            raise ModelError(f"{path}: does not begin with the 13 convolutions of VGG-16")
        self.load_state_dict(dict(zip(ours, found, strict=False)))


class Pretrained(nn.Module):
    """Gives a Transformers image model's features for each frame."""

    def __init__(self, settings: PretrainedSettings) -> None:
        from transformers import AutoConfig, AutoModel

        from lipread.models.hub import loading_from_hub

        super().__init__()
        self.layer, self.size = settings.layer, settings.size
        options: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}
        with loading_from_hub(settings.name, "an image network"):
            if settings.config is None:
                self.model = AutoModel.from_pretrained(settings.name, **options)
            else:
                self.model = AutoModel.from_config(AutoConfig.for_model(**settings.config), **options)
        if self.model.main_input_name != "pixel_values":
            raise ModelError(f"{settings.name}: not an image model")
        self._drop_unread_blocks()

    def _drop_unread_blocks(self) -> None:
        """A plain vision Transformer is one list of blocks, and those above `layer` would only cost time."""
        depth = getattr(self.model.config, "num_hidden_layers", 0)
        lists = [part for part in self.model.modules() if isinstance(part, nn.ModuleList)]
        if 0 < self.layer < depth and [len(blocks) for blocks in lists] == [depth]:
            del lists[0][self.layer :]

    def forward(self, images: Tensor) -> Tensor:
        states = self.model(pixel_values=images, output_hidden_states=True).hidden_states
        if not -len(states) <= self.layer < len(states):
            raise ModelError(f"video.layer: this network has only {len(states)} hidden states")
        maps: Tensor = states[self.layer]
        if maps.dim() == 4:
            return maps
        # A vision Transformer's patches come last, after its class and register tokens.
        side = min(self.size // self.model.config.patch_size, int(int(maps.shape[1]) ** 0.5))
        return maps[:, -side * side :].transpose(1, 2).reshape(-1, int(maps.shape[2]), side, side)


class ImageTrunk(Trunk):
    """Runs an image network on each frame of a clip."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: ImageSettings, network: nn.Module) -> None:
        network.requires_grad_(False).eval()
        try:
            _, channels, side, _ = network(torch.zeros(1, 3, settings.size, settings.size)).shape
        except ValueError as error:
            raise ModelError(f"video.size: {error}") from error
        grid = min(settings.grid, side)
        super().__init__(settings, channels * grid * grid)
        self.size, self.network = settings.size, network
        self.pool = nn.AvgPool2d(side - (grid - 1) * (side // grid), side // grid)
        self.register_buffer("mean", torch.tensor(settings.pixel_mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(settings.pixel_std)[:, None, None], persistent=False)

    def train(self, mode: bool = True) -> Self:
        """A frozen network keeps its statistics, and drops nothing."""
        return super().train(False)

    def passes(self) -> list[Pass]:
        return [Pass(self._features, 8)]

    def _features(self, frames: Tensor) -> Tensor:
        images = functional.interpolate(frames, (self.size, self.size), mode="bilinear")
        cells: Tensor = self.pool(self.network((images - self.mean) / self.std))
        return cells.flatten(1)
