"""One optimiser step, which survives a batch whose loss is not finite."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from lipread.errors import LipreadError
from lipread.training.machine import is_out_of_memory
from lipread.training.optimiser import OptimiserSettings

# A part of a batch: the share of its clips, and what computes their mean loss.
Pass = tuple[float, Callable[[], Tensor]]


class _Rendezvous(nn.Module):
    """A zero that depends on every weight. Its backward pass makes DDP average the gradients so far.

    The real passes stay outside DDP, so one process can run out of memory and try again, or leave a
    stream unused, without stranding the others in a collective.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self) -> Tensor:
        return 0 * torch.stack([p.sum() for p in self.model.parameters() if p.requires_grad]).sum()


class Stepper:
    """Takes the optimiser's steps, in any precision and on any number of processes."""

    def __init__(
        self, fabric: Fabric, model: nn.Module, settings: OptimiserSettings, precision: torch.dtype
    ) -> None:
        self.fabric, self.model, self.precision = fabric, model, precision
        self.clip = settings.clip or math.inf
        self.optimiser = settings.build(model, precision)
        self.scaler = torch.amp.GradScaler(fabric.device.type, enabled=precision == torch.float16)
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.rendezvous = fabric.setup_module(_Rendezvous(model)) if fabric.world_size > 1 else None

    @property
    def rate(self) -> float:
        return float(self.optimiser.param_groups[0]["lr"])

    def state_dict(self) -> dict[str, Any]:
        return {"optimiser": self.optimiser.state_dict(), "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def step(self, passes: Iterable[Pass], rate_scale: float) -> float | None:
        """The loss, or None if it or a gradient is not finite. After an error, it may be tried again."""
        statistics = [buffer.clone() for buffer in self.model.buffers()]
        stepped = False
        try:
            loss = self._gradients(passes)
            stepped = self._update(rate_scale)
        finally:
            self.model.zero_grad()
            if not stepped:
                for buffer, before in zip(self.model.buffers(), statistics, strict=True):
                    buffer.copy_(before)
        return float(loss) if stepped else None

    def _update(self, rate_scale: float) -> bool:
        known = set(self.optimiser.state)
        try:
            self.scaler.unscale_(self.optimiser)
            if finite := bool(nn.utils.clip_grad_norm_(self.weights, self.clip).isfinite()):
                for group in self.optimiser.param_groups:
                    group["lr"] = group["initial_lr"] * rate_scale
                self.scaler.step(self.optimiser)
        except (RuntimeError, MemoryError) as error:
            if self.rendezvous and is_out_of_memory(error):
                # The other processes have taken this step, so trying again would part the weights.
                raise LipreadError(
                    "out of memory in the optimiser's step; use a smaller model, or freeze part of it"
                ) from error
            # Forget that the gradients were unscaled, and any state that was half allocated.
            self.scaler.update(self.scaler.get_scale())
            for weight in set(self.optimiser.state) - known:
                del self.optimiser.state[weight]
            raise
        self.scaler.update()
        return finite

    def _gradients(self, passes: Iterable[Pass]) -> Tensor:
        device = self.fabric.device
        total = torch.zeros((), device=device)
        for share, compute in passes:
            with torch.autocast(device.type, self.precision, enabled=self.precision != torch.float32):
                loss = compute() * share
            # The product turns an infinite loss into gradients that every process sees as not finite.
            if loss.requires_grad:  # a batch may reach only frozen parts
                self.fabric.backward(self.scaler.scale(loss * (1 + 0 * loss.detach())))
            total += loss.detach()
        if self.rendezvous:
            self.fabric.backward(self.rendezvous())
        return total
