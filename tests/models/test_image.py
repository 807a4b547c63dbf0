import shutil

import pytest
import torch
from support.tiny_models import VISION_TRANSFORMER, random_clip, tiny_info
from transformers import AutoConfig, AutoModel

from lipread.errors import ModelError
from lipread.models.architecture import Architecture
from lipread.models.export import write_model_folder
from lipread.models.speech_model import SpeechModel
from lipread.models.torch_network import ModuleNetwork, TorchNetwork

RESIDUAL_NETWORK = {"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]}
TEXT_NETWORK = {"model_type": "bert", "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}


def build(**video):
    return SpeechModel(Architecture(video={"size": 32, **video}, head={"kind": "classes"}), 5)


def build_vgg(path):
    return build(kind="vgg", widths=(4,) * 5, weights=path)


def vgg_state():
    """Named as Oxford's VGG-Face is, in an order that sorting would not give."""
    state = {}
    for index in range(13):
        state[f"conv{13 - index}.weight"] = 0.2 * torch.randn(4, 4 if index else 3, 3, 3)
        state[f"conv{13 - index}.bias"] = torch.randn(4)
    return state | {"fc6.weight": torch.randn(2, 4), "fc6.bias": torch.randn(2)}


def save_network(settings, folder):
    network = AutoModel.from_config(AutoConfig.for_model(**settings))
    network.save_pretrained(folder)
    return network


def assert_stands_alone(model, source, folder):
    info = write_model_folder(model.eval(), tiny_info(model), folder)
    shutil.rmtree(source)
    assert source.name not in (folder / "model.json").read_text()
    clip = random_clip(info, 3)
    torch.testing.assert_close(TorchNetwork(folder).run(*clip), ModuleNetwork(model, info).run(*clip))


def test_vgg_takes_a_files_convolutions_in_order_and_then_needs_no_file(tmp_path):
    state, source = vgg_state(), tmp_path / "downloads"
    source.mkdir()
    torch.save(state, source / "face.pth")
    model = build_vgg(source / "face.pth")
    torch.testing.assert_close(list(model.video.trunk.parameters()), list(state.values())[:26])
    assert_stands_alone(model, source, tmp_path / "model")


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(b""), "not a PyTorch state dict"),
        (lambda path: path.write_text("hello, this is text"), "not a PyTorch state dict"),
        (lambda path: torch.save(torch.nn.Linear(2, 2), path), "not a PyTorch state dict"),
        (lambda path: torch.save(torch.zeros(3), path), "13 convolutions"),
        (lambda path: torch.save(dict(list(vgg_state().items())[:20]), path), "13 convolutions"),
    ],
)
def test_a_file_that_is_not_vgg_is_refused(write, complaint, tmp_path):
    write(tmp_path / "face.pth")
    with pytest.raises(ModelError, match=complaint):
        build_vgg(tmp_path / "face.pth")


@pytest.mark.parametrize("settings", [VISION_TRANSFORMER, RESIDUAL_NETWORK])
def test_a_hugging_face_network_is_loaded_frozen_and_then_needs_no_hub(settings, tmp_path):
    source = tmp_path / "downloads"
    network = save_network(settings, source / "backbone")
    model = build(kind="pretrained", name=str(source / "backbone"), grid=2).train()
    trunk = model.video.trunk
    torch.testing.assert_close(list(trunk.parameters()), list(network.parameters()))
    assert not any(weight.requires_grad for weight in trunk.parameters())
    assert not any(module.training for module in trunk.modules())
    assert trunk.width == 8 * 2 * 2
    assert_stands_alone(model, source, tmp_path / "model")


def test_what_is_not_an_image_network_is_refused(tmp_path):
    with pytest.raises(ModelError, match="cannot be loaded"):
        build(kind="pretrained", name=str(tmp_path))
    save_network(TEXT_NETWORK, tmp_path)
    with pytest.raises(ModelError, match="not an image model"):
        build(kind="pretrained", name=str(tmp_path))
    with pytest.raises(ModelError, match="only 2 hidden states"):
        build(kind="pretrained", config=VISION_TRANSFORMER, layer=5)


def test_blocks_above_the_layer_that_is_read_are_dropped(tmp_path):
    source = tmp_path / "downloads"
    whole = save_network(VISION_TRANSFORMER | {"num_hidden_layers": 3}, source / "backbone").eval()
    model = build(kind="pretrained", name=str(source / "backbone"), layer=1)
    short, images = model.video.trunk.network.model, torch.randn(1, 3, 32, 32)
    ours, theirs = (each(images, output_hidden_states=True).hidden_states for each in (short, whole))
    torch.testing.assert_close(ours, theirs[:2])
    assert_stands_alone(model, source, tmp_path / "model")
