import pytest
import torch
from torch import nn

from lipread.training.optimiser import OptimiserSettings


@pytest.mark.parametrize("kind", ["adamw", "muon"])
def test_every_kind_of_parameter_learns(kind):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(8, 32, 3), nn.Flatten(), nn.LayerNorm(32), nn.Linear(32, 2))
    before = [weight.detach().clone() for weight in model.parameters()]
    inputs, targets = torch.randn(20, 8, 3), torch.randint(2, (20,))
    optimiser = OptimiserSettings(kind=kind, rate=0.02).build(model)
    for _ in range(40):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), targets)
        loss.backward()
        optimiser.step()
    assert loss < 0.05
    assert not any(map(torch.equal, before, model.parameters()))


def test_muon_takes_the_step_of_the_reference():
    torch.manual_seed(0)
    ours, theirs = nn.Linear(48, 32, bias=False), nn.Linear(48, 32, bias=False)
    start = theirs.weight.detach().clone()
    ours.load_state_dict(theirs.state_dict())
    optimisers = [
        OptimiserSettings(kind="muon", rate=0.01, weight_decay=0.1).build(ours),
        torch.optim.Muon(theirs.parameters(), 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        ours.weight.grad = theirs.weight.grad = torch.randn(32, 48)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()
