"""What can be done with a run's folder."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from lightning.fabric.loggers import CSVLogger
from matplotlib.figure import Figure
from support.tiny_models import SWINLIP, tiny_info, tiny_model
from support.toy_speech import write_sentences
from tensorboardX.proto.event_pb2 import Event

from lipread.corpora.prepared import Clip
from lipread.errors import LipreadError
from lipread.evaluation.results import Evaluation
from lipread.models.export import write_model_folder
from lipread.models.systems import SwinLipDecoder
from lipread.training.exporting import export_run
from lipread.training.initialisation import load_swinlip
from lipread.zoo.loading import load_model
from lipread.zoo.locating import find_model


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_finished_run_goes_on_when_given_more_epochs(fit):
    first = fit("run", "curriculum.words=[1]", "curriculum.schedule.epochs=1").load("last")[0].history
    longer = fit("run", "schedule.epochs=6", recipe="run").load("last")[0].history
    assert longer[:3] == first
    assert [row["epoch"] for row in longer[1:]] == [1, 2, 3, 4, 5, 6]
    assert longer[3]["train loss"] < first[1]["train loss"]
    assert longer[-1]["val loss"] < first[-1]["val loss"]
    assert fit("run", recipe="run").load("last")[0].history == longer
    with pytest.raises(LipreadError, match=r"started with schedule\.epochs=6"):
        fit("run", "schedule.epochs=4", recipe="run")


def test_a_plateau_that_ended_by_itself_says_why_it_takes_no_more(cli, fit, toy):
    steps = (
        fit("run", "schedule={kind='plateau', epochs=9, patience=1, min_gain=9, floor=1}")
        .load("last")[0]
        .steps
    )
    outcome = cli("train", "run", "--data", toy.path, "-o", "run", "schedule.epochs=20")
    assert "flat at the lowest rate after 2 epochs" in outcome.err
    assert f"{steps} steps" in outcome.err


@pytest.mark.parametrize("overrides", [[], ["optimiser.rate=0.5"]])
def test_the_best_checkpoint_is_kept_when_the_last_was_deleted(fit, learnt, overrides):
    shutil.copytree(learnt.path, "run", ignore=shutil.ignore_patterns("last.pt"))
    with pytest.raises(LipreadError, match=r"has no last\.pt.*--init run"):
        fit("run", *overrides, recipe="run")
    for name in ("best.pt", "run.json", "history.csv"):
        assert Path("run", name).read_bytes() == (learnt.path / name).read_bytes()


def test_a_run_notices_other_videos_with_the_same_text_and_lengths(fit):
    def prepare(name, grey, test_clips=0):
        clips = [("x", "train", grey), *((f"t{n}", "test", 0) for n in range(test_clips))]
        extra = [
            (Clip(id, split, "", "ab", 8), np.full((8, 16, 16), shade, np.uint8), None)
            for id, split, shade in clips
        ]
        return [write_sentences(Path(name), extra=extra)]

    steps = fit("run", data=prepare("data", 0)).load("last")[0].steps
    assert fit("run", data=prepare("moved", 0, test_clips=1)).load("last")[0].steps == steps
    with pytest.raises(LipreadError, match="started on other data"):
        fit("run", data=prepare("replaced", 200))


def test_threads_is_an_option_of_train(cli, toy, tiny):
    before = torch.get_num_threads()
    try:
        cli(
            "train",
            tiny,
            "--data",
            toy.path,
            "-o",
            "run",
            "--threads",
            2,
            "schedule.epochs=1",
            "data.epoch_steps=1",
        )
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_a_run_reads_as_its_best_checkpoint_and_is_exported_once(cli, fit, toy):
    def error_rate(output):
        outcome = cli("evaluate", "run", "--data", toy.path, "--split", "val", "-o", output)
        evaluation = Evaluation.read(Path(output))
        assert evaluation.model == "run"
        return evaluation.trials[0].scores["wer"], "exporting" in outcome.err

    early = fit("run", "schedule.epochs=1").load("best")[0].history[-1]["val WER"]
    assert early > 0
    assert [error_rate(name) for name in "ab"] == [(early, True), (early, False)]
    stale = find_model("run")
    fit("run", "schedule.epochs=14")
    assert error_rate("c") == (0, True)
    assert not stale.exists()


def test_a_language_models_run_goes_with_lm(fit, learnt, toy):
    fit(
        "text",
        "language_model.width=8",
        "tokens.kind=words",
        "schedule.epochs=1",
        recipe="language-lstm-small",
    )
    with pytest.raises(LipreadError, match="goes with --lm"):
        load_model("text")
    clip, reader = toy.split("val")[0], load_model(learnt.path, lm="text", beam_size=4, min_confidence=0)
    assert [segment.text for segment in reader.read(toy.video(clip), None)] == [clip.text]


def test_compare_overlays_runs_and_replaces_no_picture(cli, fit, learnt, monkeypatch):
    fit("_short", "schedule.epochs=1")
    shutil.copytree(learnt.path, "long")
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))
    outcome = cli("compare", "_short", "long")
    assert outcome.status == 0
    assert f"long: best at main, epoch {learnt.load('best')[0].epoch}," in outcome.out
    errors = figures[0].axes[1]
    assert [text.get_text() for text in errors.get_legend().get_texts()] == [
        "_short: val WER",
        "_short: val CER",
        "long: val WER",
        "long: val CER",
    ]
    assert list(errors.lines[2].get_ydata()) == [row["val WER"] for row in learnt.load("last")[0].history]
    Path("comparison.png").write_text("mine")
    assert "--overwrite" in cli("compare", "_short", "long").err
    assert Path("comparison.png").read_text() == "mine"
    Path("long/history.csv").write_text("step\n1")
    assert "not a run's history" in cli("compare", "_short", "long").err
    assert "two evaluations, or two or more" in cli("compare", "_short", ".").err


def test_export_writes_a_card_that_a_hub_can_read(learnt, toy):
    export_run(str(learnt.path), "model", calibrated=False, licence="CC BY 4.0", domain="a | <b>\nc")
    card = ModelCard.load("model/README.md")
    assert (card.data.license, card.data.library_name) == ("cc-by-4.0", "lipread")
    for row in (r"| Domain | a \| \<b\> c |", "| val WER | 0.0% |", "test: 20 clips", "video resnet"):
        assert row in card.text
    assert str(toy.path.parent) not in card.content


def test_a_trained_swinlip_loads_in_one_call(fit, learnt):
    model = tiny_model("swinlip")
    write_model_folder(model, tiny_info(model), "model")
    video = SWINLIP | {"view": {"height": 8, "width": 8, "mean": 0.3}, "window_sizes": (2, 1)}
    run = fit("run", *(f"model.video.{key}={json_like(value)}" for key, value in video.items()))
    for source, trained, side in (("model", model, 96), (run.path, run.load_model("best")[0], 16)):
        encoder, crops = load_swinlip(source), torch.randint(256, (2, 5, side, side))
        frames, lengths = encoder.preprocess(crops), torch.tensor([5, 3])
        want = trained.embed_video(trained.cut(crops), lengths)
        torch.testing.assert_close(encoder(frames, lengths), want, atol=1e-4, rtol=1e-4)
    assert SwinLipDecoder(encoder, "bigru", in_dim=16, num_classes=3, hidden_size=4)(frames).shape == (2, 3)
    with pytest.raises(LipreadError, match="not a SwinLip"):
        load_swinlip(learnt.path)


def json_like(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={each}" for key, each in value.items()) + "}"
    return list(value) if isinstance(value, tuple) else value


def tensorboard_scalars(folder, tag):
    """A record is its length, a checksum, an event and another checksum."""
    found = {}
    for data in map(Path.read_bytes, folder.glob("events.*")):
        while data:
            size = int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            found.update((event.step, each.simple_value) for each in event.summary.value if each.tag == tag)
    return found


def test_loggers_get_every_validation_and_may_change_on_resuming(fit):
    fit("run", "schedule.epochs=1")
    run = fit("run", "logger=tensorboard,csv", "schedule.epochs=3", loggers=[CSVLogger("mine", "", "")])
    losses = {row["step"]: row["val loss"] for row in run.load("last")[0].history[1:]}
    assert tensorboard_scalars(Path("run/tensorboard"), "val/loss") == pytest.approx(losses)
    assert list(tensorboard_scalars(Path("run/tensorboard"), "step/loss")) == [10]
    for path in ("run/csv/version_0/metrics.csv", "mine/metrics.csv"):
        assert {int(row["step"]): float(row["val/loss"]) for row in rows(path) if row["val/loss"]} == losses


def test_weights_and_biases_gets_its_options_and_one_id_for_a_run(fit, monkeypatch):
    made = []
    monkeypatch.setattr(
        "lightning.pytorch.loggers.WandbLogger", lambda **keys: made.append(keys) or CSVLogger("w")
    )
    for name, epochs in (("a", 1), ("a", 2), ("b", 1)):
        fit(name, "logger={kind='wandb', project='lips'}", f"schedule.epochs={epochs}")
    assert [(keys["name"], keys["project"]) for keys in made] == [("a", "lips"), ("a", "lips"), ("b", "lips")]
    assert made[0]["id"] == made[1]["id"] != made[2]["id"]


@pytest.mark.parametrize(
    ("logger", "message"),
    [
        ("{kind='mlflow', tracking_uri='nonsense://'}", "logger: mlflow: .*nonsense"),
        ("wandb", "pip install wandb"),
        ("tensorbord", "'tensorboard'"),
        ("{kind='csv', colour=1}", "'colour'"),
    ],
)
def test_a_logger_that_cannot_start_gets_one_line(fit, monkeypatch, logger, message):
    monkeypatch.setattr("lightning.pytorch.loggers.wandb._WANDB_AVAILABLE", False)
    with pytest.raises(LipreadError, match=message):
        fit("run", f"logger={logger}")
