"""The plain systems that the benchmarks time are the recipes' own networks."""

import numpy as np
import pytest
import torch

from benchmarks.architectures import OUTPUTS, random_clip, random_model
from benchmarks.plain_networks import copy_weights
from benchmarks.plain_systems import SYSTEMS
from lipread.models.torch_network import ModuleNetwork

QUICK = ("lipnet", "tm-ctc-both")


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in SYSTEMS]
)
@torch.no_grad()
def test_a_plain_system_gives_the_recipes_outputs(name):
    (model, info), plain = random_model(name), torch.nn.Sequential(*SYSTEMS[name](OUTPUTS)).eval()
    copy_weights(model, plain)
    clip = random_clip(info, 3)
    logits = plain([None if stream is None else torch.from_numpy(stream)[None] for stream in clip])
    want = ModuleNetwork(model, info).run(*clip).log_probs
    np.testing.assert_allclose(logits[0].log_softmax(-1), want, atol=1e-4)
