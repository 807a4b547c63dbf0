"""The product's SwinLip against the plain one that the benchmarks time."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from benchmarks.plain_networks import PlainSwinLip, copy_weights
from lipread.models.systems import SwinLip
from lipread.models.video.patch_stem import PatchStem, output_moments
from lipread.models.video.swinlip import SwinLipSettings


@pytest.fixture
def pair():
    torch.manual_seed(0)
    ours, plain = SwinLip(temporal_dropout=0), PlainSwinLip(SwinLipSettings(temporal_dropout=0))
    for tensor in ours.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() < 1000:
            tensor += 0.1 * torch.randn_like(tensor)
    copy_weights(ours, plain)
    return ours, plain


def assert_all_close(ours, plain):
    for got, want in zip(ours, plain, strict=True):
        assert (got.view_as(want) - want).abs().max() <= 1e-3 * want.abs().max() + 1e-6


@torch.no_grad()
def test_the_encoder_gives_the_plain_outputs(pair):
    frames = torch.randn(2, 5, 88, 88)
    ours, plain = (model.eval()(frames) for model in pair)
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=0)


def test_a_training_step_gives_the_plain_gradients_and_statistics(pair):
    frames, target = 0.5 + torch.randn(2, 4, 88, 88), torch.randn(2, 4, 512)
    results = []
    for model in pair:
        features = model(frames)
        functional.mse_loss(features, target).backward()
        results.append(
            [features, *(weight.grad for weight in model.parameters()), *model.state_dict().values()]
        )
    assert_all_close(*results)


odd = st.sampled_from([1, 3, 5])


@given(channels=st.integers(1, 3), tall=odd, wide=odd, height=st.integers(2, 9), width=st.integers(2, 9))
def test_a_convolutions_moments_and_their_gradients_follow_from_its_input(
    channels, tall, wide, height, width
):
    torch.manual_seed(0)
    images = (1 + torch.randn(3, channels, height, width)).requires_grad_()
    filters = torch.randn(4, channels, tall, wide, requires_grad=True)
    maps = functional.conv2d(images, filters, padding="same")
    results = []
    for mean, variance in (
        output_moments(images, filters),
        torch.var_mean(maps, (0, 2, 3), correction=0)[::-1],
    ):
        results.append([mean, variance, *torch.autograd.grad((mean * variance).sum(), (images, filters))])
    assert_all_close(*results)


def test_training_keeps_none_of_the_stems_maps():
    stem, stacks, kept = PatchStem(1, 24, (3, 5, 5), 11, 64), torch.randn(100, 3, 88, 88), {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        stem(stacks)
    assert 0 < sum(kept.values()) < 100 * 24 * 88 * 88 * 4 / 3
