import logging

import numpy as np
import pytest
import torch
from support.int8 import can_overflow
from support.tiny_models import ARCHITECTURES, CLASSES, RECURRENT, TOKENS, random_clip, tiny_info, tiny_model
from torch.nn import functional

from lipread.models.architecture import Architecture
from lipread.models.export import precision, write_model_folder
from lipread.models.speech_model import SpeechModel
from lipread.models.torch_network import ModuleNetwork, TorchNetwork
from lipread.runtime.folder import graph_file, read_info
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.search.settings import SearchSettings
from lipread.zoo.loading import load_model


@pytest.fixture
def counted_as_large(monkeypatch):
    monkeypatch.setattr(precision, "INT8_FROM_PARAMETERS", 0)


def int8_files(folder):
    """Those that hold integer weights, which must be the ones that the description marks."""
    graphs = read_info(folder).graphs
    marked = {graph_file(part, at) for part in graphs for at, graph in enumerate(graphs[part]) if graph.int8}
    assert marked == {path.name for path in folder.glob("*.onnx") if b"QuantizeLinear" in path.read_bytes()}
    assert not any(can_overflow(folder / name) for name in marked)
    return marked


def half_lit(count):
    """Clips whose upper half is bright, alternating with clips whose lower half is."""
    videos = np.random.default_rng(0).integers(0, 60, (count, 2, 96, 96), np.uint8)
    videos[0::2, :, :48] += 150
    videos[1::2, :, 70:] += 150
    return videos


@pytest.fixture(scope="module")
def classifier():
    model = tiny_model("dctcn").train()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(30):
        optimiser.zero_grad()
        functional.cross_entropy(
            model(model.cut(torch.from_numpy(half_lit(4)))), torch.arange(4) % 2
        ).backward()
        optimiser.step()
    return model.eval()


@pytest.mark.parametrize("name", ["swinlip", "tm-ctc", "auto-avsr", "lipnet", "streaming-swinlip"])
@pytest.mark.parametrize("clips", [4, 0])
def test_int8_stays_close_to_the_module_with_or_without_calibration(name, clips, tmp_path):
    model = tiny_model(name)
    info = tiny_info(model)
    sample = [random_clip(info, 12, seed) for seed in range(clips)]
    info = write_model_folder(model, info, tmp_path / "model", sample, precision="int8")
    converted = int8_files(tmp_path / "model")
    assert "audio-0.onnx" not in converted
    assert ("audio-1.onnx" in converted) == ("audio" in info.streams)
    assert "backend-0.onnx" in converted
    assert not clips or any(file.startswith("video") for file in converted)
    clip = random_clip(info, 15, seed=99)
    got, want = OnnxNetwork(tmp_path / "model").run(*clip), ModuleNetwork(model, info).run(*clip)
    assert np.linalg.norm(got.features - want.features) < 0.1 * np.linalg.norm(want.features)


def test_a_back_end_that_keeps_state_is_calibrated_in_a_model_that_does_not_stream(tmp_path):
    backend = {**RECURRENT, "cell": "lstm", "bidirectional": False}
    model = SpeechModel(Architecture(**ARCHITECTURES["vgg"] | {"backend": backend}), len(CLASSES)).eval()
    clip = random_clip(tiny_info(model), 5)
    info = write_model_folder(model, tiny_info(model), tmp_path / "model", [clip], precision="int8")
    assert "backend-0.onnx" in int8_files(tmp_path / "model")
    got, want = OnnxNetwork(tmp_path / "model").run(*clip), ModuleNetwork(model, info).run(*clip)
    np.testing.assert_allclose(got.log_probs, want.log_probs, atol=0.02)


def test_a_causal_model_is_in_int8_only_when_asked_and_then_streams(counted_as_large, tmp_path, caplog):
    model = tiny_model("streaming-swinlip")
    video, _ = clip = random_clip(tiny_info(model), 12)
    with caplog.at_level(logging.INFO):
        write_model_folder(model, tiny_info(model), tmp_path / "auto", [clip])
    assert "int8" not in caplog.text
    write_model_folder(model, tiny_info(model), tmp_path / "int8", [clip], precision="int8")
    network = OnnxNetwork(tmp_path / "int8")
    state = network.start()
    pieces = [network.step(piece, None, state).log_probs for piece in np.split(video, [1, 5])]
    np.testing.assert_allclose(np.concatenate(pieces), network.run(*clip).log_probs, atol=0.05)


