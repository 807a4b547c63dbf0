"""A model's own PyTorch module behind the runtime's protocol, which is how a GPU runs it."""

import torch
from torch import Tensor

from lipread.arrays import Floats, Pixels
from lipread.errors import LipreadError
from lipread.files import StrPath
from lipread.models.layers.streaming import carrying
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Outputs, State, count_frames, new_state, whole_frames


class ModuleNetwork:
    """Runs a PyTorch model as a `Network`. A module that is already in memory, and in evaluation mode."""

    def __init__(self, model: SpeechModel, info: ModelInfo) -> None:
        self.model, self.info = model, info
        self.device = next(model.parameters()).device

    @torch.inference_mode()
    def run(self, video: Pixels | None, audio: Floats | None, boundaries: Floats | None = None) -> Outputs:
        marks = None if boundaries is None else self._batch_of_one(boundaries)
        features = self.model.run_backend(self._fuse(video, audio), None, marks)
        log_probs = self.model.head(features, None).log_softmax(-1)
        return Outputs(log_probs[0].cpu().numpy(), features[0].cpu().numpy())

    @torch.inference_mode()
    def embed(self, video: Pixels | None, audio: Floats | None) -> Floats:
        return self._fuse(video, audio)[0].cpu().numpy()

    def start(self) -> State:
        return new_state(self.info)

    def step(self, video: Pixels | None, audio: Floats | None, state: State) -> Outputs:
        with carrying(state):
            return self.run(video, audio)

    def _fuse(self, video: Pixels | None, audio: Floats | None) -> Tensor:
        frames = count_frames(self.info, video, audio)
        seen = heard = None
        if video is not None:
            seen = self.model.embed_video(self.model.cut(self._batch_of_one(video)))
        if audio is not None:
            heard = self.model.embed_audio(self._batch_of_one(whole_frames(self.info, audio, frames)))
        return self.model.fuse(seen, heard)

    def _batch_of_one(self, array: Pixels | Floats) -> Tensor:
        return torch.from_numpy(array.copy())[None].to(self.device)


class TorchNetwork(ModuleNetwork):
    """Runs a model folder's PyTorch weights, on any device."""

    def __init__(self, folder: StrPath, device: str = "cpu") -> None:
        place = find_device(device)
        model, info = load_module(folder)
        super().__init__(model.to(place), info)


def find_device(name: str) -> torch.device:
    """The device of this name, if the machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise LipreadError(f"{name}: not a device; try cpu, cuda, cuda:1 or mps") from error
    if device.type != "cpu":
        present = torch.accelerator.current_accelerator(check_available=True)
        if (
            present is None
            or present.type != device.type
            or (device.index or 0) >= torch.accelerator.device_count()
        ):
            raise LipreadError(f"{name}: PyTorch finds no such device on this machine")
    return device
