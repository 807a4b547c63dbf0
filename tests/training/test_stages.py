import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.prepared import write_prepared
from support.toy_speech import HEARING, WORDS, write_sentences, write_words

from lipread.errors import LipreadError
from lipread.text.tokens import Tokenizer
from lipread.training import objective
from lipread.training.batch import collate
from lipread.training.dataset import ClipDataset
from lipread.training.recipe_files import read_recipe
from lipread.training.run_folder import RunFolder
from lipread.training.speech_task import SpeechTask

VOTING = [
    *HEARING,
    "model.video.encoder={kind='convolution', width=16, depth=1, reach=1}",
    "model.backend.kind=dense",
    "model.fusion={kind='vote', reach=8}",
    "stages.sound={reads='audio', frozen=[], schedule={epochs=8, validate_every=8}}",
    "stages.lips={reads='video', frozen=['head'], schedule={epochs=16, validate_every=16}}",
    "frozen=[video, audio, head]",
    "schedule={epochs=12, validate_every=12}",
    "augment.spoil_sound=0.5",
]


@pytest.fixture(scope="module")
def voted(fit, tmp_path_factory):
    """The run, and the model as each stage left it."""
    run, after = RunFolder(tmp_path_factory.mktemp("voted") / "run"), {}

    def watch(done, total):
        if run.checkpoint("last").exists() and (stage := run.load("last")[0].stage) not in after:
            after[stage] = run.load_model("last")[0]

    fit(run.path, *VOTING, on_step=watch)
    return run, after[1], after[2], run.load_model("last")[0]


def changed_parts(before, after):
    theirs = after.state_dict()
    return {
        name.split(".")[0] for name, value in before.state_dict().items() if not value.equal(theirs[name])
    }


def test_each_stream_learns_alone_and_then_only_the_gate_does(voted):
    run, heard, seen, final = voted
    assert changed_parts(heard, seen) == {"video"}
    assert changed_parts(seen, final) == {"fusion"}
    audio, video, both = run.load("last")[0].history
    assert max(audio["val:audio WER"], video["val:video WER"], both["val WER"]) < 0.2


def test_a_stream_alone_is_read_without_the_gate(voted):
    features = torch.randn(1, 9, 16)
    assert voted[3].fuse(features, None) is features
    assert voted[3].fuse(None, features) is features


def test_a_voting_model_becomes_a_classifier(fit, voted, tmp_path):
    data = write_words(tmp_path / "data")
    run = fit(tmp_path / "run", "schedule.epochs=1", recipe="finetune", data=[data], init=[voted[0].path])
    assert run.load_model("last")[1].head == "classes"


def test_a_vote_needs_no_back_end(fit, tmp_path):
    with pytest.raises(LipreadError, match="no back end"):
        fit(tmp_path / "run", *HEARING, "model.fusion.kind=vote")


SHORT = ["stages.sound.schedule.epochs=2", "stages.lips.schedule.epochs=2", "schedule.epochs=2"]


@pytest.mark.parametrize("stopped_in", [0, 1, 2])
def test_a_run_resumes_in_any_stage_to_the_same_weights(fit, tmp_path, stopped_in):
    settings, seen = [*VOTING, *SHORT, "data.epoch_steps=2", "machine.checkpoint_seconds=0"], []

    def stop(done, total):
        seen.append(done)
        if len(seen) == 4 * stopped_in + 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "stopped", *settings, on_step=stop)
    assert RunFolder(tmp_path / "stopped").load("last")[0].stage == stopped_in
    resumed, whole = (fit(tmp_path / name, *settings).load_model("last")[0] for name in ("stopped", "whole"))
    assert not changed_parts(resumed, whole)


def test_a_stage_loads_the_parts_that_it_names(fit, voted, tmp_path):
    run = fit(tmp_path / "run", *VOTING, *SHORT, f"init={{audio='{voted[0].path}'}}")
    assert changed_parts(voted[0].load_model("best")[0], run.load_model("last")[0]) == {
        "video",
        "fusion",
        "head",
    }


def test_each_stage_draws_from_the_corpora_that_it_names(fit, toy, tmp_path, monkeypatch):
    drawn, loss = {}, SpeechTask.loss

    def watch(task, stage, batch, rng):
        drawn.setdefault(stage.name, []).extend("x" in text for text in batch.texts)
        return loss(task, stage, batch, rng)

    monkeypatch.setattr(SpeechTask, "loss", watch)
    corpora = {"other": write_sentences(tmp_path / "data", words=("xa", "xb")), "toy": toy}
    stages = ["stages.first.shares={other=1}", "data.shares={toy=3, other=1}", "data.epoch_clips=40"]
    run = fit(tmp_path / "run", *stages, "schedule.epochs=1", data=corpora)
    assert (sum(drawn["first"]), sum(drawn["main"]), len(drawn["main"])) == (40, 10, 40)
    assert run.read_info().data[0] == str(toy.path.resolve())
    with pytest.raises(LipreadError, match="give --data other=FOLDER"):
        fit(tmp_path / "lacking", *stages, data={"toy": toy})
    with pytest.raises(LipreadError, match=r"--data third: .* only from toy, other"):
        fit(tmp_path / "surplus", *stages, data=corpora | {"third": toy})