def test_int8_is_chosen_when_the_words_stay_the_same(classifier, counted_as_large, tmp_path, caplog):
    videos = half_lit(100)
    with caplog.at_level(logging.WARNING):
        write_model_folder(classifier, tiny_info(classifier), tmp_path / "model", [(v, None) for v in videos])
    assert not caplog.records
    assert int8_files(tmp_path / "model") == {"video-1.onnx", "backend-0.onnx"}
    assert all(path.is_file() for path in (tmp_path / "model").iterdir())
    network = OnnxNetwork(tmp_path / "model")
    assert [network.run(video, None).log_probs.argmax() for video in videos[:4]] == [0, 1, 0, 1]


def test_float32_is_kept_when_int8_changes_the_words(counted_as_large, tmp_path, caplog):
    model = tiny_model("dctcn")
    sample = [random_clip(tiny_info(model), 2, seed) for seed in range(100)]
    with torch.no_grad():
        # With every class equally likely on average, the least error changes the answer.
        model.head.output.bias -= model(model.cut(torch.from_numpy(np.stack([v for v, _ in sample])))).mean(0)
    with caplog.at_level(logging.INFO):
        write_model_folder(model, tiny_info(model), tmp_path / "model", sample)
    assert caplog.text.count("in int8 change") == 2
    assert not int8_files(tmp_path / "model")


def test_float32_is_kept_when_the_sample_is_too_small_to_tell(classifier, counted_as_large, tmp_path):
    write_model_folder(
        classifier, tiny_info(classifier), tmp_path / "model", [(v, None) for v in half_lit(20)]
    )
    assert not int8_files(tmp_path / "model")


def test_a_small_model_stays_in_float32(classifier, tmp_path):
    write_model_folder(
        classifier, tiny_info(classifier), tmp_path / "model", [(v, None) for v in half_lit(100)]
    )
    assert not int8_files(tmp_path / "model")


def test_an_attention_model_is_judged_by_its_decoders_words(counted_as_large, tmp_path, monkeypatch):
    """Its CTC head says only "c", so a CTC search would find too few words to judge by."""
    monkeypatch.setattr(precision, "FEWEST_WORDS", 8)
    torch.manual_seed(0)
    head = {"kind": "attention", "width": 16, "heads": 1, "layers": 1, "dropout": 0}
    model = SpeechModel(Architecture(video=ARCHITECTURES["motion"]["video"], head=head), len(TOKENS))
    optimiser, said = torch.optim.Adam(model.head.decoder.parameters(), 0.02), torch.tensor([[2, 1, 3]] * 8)
    for _ in range(60):
        optimiser.zero_grad()
        lengths = torch.full((8,), 6), torch.full((8,), 3)
        model.head.joint_losses(
            torch.zeros(8), torch.randn(8, 6, 16), lengths[0], said, lengths[1]
        ).mean().backward()
        optimiser.step()
    model.head.output.bias.data[TOKENS.index("c")] = 10
    info = tiny_info(model).model_copy(update={"search": SearchSettings(beam_size=2, ctc_weight=0)})
    sample = [random_clip(info, 6, seed) for seed in range(4)]
    write_model_folder(model, info, tmp_path / "model", sample)
    assert int8_files(tmp_path / "model")
    reader = load_model(tmp_path / "model", min_confidence=0)
    assert set(reader.network.run(*sample[0]).log_probs.argmax(-1)) == {TOKENS.index("c")}
    assert [segment.text for segment in reader.read(*sample[0])] == ["a b"]


def test_float16_files_are_smaller_and_their_two_forms_agree(tmp_path):
    model = SpeechModel(Architecture.model_validate({"video": {"kind": "landmarks"}}), len(TOKENS)).eval()
    info, sizes = tiny_info(model), {}
    for name in ("float32", "float16"):
        write_model_folder(model, info, tmp_path / name, precision=name)
        sizes[name] = sum(path.stat().st_size for path in (tmp_path / name).iterdir())
    assert sizes["float16"] < 0.6 * sizes["float32"]
    clip = random_clip(info, 9, 0)
    halved = OnnxNetwork(tmp_path / "float16").run(*clip).log_probs
    np.testing.assert_allclose(halved, TorchNetwork(tmp_path / "float16").run(*clip).log_probs, atol=2e-5)
    np.testing.assert_allclose(halved, ModuleNetwork(model, info).run(*clip).log_probs, atol=5e-3)
