import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np
import onnx
import pytest
import torch
from support.tiny_models import ARCHITECTURES, random_clip, tiny_info, tiny_model

from lipread.errors import LipreadError, ModelError
from lipread.face.settings import CropSettings
from lipread.models.export import write_model_folder
from lipread.models.storage import load_module
from lipread.models.torch_network import ModuleNetwork, TorchNetwork
from lipread.runtime.folder import FORMAT_VERSION, read_info
from lipread.runtime.onnx_network import OnnxNetwork

every_model = pytest.mark.parametrize("name", ARCHITECTURES)
both_runtimes = pytest.mark.parametrize("runtime", [OnnxNetwork, TorchNetwork])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(name):
        model, folder = tiny_model(name), tmp_path_factory.mktemp("models") / name
        write_model_folder(model, tiny_info(model), folder)
        return folder

    return export


@pytest.fixture
def copied(exported, tmp_path):
    return shutil.copytree(exported("lipnet"), tmp_path / "copy")


def assert_same(got, want):
    for ours, theirs in zip(got, want, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=2e-4, rtol=2e-4)


@every_model
def test_both_runtimes_give_the_modules_outputs_at_any_length(name, exported):
    folder = exported(name)
    info = read_info(folder)
    module = ModuleNetwork(tiny_model(name), info)
    networks = OnnxNetwork(folder, threads=2), TorchNetwork(folder)
    for frames in (1, 2, 11, 67):
        video, audio = random_clip(info, frames)
        boundaries = (np.arange(frames) % 2).astype(np.float32)
        alone = [(video, None), (None, audio)] if len(info.streams) == 2 and not info.needs_both else []
        for clip in [(video, audio), *alone]:
            want = [*module.run(*clip, boundaries), module.embed(*clip)]
            for network in networks:
                assert_same([*network.run(*clip, boundaries), network.embed(*clip)], want)


@every_model
def test_the_graphs_are_standard_onnx_and_name_no_file(name, exported):
    for path in exported(name).glob("*.onnx"):
        onnx.checker.check_model(path)
        assert not any(trace in path.read_bytes() for trace in (b"site-packages", b"speech_model.py"))


def test_a_two_stream_model_stores_no_weight_twice(exported):
    graphs = [onnx.load(path).graph for path in exported("tm-ctc").glob("*.onnx")]
    weights = [
        tensor.raw_data for graph in graphs for tensor in graph.initializer if len(tensor.raw_data) > 256
    ]
    assert len(weights) == len(set(weights)) > 10


@both_runtimes
@pytest.mark.parametrize("name", ["streaming-swinlip", "streaming-lipnet"])
@pytest.mark.parametrize("cuts", [range(21), (0, 3, 4, 13, 20)])
def test_a_causal_model_run_in_pieces_equals_its_offline_run(runtime, name, cuts, exported):
    network = runtime(exported(name))
    videos = [random_clip(network.info, 20, seed)[0] for seed in range(2)]
    states, pieces = [network.start(), network.start()], [[], []]
    for start, stop in pairwise(cuts):
        for video, state, outputs in zip(videos, states, pieces, strict=True):
            outputs.append(network.step(video[start:stop], None, state))
    for video, outputs in zip(videos, pieces, strict=True):
        assert_same(map(np.concatenate, zip(*outputs, strict=True)), network.run(video, None))


@both_runtimes
def test_a_streams_state_does_not_grow(runtime, exported):
    network = runtime(exported("streaming-swinlip"))
    state, sizes = network.start(), set()
    for _ in range(8):
        network.step(*random_clip(network.info, 1), state)
        sizes.add(sum(np.prod(array.shape) for past in state.values() for array in past))
    assert len(sizes) == 1


@both_runtimes
def test_only_a_causal_model_starts_a_stream(runtime, exported):
    with pytest.raises(ModelError, match="not a causal model"):
        runtime(exported("swinlip")).start()


def test_one_network_serves_many_threads(exported):
    network = OnnxNetwork(exported("swinlip"), threads=2)
    clips = [random_clip(network.info, 30 + seed, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda clip: network.run(*clip), clips))
    for clip, outputs in zip(clips, together, strict=True):
        assert_same(outputs, network.run(*clip))


@both_runtimes
def test_a_clip_that_the_model_cannot_read_is_refused(runtime, exported):
    network = runtime(exported("auto-avsr"))
    video, audio = random_clip(network.info, 5)
    for clip, complaint in [
        ((video, None), "reads video and audio, and was given video"),
        ((None, None), "neither"),
        ((video[:, :88], audio), r"shape \(96, 96\)"),
        ((video / 255, audio), "uint8"),
        ((video, audio[:1280]), "lasts 2 frames"),
        ((video, audio.astype(np.int16)), "as floats"),
        ((video[:0], audio[:0]), "shorter than one frame"),
    ]:
        with pytest.raises(LipreadError, match=complaint):
            network.run(*clip)


def test_export_leaves_the_model_as_it_was(tmp_path):
    model = tiny_model("lipnet").train()
    model.video.eval()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    write_model_folder(model, tiny_info(model), tmp_path / "model")
    assert model.backend.training
    assert not model.video.training
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def freeze_the_length(model):
    forward = model.backend.forward
    model.backend.forward = lambda x, lengths: forward(x, lengths) * int(x.shape[1])


@pytest.mark.parametrize(
    ("spoil", "changes", "complaint"),
    [
        (freeze_the_length, {}, "different outputs"),
        (lambda model: model.head.output.bias.data.fill_(torch.nan), {}, "not finite"),
        (lambda model: None, {"tokens": ("<blank>", "a")}, "5 outputs for 2 tokens"),
        (lambda model: None, {"crop": CropSettings(width=64, height=64)}, "96x80 pixels"),
    ],
)
def test_a_wrong_export_is_caught_and_leaves_nothing(spoil, changes, complaint, tmp_path):
    model = tiny_model("lipnet")
    spoil(model)
    with pytest.raises(ModelError, match=complaint):
        write_model_folder(model, tiny_info(model).model_copy(update=changes), tmp_path / "model")
    assert not any(tmp_path.iterdir())


def edit_info(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@both_runtimes
def test_a_newer_format_is_refused_whatever_else_it_holds(runtime, copied):
    edit_info(copied, format_version=FORMAT_VERSION + 1, new_field=1)
    with pytest.raises(ModelError, match="upgrade lipread"):
        runtime(copied)


@pytest.mark.parametrize(
    ("runtime", "file"), [(OnnxNetwork, "backend-0.onnx"), (TorchNetwork, "model.safetensors")]
)
@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"half a file")]
)
def test_a_missing_or_damaged_file_is_named(runtime, file, damage, copied):
    damage(copied / file)
    with pytest.raises(ModelError, match=file):
        runtime(copied).run(*random_clip(read_info(copied), 3))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"tokens": ["<blank>", "a"]}, "does not fit"),
        ({"architecture": {"video": {"kind": "unheard-of"}}}, "unheard-of"),
        ({"architecture": {"video": {"kind": "vgg", "weights": "other.pth"}}}, "outside the folder"),
    ],
)
def test_a_description_that_does_not_match_the_weights_is_refused(changes, complaint, copied):
    edit_info(copied, **changes)
    with pytest.raises(ModelError, match=complaint):
        load_module(copied)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_an_absent_device_is_named(device, copied):
    with pytest.raises(LipreadError, match=device):
        TorchNetwork(copied, device)
