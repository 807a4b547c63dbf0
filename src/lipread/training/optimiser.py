"""The optimisers that a recipe can name."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.optim.adamw import adamw

from lipread.settings import Settings

# Narrower matrices, such as depthwise kernels and position tables, gain nothing from Muon.
_LEAST_MATRIX_SIDE = 16


class OptimiserSettings(Settings):
    """The `[optimiser]` table of a recipe."""

    kind: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.01
    betas: tuple[float, float] = (0.9, 0.98)
    # The largest norm of a step's gradient.
    clip: PositiveFloat = 5.0

    def build(self, model: nn.Module, precision: torch.dtype = torch.float32) -> torch.optim.Optimizer:
        """Frozen parameters are included, so that they can be released later in the run."""
        matrices: list[Tensor] = []
        narrow: list[Tensor] = []
        vectors: list[Tensor] = []
        for name, parameter in model.named_parameters():
            if parameter.dim() < 2:
                vectors.append(parameter)
            elif name.startswith("head.") or min(parameter.flatten(1).shape) < _LEAST_MATRIX_SIDE:
                narrow.append(parameter)
            else:
                matrices.append(parameter)
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": self.weight_decay, "orthogonal": True},
            {"params": narrow, "weight_decay": self.weight_decay, "orthogonal": False},
            {"params": vectors, "weight_decay": 0.0, "orthogonal": False},
        ]
        groups = [group | {"lr": self.rate, "initial_lr": self.rate} for group in groups if group["params"]]
        if self.kind == "muon":
            return Muon(groups, self.betas, precision)
        return torch.optim.AdamW(groups, betas=self.betas, fused=True)


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for the groups marked `orthogonal`, and AdamW for the others.

    PyTorch's own Muon refuses convolution kernels, and needs a second optimiser for everything else.
    """

    def __init__(
        self, groups: list[dict[str, Any]], betas: tuple[float, float], precision: torch.dtype
    ) -> None:
        super().__init__(groups, {"betas": betas})
        self.precision = precision

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                learning = [parameter for parameter in group["params"] if parameter.grad is not None]
                (self._muon if group["orthogonal"] else self._adamw)(learning, group)
        return loss

    def _muon(self, parameters: list[Any], group: dict[str, Any]) -> None:
        beta = group["betas"][0]
        by_shape: dict[torch.Size, list[Any]] = {}
        for parameter in parameters:
            self._moment(parameter, "exp_avg").lerp_(parameter.grad, 1 - beta)
            by_shape.setdefault(parameter.flatten(1).shape, []).append(parameter)
        for shape, alike in by_shape.items():
            updates = torch.stack([p.grad.lerp(self.state[p]["exp_avg"], beta).flatten(1) for p in alike])
            # Sized like AdamW's steps, so that one rate suits both.
            step = group["lr"] * 0.2 * max(shape) ** 0.5
            for parameter, update in zip(alike, _orthogonalise(updates, self.precision), strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=step)

    def _adamw(self, parameters: list[Any], group: dict[str, Any]) -> None:
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            [self._moment(parameter, "exp_avg") for parameter in parameters],
            [self._moment(parameter, "exp_avg_sq") for parameter in parameters],
            [],
            [self.state[parameter].setdefault("step", torch.zeros(())) for parameter in parameters],
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _moment(self, parameter: Tensor, name: str) -> Tensor:
        if name not in self.state[parameter]:
            self.state[parameter][name] = torch.zeros_like(parameter)
        moment: Tensor = self.state[parameter][name]
        return moment


def _orthogonalise(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps bring the singular values of [N, rows, columns] near to 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(precision)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x