def test_the_lips_learn_to_predict_the_sound_of_unlabelled_clips(fit, toy, tmp_path):
    clips = [(replace(c, text="", words=()), toy.video(c), toy.audio(c)) for c in toy.split("train")]
    corpora = {"toy": toy, "unlabelled": write_prepared(tmp_path / "unlabelled", clips, crop=toy.info.crop)}
    with pytest.raises(LipreadError, match="no transcript"):
        fit(tmp_path / "refused", data=corpora)
    shares = "data.shares={toy=1e-9, unlabelled=1}"
    run = fit(tmp_path / "run", shares, "objective.sound_loss=1", "schedule.epochs=8", data=corpora)
    first, *_, last = (row["train loss"] for row in run.load("last")[0].history)
    assert 0 < last < 0.7 * first


def test_mixup_blends_the_sound_that_the_lips_predict(fit, toy, tmp_path, monkeypatch):
    model, _ = fit(tmp_path / "run", "objective.sound_loss=1", "schedule.epochs=1").load_model("last")
    view = model.architecture.video.view
    dataset = ClipDataset(toy, "train", Tokenizer.from_texts("words", WORDS), view, predict_sound=True)
    batch, given = collate([dataset[0], dataset[1]]), []
    monkeypatch.setattr(objective, "sound_error", lambda predicted, targets: given.append(targets) or 0)
    rng = SimpleNamespace(beta=lambda *_: 0.25, permutation=lambda count: np.array([1, 0]))
    objective.batch_loss(model, batch, objective.ObjectiveSettings(sound_loss=1, mixup=1), rng)
    first, second = batch.sound_targets
    assert not torch.allclose(first, second, equal_nan=True)
    torch.testing.assert_close(given[0][0], 0.25 * first + 0.75 * second, equal_nan=True)


def test_keys_that_are_newer_than_a_run_stay_at_their_defaults(fit, tmp_path):
    run = fit(tmp_path / "run", "schedule.epochs=1")
    steps, stored = run.load("last")[0].steps, json.loads((run.path / "run.json").read_text())
    del stored["recipe"]["data"]["min_epoch_clips"], stored["recipe"]["stages"], stored["provenance"]
    (run.path / "run.json").write_text(json.dumps(stored))
    for epochs in (2, 3):
        fit(run.path, "data.min_epoch_clips=600", f"schedule.epochs={epochs}")
        assert run.load("last")[0].steps == epochs * steps
    with pytest.raises(LipreadError, match=r"started with data\.batch_frames=100"):
        fit(run.path, "data.batch_frames=50", "schedule.epochs=3")


def test_a_resume_minds_the_order_of_stages_and_shares_but_not_of_named_data(fit, toy, tmp_path):
    data = {"toy": toy} | {
        name: write_sentences(tmp_path / name, words=(name, "ab")) for name in ("xa", "xb")
    }
    first, second, shares = "stages.a.frozen=[]", "stages.b.frozen=[]", "data.shares={toy=1, xa=1, xb=1}"
    quick = ["schedule.epochs=1", "data.epoch_steps=1"]
    run = fit(tmp_path / "run", *quick, first, second, shares, data=data)
    fit(run.path, *quick, first, second, shares, data=dict(reversed(data.items())))
    assert run.read_info().data_names == ("toy", "xa", "xb")
    for changes, given, message in (
        ([second, first, shares], data, "stages a, b, in that order"),
        ([first, second, "data.shares={toy=1, xb=1, xa=1}"], data, "shares toy, xa, xb, in that order"),
        ([first, second, shares], {"toy": toy, "xb": data["xa"], "xa": data["xb"]}, "on other data"),
    ):
        with pytest.raises(LipreadError, match=message):
            fit(run.path, *quick, *changes, data=given)


def test_an_override_removes_a_stage_or_a_corpus():
    table = read_recipe(
        "grid", ["stages.sound=none", "data.shares.drawn=none", "stages.lips.shares.drawn=none"]
    )
    assert list(table["stages"]) == ["landmarks", "lips", "joint"]
    assert list(table["data"]["shares"]) == ["video"]
    assert list(table["stages"]["lips"]["shares"]) == ["video", "landmarks"]
    with pytest.raises(
        LipreadError, match=r"stages\.suond: there is none to remove; there are landmarks, sound"
    ):
        read_recipe("grid", ["stages.suond=none"])
