import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.tiny_models import ARCHITECTURES, random_clip, tiny_info
from support.toy_speech import TINY
from torch import nn

from lipread.errors import LipreadError, ModelError
from lipread.evaluation.results import Evaluation
from lipread.models import custom
from lipread.models.architecture import Architecture
from lipread.models.export import write_model_folder
from lipread.models.speech_model import SpeechModel
from lipread.models.storage import load_module
from lipread.models.torch_network import ModuleNetwork
from lipread.runtime.onnx_network import OnnxNetwork

MANUAL = Path(__file__).parents[2] / "docs" / "models.md"


class Pixels(nn.Module):
    def __init__(self, pixels, weights=None, causal=False):
        super().__init__()
        self.width, self.linear = 8, nn.Linear(pixels, 8)

    def forward(self, frames, lengths):
        return self.linear(frames.flatten(2))


class Samples(nn.Module):
    def __init__(self, samples):
        super().__init__()
        self.width, self.convolution = 8, nn.Conv1d(1, 8, samples, samples)

    def forward(self, sound, lengths):
        return self.convolution(sound[:, None]).transpose(1, 2)


class Join(nn.Module):
    def __init__(self, video_width, audio_width, width):
        super().__init__()
        self.width, self.linear = width, nn.Linear(video_width + audio_width, width)

    def forward(self, video, audio, lengths):
        return self.linear(torch.cat([video, audio], -1))


class Stock(nn.Module):
    """PyTorch's own layers, one of them used twice."""

    def __init__(self, width):
        super().__init__()
        self.width, self.gru = width, nn.GRU(width, width, batch_first=True)
        self.layers = nn.Sequential(*[nn.TransformerEncoderLayer(width, 2, 8, batch_first=True)] * 2)

    def forward(self, x, lengths):
        return self.layers(self.gru(x)[0])


FAULTS = {
    "strides": lambda x: x[:, ::2],
    "counts": lambda x: x.reshape(1, len(x[0]), -1),
    "branches": lambda x: x if x.shape[1] < 100 else -x,
    "transforms": lambda x: torch.fft.fft(x).real,
}


class Faulty(nn.Module):
    def __init__(self, width, fault):
        super().__init__()
        self.width, self.forward = width, lambda x, lengths: FAULTS[fault](x)


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.setattr(custom, "_CLASSES", {})
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path)
    for part in (Pixels, Samples, Join, Stock, Faulty):
        custom.register(part.__name__, part)
    yield
    forget()


def forget():
    """As in a new process."""
    custom._CLASSES.clear()
    sys.modules.pop("mine", None)


def own_model(**changes):
    parts = {
        "video": {"kind": "Pixels", "view": {"height": 4, "width": 4}, "pixels": 16, "weights": "a.pt"},
        "audio": {"kind": "Samples", "encoder": {"kind": "Stock"}},
        "fusion": {"kind": "Join", "width": 8},
        "backend": {"kind": "Stock"},
    }
    torch.manual_seed(0)
    return SpeechModel(Architecture(**parts | changes), 5).eval()


def test_the_manuals_example_trains_resumes_exports_and_reads_without_its_code(cli, toy):
    section = MANUAL.read_text(encoding="utf-8").partition("## Your own modules")[2]
    code, recipe = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    Path("mine.py").write_text(code + "\nopen('imported', 'w').close()")
    Path("tiny.toml").write_text(TINY)
    Path("mine.toml").write_text(recipe.replace('"debug"', '"tiny.toml"'))
    train = ("train", "mine.toml", "--data", toy.path, "-o")
    for command in [
        (*train, "run", "schedule.epochs=1"),
        (*train, "run", "schedule.epochs=12"),
        ("export", "run", "-o", "model", "--no-calibrate"),
    ]:
        assert cli(*command).status == 0
        forget()

    Path("imported").unlink()
    for start in ("model", "run"):
        assert cli("evaluate", start, "--data", toy.path, "--split", "val", "-o", f"{start}-val").status == 0
        assert Evaluation.read(Path(f"{start}-val")).trials[0].scores["wer"] == 0
        refusal = cli("train", "finetune", "--init", start, "--data", toy.path, "-o", "tuned")
        assert "needs the class mine:Smoother" in refusal.err
    shutil.rmtree("run/.exports")
    assert "needs the class" in cli("evaluate", "run", "--data", toy.path, "--split", "val").err
    assert not Path("imported").exists()

    further = cli(*train, "tuned", "--init", "model", "schedule.epochs=1", "optimiser.rate=1e-9")
    assert "val WER 0.0%" in further.err


def test_every_part_can_be_the_users_own_and_exports_for_any_length():
    model = own_model()
    info = write_model_folder(model, tiny_info(model), "model")
    stored = ModuleNetwork(*load_module("model"))
    forget()
    video, audio = random_clip(info, 33)
    for clip in [(video, audio), (video, None), (None, audio)]:
        want = ModuleNetwork(model, info).run(*clip).log_probs
        for network in (OnnxNetwork("model"), stored):
            np.testing.assert_allclose(network.run(*clip).log_probs, want, atol=1e-4)


def test_a_fusion_of_another_width_needs_both_streams():
    with pytest.raises(ModelError, match="needs_both=true"):
        own_model(fusion={"kind": "Join", "width": 6})
    model = own_model(fusion={"kind": "Join", "width": 6, "needs_both": True})
    assert write_model_folder(model, tiny_info(model), "model").needs_both


def test_a_modules_own_keys_are_not_lipreads():
    video = {"kind": "Pixels", "pixels": 88 * 88, "causal": True}
    assert not own_model(video=video, audio=None, backend={"kind": "dense"}).architecture.causal


def test_an_own_front_end_can_be_frozen_and_cached(fit):
    video = "model.video={kind='Pixels', view={height=8, width=8}, pixels=64}"
    run = fit(Path("run"), video, "frozen=video.trunk", "data.cached_copies=1")
    first, last = run.load("last")[0].history
    assert last["train loss"] < first["train loss"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("strides", r"Faulty: must return .* \[1, 4, 16\], not \[1, 2, 16\]"),
        ("counts", "traced at 4 frames, it fails at 2"),
        ("branches", "fails at 400: its ONNX form gives different outputs"),
        ("transforms", "cannot be traced.*fft"),
    ],
)
def test_a_module_that_would_read_wrongly_is_not_exported(fault, message, capfd):
    video = ARCHITECTURES["motion"]["video"]
    model = own_model(video=video, audio=None, backend={"kind": "Faulty", "fault": fault})
    with pytest.raises(ModelError, match=message):
        write_model_folder(model, tiny_info(model), "model")
    assert not Path("model").exists()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("kind='nowhere:Net'", "No module named 'nowhere'"),
        ("kind='torch.nn:Nothing'", "has no attribute 'Nothing'"),
        ("kind='pathlib:Path'", "not a subclass of torch.nn.Module"),
        ("kind='torch.nn:Identity'", "needs an integer attribute `width`"),
        ("kind='Stock', dpeth=2", r"Stock\(width\): got an unexpected keyword argument 'dpeth'"),
        ("kind='Stuck'", "model.backend: .*'Stuck'.* 'conformer', .* 'module:Class'"),
    ],
)
def test_a_mistake_in_naming_a_module_gets_one_line(fit, table, message):
    with pytest.raises(LipreadError, match=message):
        fit(Path("run"), f"model.backend={{{table}}}")
    assert not Path("run").exists()
