"""What the first release wrote still opens whole. `release_0_1/make.py` says how it was made."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lipread.corpora.prepared import PreparedData
from lipread.drawing.clip import write_clip
from lipread.evaluation.results import Evaluation
from lipread.models.torch_network import ModuleNetwork, TorchNetwork
from lipread.phrases.book import PhraseBook
from lipread.runtime.neural_lm import open_language_model, read_language_info
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.training.run_folder import RunFolder

SENTENCES = ["go left", "stop now", "go now"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("release_0_1"), tmp_path / "stored"))


@pytest.fixture
def expected():
    with np.load("expected.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def streams():
    data = PreparedData("data")
    return data.video(data.split("val")[0]), data.audio(data.split("val")[0])


def assert_keeps(opened, stored):
    """Every stored value is there. Later versions may have more keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_keeps(opened[key], value)
    elif isinstance(stored, list):
        for ours, theirs in zip(opened, stored, strict=True):
            assert_keeps(ours, theirs)
    else:
        assert opened == stored


def assert_read_whole(record, path):
    stored = json.loads(Path(path).read_text())
    del stored["format_version"]
    assert_keeps(record.model_dump(mode="json"), stored)


def read_training_clips(cli, model, *options):
    outcome = cli("evaluate", model, "--data", "data", "--split", "train", "-o", "today", *options)
    assert outcome.status == 0, outcome.err
    return [result.hypothesis for result in Evaluation.read(Path("today")).trials[0].results]


def test_prepared_data(streams, expected):
    data = PreparedData("data")
    assert_read_whole(data.info, "data/prepared.json")
    assert [clip.text for clip in data.split("train")] == SENTENCES
    words = [(word.word, word.start, word.end) for word in data.split("val")[0].words]
    assert words == [("stop", 0.25, 0.679), ("left", 0.679, 0.985)]
    assert_allclose(streams[0].mean(axis=(1, 2)), expected["frame_means"], atol=0.05)
    assert_allclose(streams[1].reshape(31, -1).std(axis=1), expected["frame_loudness"], atol=1e-5)


@pytest.mark.parametrize("kind", [OnnxNetwork, TorchNetwork])
def test_a_model_folder_gives_the_same_outputs(kind, streams, expected):
    network = kind(Path("model"))
    assert_read_whole(network.info, "model/model.json")
    assert_allclose(network.run(streams[0], None).log_probs, expected["log_probs"], atol=1e-3)


def test_a_model_folder_trains_further(cli):
    options = ["schedule.epochs=1", "optimiser.rate=1e-9", "frozen=video.convolutions"]
    assert cli("train", "finetune", "--init", "model", "--data", "data", "-o", "tuned", *options).status == 0
    assert cli("export", "tuned", "-o", "again", "--no-calibrate").status == 0
    assert read_training_clips(cli, "again") == SENTENCES


def test_a_language_model_folder(cli, expected):
    assert_read_whole(read_language_info(Path("lm")), "lm/lm.json")
    assert_allclose(open_language_model(Path("lm")).start().log_probs, expected["lm_log_probs"], atol=1e-4)
    assert read_training_clips(cli, "model", "--lm", "lm", "--beam-size", 4) == SENTENCES


def test_an_unfinished_run_resumes_and_exports(cli, streams, expected):
    run = RunFolder(Path("run"))
    stored, recipe = json.loads(Path("run/run.json").read_text()), run.read_info().recipe
    old = stored.pop("recipe")
    assert_keeps(run.read_info().model_dump(mode="json"), stored)
    assert recipe["stages"]["video"]["schedule"] == old["solo"]["video"]["schedule"]
    assert recipe["augment"]["time_warp"] == old["augment"]["rubato"]
    assert recipe["frozen"] == ["audio", "head", "video", "head"]
    outputs = ModuleNetwork(*run.load_model("last")).run(*streams)
    assert_allclose(outputs.log_probs, expected["run_log_probs"], atol=1e-3)
    before = Path("run/history.csv").read_text().splitlines()
    outcome = cli("train", "run", "--data", "data", "-o", "run")
    assert outcome.status == 0, outcome.err
    assert "resuming at step 5, in the video stage" in outcome.err
    rows = list(csv.DictReader(Path("run/history.csv").read_text().splitlines()))
    assert [row["stage"] for row in rows] == ["audio", *["video"] * 3, *["main"] * 2]
    assert_keeps(rows[:2], list(csv.DictReader(before)))
    assert cli("export", "run", "-o", "exported", "--no-calibrate").status == 0


def test_an_evaluation_compares_with_a_new_one(cli):
    assert_read_whole(Evaluation.read(Path("evaluation")), "evaluation/evaluation.json")
    assert read_training_clips(cli, "model") == SENTENCES
    assert cli("compare", "evaluation", "today").status == 0


def test_a_phrase_book(cli):
    book = PhraseBook.read(Path("book.phrases"))
    assert {phrase: len(takes) for phrase, takes in book.phrases.items()} == {"Stop, now!": 1, "Gó left": 1}
    write_clip("go left", Path("take.mp4"), 0)
    outcome = cli("transcribe", "take.mp4", "--phrases", "book.phrases", "--min-confidence", 0)
    assert (outcome.status, outcome.out.strip()) == (0, "Gó left")
