from typing import get_args

import pytest
import torch
from pydantic import ValidationError
from support.tiny_models import ARCHITECTURES, CONFORMER, RESNET, SWINLIP, random_clip, tiny_info, tiny_model

from lipread.errors import ModelError
from lipread.models import architecture
from lipread.models.architecture import Architecture
from lipread.models.layers.self_attention import SelfAttention
from lipread.models.speech_model import SpeechModel

LENGTHS = torch.tensor([12, 1, 7])
every_model = pytest.mark.parametrize("name", ARCHITECTURES)


def batch(model, frames):
    """Clips of LENGTHS, whose padding is noise that depends on how much of it there is."""
    info = tiny_info(model)
    videos, sounds = [], []
    for seed, length in enumerate(LENGTHS.tolist()):
        video, audio = random_clip(info, frames, seed=frames + 100)
        real_video, real_audio = random_clip(info, length, seed)
        video[:length] = real_video
        videos.append(torch.from_numpy(video))
        if audio is not None:
            audio[: length * 640] = real_audio
            sounds.append(torch.from_numpy(audio))
    return model.cut(torch.stack(videos)), torch.stack(sounds) if sounds else None


def real_part(model, logits, index):
    return logits[index, : model.output_lengths(LENGTHS)[index]] if logits.dim() == 3 else logits[index]


def test_the_tiny_models_use_every_kind_of_part():
    unions = (architecture.Video, architecture.Audio, architecture.Fusion, architecture.Backend)
    fields = [part.model_fields["kind"] for union in unions for part in get_args(get_args(union)[0])]
    # A user's own part has no kind until they name it, and has tests of its own.
    kinds = {field.default for field in fields if not field.is_required()}
    used = repr([Architecture.model_validate(settings) for settings in ARCHITECTURES.values()])
    assert {kind for kind in kinds if f"kind='{kind}'" not in used} == set()


@every_model
@torch.no_grad()
def test_padding_never_changes_a_clips_output(name):
    model = tiny_model(name)
    video, audio = batch(model, 14)
    together = model(video, audio, LENGTHS)
    for index, length in enumerate(LENGTHS):
        sound = None if audio is None else audio[index, None, : length * 640]
        alone = model(video[index, None, :length], sound)[0]
        torch.testing.assert_close(real_part(model, together, index), alone, atol=1e-4, rtol=1e-4)


@every_model
def test_padding_changes_nothing_in_training_and_every_free_weight_learns(name):
    results = []
    for frames in (12, 17):
        model = tiny_model(name).train()
        logits = model(*batch(model, frames), LENGTHS)
        real = torch.cat([real_part(model, logits, index) for index in range(len(LENGTHS))])
        real.square().mean().backward()
        gradients = {key: weight.grad for key, weight in model.named_parameters() if weight.requires_grad}
        assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients.values())
        results.append({"logits": real, **gradients, **dict(model.named_buffers())})
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@every_model
def test_a_training_step_runs_in_mixed_precision(name):
    model = tiny_model(name).train()
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(*batch(model, 12), LENGTHS)
    logits.float().square().mean().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)


@every_model
def test_an_architecture_survives_json(name):
    settings = tiny_model(name).architecture
    assert Architecture.model_validate_json(settings.model_dump_json()) == settings


@torch.no_grad()
def test_cached_trunk_features_give_the_front_ends_output():
    model = tiny_model("tm-ctc")
    video, _ = batch(model, 12)
    cached = model.video.trunk(video, LENGTHS)
    assert cached.shape == (3, 12, model.video.trunk.width)
    torch.testing.assert_close(model.video.encode(cached, LENGTHS), model.embed_video(video, LENGTHS))


@torch.no_grad()
@pytest.mark.parametrize("mean", ["clip", "recent"])
def test_subtracting_the_mean_hides_a_still_picture(mean):
    front = Architecture(video={**RESNET, "subtract_mean": mean}).video.build().eval()
    view = 100 * torch.rand(1, 6, 40, 48)
    torch.testing.assert_close(front(view + 100 * torch.rand(40, 48)), front(view), atol=1e-5, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("colour", ["grey", "rgb"])
def test_a_front_end_reads_grey_and_colour_crops_alike(colour):
    front = Architecture(video={**RESNET, "colour": colour}).video.build().eval()
    grey = 255 * torch.rand(1, 3, 40, 48)
    torch.testing.assert_close(front(grey[..., None].repeat(1, 1, 1, 1, 3)), front(grey))


@torch.no_grad()
def test_word_boundaries_reach_the_back_end():
    model = tiny_model("dctcn")
    video, _ = batch(model, 12)
    assert torch.equal(model(video), model(video, boundaries=torch.ones(3, 12)))
    assert not torch.allclose(model(video), model(video, boundaries=torch.zeros(3, 12)))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "needs a video front end"),
        ({"video": {"kind": "swin"}}, "'swinlip'"),
        ({"video": {**SWINLIP, "patch_size": 7}}, "multiples of patch_size"),
        ({"video": {**SWINLIP, "depths": (2,)}}, "one entry each"),
        ({"video": {**SWINLIP, "heads": (3, 2)}}, "multiple of its heads"),
        ({"video": {**SWINLIP, "encoder": CONFORMER}}, "temporal_depth = 0"),
        ({"video": {**SWINLIP, "streaming": True, "subtract_mean": "clip"}}, "recent"),
        ({"video": RESNET, "backend": {**CONFORMER, "heads": 3}}, "multiple of the 3 heads"),
        ({"video": RESNET, "backend": {**CONFORMER, "kernel": 4}}, "must be odd"),
        ({"video": RESNET, "backend": {"kind": "dctcn", "growth": 8}}, "number of kernels"),
        ({"video": RESNET, "audio": {"kind": "stft", "min_frames": 9}}, "same min_frames"),
    ],
)
def test_impossible_settings_are_refused_with_the_reason(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Architecture.model_validate(settings)


def test_streams_of_different_widths_cannot_be_added():
    with pytest.raises(ModelError, match="16 and 8"):
        SpeechModel(Architecture(video=RESNET, audio={"kind": "stft", "width": 8}), 5)


@torch.no_grad()
def test_causal_attention_is_full_attention_over_the_recent_past():
    full, causal = SelfAttention(8, 2, relative=True), SelfAttention(8, 2, relative=True, past=3)
    torch.nn.init.normal_(full.position_bias)
    causal.load_state_dict(full.state_dict())
    x = torch.randn(2, 7, 8)
    expected = [full(x[:, max(now - 3, 0) : now + 1])[:, -1] for now in range(7)]
    torch.testing.assert_close(causal(x), torch.stack(expected, 1))
