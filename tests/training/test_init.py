import shlex

import pytest
import torch
from support.toy_speech import HEARING, write_sentences, write_words

from lipread import drawing
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.models.video.resnet import ResNetTrunk
from lipread.training.exporting import export_run
from lipread.training.run_folder import RunFolder

STILL = ["optimiser.rate=1e-9", "schedule.epochs=1"]


def same_weights(ours, theirs):
    pairs = zip(ours.parameters(), theirs.parameters(), strict=True)
    return all(one.shape == other.shape and torch.allclose(one, other, atol=1e-6) for one, other in pairs)


@pytest.fixture(scope="module")
def donor(learnt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("donor") / "model"
    export_run(learnt.path, folder, calibrated=False, licence="CC BY 4.0")
    return folder


def test_a_front_end_of_another_kind_is_taken_only_by_name(fit, learnt, donor, tmp_path):
    with pytest.raises(LipreadError, match="--init video=MODEL"):
        fit(tmp_path / "run", *STILL, recipe="debug", init=[donor])
    model, _ = fit(tmp_path / "run", *STILL, recipe="debug", init=[f"video={donor}"]).load_model("last")
    assert same_weights(model.video, learnt.load_model("best")[0].video)
    with pytest.raises(LipreadError, match="has no such part"):
        fit(tmp_path / "deaf", *STILL, init=[f"audio={donor}"])


def test_a_recipe_with_no_model_fine_tunes_the_one_that_it_is_given(fit, learnt, donor, tmp_path):
    model, info = fit(tmp_path / "run", *STILL, recipe="finetune", init=[donor]).load_model("last")
    assert same_weights(model, learnt.load_model("best")[0])
    assert info.licence == "CC BY 4.0"


def test_other_tokens_get_a_new_head(fit, learnt, donor, tmp_path):
    data = write_sentences(tmp_path / "data", words=("xa", "xb", "xc"))
    model, info = fit(tmp_path / "run", *STILL, data=[data], init=[donor]).load_model("last")
    before, _ = learnt.load_model("best")
    assert info.tokens[1:] == ("xa", "xb", "xc")
    assert same_weights(model.backend, before.backend)
    assert not same_weights(model.head, before.head)


def test_a_sentence_model_becomes_a_classifier_on_classes(fit, learnt, donor, tmp_path):
    data = write_words(tmp_path / "data")
    model, info = fit(tmp_path / "run", *STILL, recipe="finetune", data=[data], init=[donor]).load_model(
        "last"
    )
    assert info.head == "classes"
    assert same_weights(model.video, learnt.load_model("best")[0].video)


def test_a_trunk_is_taken_as_it_is_under_a_new_encoder(fit, learnt, donor, tmp_path):
    other = ["model.video.widths=[8]", "model.video.activation=relu", "model.video.encoder.kind=recurrent"]
    model, _ = fit(tmp_path / "run", *STILL, *other, "model.video.encoder.width=4", init=[donor]).load_model(
        "last"
    )
    assert (model.architecture.video.activation, model.video.width) == ("swish", 8)
    assert same_weights(model.video.trunk, learnt.load_model("best")[0].video.trunk)


def test_data_at_another_crop_and_rate_gets_one_command_that_mends_both(cli, tiny, donor, tmp_path):
    for split in ("train", "val"):
        (tmp_path / "videos" / split).mkdir(parents=True)
        drawing.write_clip(f"{split} ab", tmp_path / "videos" / split / "a.mp4")
        (tmp_path / "videos" / split / "a.txt").write_text("ab")
    wrong = write_sentences(
        tmp_path / "wrong",
        corpus="folder",
        crop=CropSettings(width=16, height=16, eye_distance=9),
        frame_rate=25,
    )
    info = wrong.path / "prepared.json"
    info.write_text(wrong.info.model_copy(update={"frame_rate": 20}).model_dump_json())
    train = ["train", tiny, "--init", donor, "-o", tmp_path / "run", *STILL, "--data"]
    [line] = cli(*train, wrong.path).err.splitlines()
    assert "eye_distance 9.0, not 54.3; frame rate 20, not 25" in line
    places = {"SOURCE": tmp_path / "videos", "NEW": tmp_path / "new"}
    command = [places.get(word, word) for word in shlex.split(line.partition("run: lipread")[2])]
    assert cli(*command, "--workers", 1).status == 0
    assert cli(*train, tmp_path / "new").status == 0


def test_the_parts_that_are_taken_are_listed_with_what_they_change(cli, tiny, toy, donor, tmp_path):
    changes = ["model.video.widths=[8]", "model.backend={kind='recurrent', width=4, layers=1}"]
    outcome = cli(
        "train", tiny, "--init", donor, "--data", toy.path, "-o", tmp_path / "run", *STILL, *changes
    )
    assert outcome.err.splitlines()[:3] == [
        "from model: video.trunk",
        "video has its widths in place of the recipe's",
        "new parts: backend, head",
    ]


def test_a_part_whose_weights_do_not_fit_keeps_the_recipes_design(fit, donor, tmp_path):
    wider = ["model.video.encoder={kind='recurrent', width=3}", "model.backend={width=24, depth=2}"]
    deep = fit(tmp_path / "deep", *STILL, "model.backend={width=8, depth=3}")
    model, _ = fit(tmp_path / "run", *STILL, *wider, init=[deep.path]).load_model("last")
    assert (model.architecture.backend.width, model.architecture.backend.depth) == (24, 2)
    with pytest.raises(LipreadError, match="--init deep: none of its parts is used"):
        fit(tmp_path / "both", *STILL, init=[donor, deep.path])


@pytest.mark.parametrize("part", ["", "video="])
def test_a_streaming_recipe_refuses_a_front_end_that_looks_ahead(fit, donor, tmp_path, part):
    with pytest.raises(LipreadError, match="its video reads later frames, and this recipe streams"):
        fit(tmp_path / "run", "model.video.streaming=true", init=[f"{part}{donor}"])


def test_a_card_names_every_ancestor_with_its_data_and_licence(fit, donor, tmp_path):
    others = write_sentences(tmp_path / "data", words=("xa", "xb"), corpus="ward")
    parent = fit(tmp_path / "parent", *STILL, "licence=MIT", data=[others], init=[donor])
    child = fit(tmp_path / "child", *STILL, init=[f"video={parent.path}"])
    fit(child.path, "schedule.epochs=2", recipe=child.path)
    export_run(child.path, tmp_path / "model", calibrated=False)
    card = (tmp_path / "model/README.md").read_text()
    assert "| parent | video.trunk | ward: 20 clips, 0.3 minutes | MIT; CC BY 4.0 |" in card
    assert "| model | video.trunk, backend, to parent | test: 20 clips, 0.3 minutes | CC BY 4.0 |" in card
    assert "| Licence | MIT; CC BY 4.0 |" in card
    assert str(tmp_path) not in card + (tmp_path / "model/provenance.json").read_text()


def test_a_stages_donor_is_checked_before_the_first_stage_and_credited(fit, donor, tmp_path):
    staged = [*STILL, "stages.first.schedule.epochs=1"]
    others = [write_sentences(tmp_path / "data", words=("xa", "xb", "xc"))]
    for init, more, data, message in (
        ("head='nowhere'", [], None, "no such model"),
        (f"head='{donor}'", [], others, "has other tokens"),
        (f"backend='{donor}'", ["model.backend.depth=2"], None, "has no backend of this model's design"),
    ):
        with pytest.raises(LipreadError, match=message):
            fit(tmp_path / "run", *staged, f"init={{{init}}}", *more, data=data)
        assert not (tmp_path / "run").exists()
    run = fit(tmp_path / "run", *staged, f"init={{head='{donor}'}}")
    export_run(run.path, tmp_path / "model", calibrated=False)
    card = (tmp_path / "model/README.md").read_text()
    assert "| Licence | CC BY 4.0 |" in card
    assert "| model | head |" in card


def test_features_are_cached_from_the_trunk_that_a_stage_loads(fit, donor, tmp_path):
    other = fit(tmp_path / "other", *STILL, "seed=1")
    staged = ["frozen=[video.trunk]", "optimiser.rate=1e-3", f"init={{'video.trunk'='{donor}'}}"]
    staged += [f"stages.first.init={{'video.trunk'='{other.path}'}}"]
    plain, cached = (
        [row["val loss"] for row in fit(tmp_path / name, *staged, *more).load("last")[0].history]
        for name, more in (("plain", []), ("cached", ["data.cached_copies=1"]))
    )
    assert cached == pytest.approx(plain, rel=0.01)
    with pytest.raises(LipreadError, match=r"stage first: data\.cached_copies needs frozen"):
        fit(tmp_path / "thawed", *staged, "data.cached_copies=1", "stages.first.frozen=[]")


def test_two_streams_join_with_their_encoders_frozen_and_then_released(fit, learnt, tmp_path):
    hearing = fit(tmp_path / "hearing", *HEARING, "model.video=none")
    heard, seen = hearing.load_model("best")[0], learnt.load_model("best")[0]
    task = ["model.fusion.kind=concatenate", "curriculum.words=[1]", "curriculum.frozen=[video, audio]"]
    joint, after_curriculum = RunFolder(tmp_path / "joint"), []

    def watch(done, total):
        if not after_curriculum and joint.checkpoint("last").exists() and joint.load("last")[0].stage:
            after_curriculum.append(joint.load_model("last")[0])

    fit(joint.path, *HEARING, *task, init=[learnt.path, hearing.path], on_step=watch)
    frozen, released = after_curriculum[0], joint.load_model("last")[0]
    torch.testing.assert_close(frozen.video.state_dict(), seen.video.state_dict(), rtol=0, atol=0)
    assert same_weights(frozen.audio, heard.audio)
    assert not same_weights(frozen.backend, seen.backend)
    assert not same_weights(released.video, seen.video)
    assert not same_weights(released.audio, heard.audio)
    start, _ = fit(tmp_path / "start", *HEARING, *STILL, init=[learnt.path, hearing.path]).load_model("last")
    assert same_weights(start.backend, seen.backend)


def test_cached_features_give_the_same_run_with_one_pass_of_the_trunk(fit, donor, tmp_path, monkeypatch):
    frozen = ["frozen=[video.trunk]", "optimiser.rate=1e-3", "curriculum.words=[2]"]
    plain = fit(tmp_path / "plain", *frozen, init=[donor]).load("last")[0].history
    calls, forward = [], ResNetTrunk.forward
    monkeypatch.setattr(ResNetTrunk, "forward", lambda *given: calls.append(1) or forward(*given))
    cached = fit(tmp_path / "cached", *frozen, "data.cached_copies=1", init=[donor]).load("last")[0].history
    assert len(calls) == 26
    for column in ("train loss", "val loss"):
        assert [row[column] for row in cached] == pytest.approx(
            [row[column] for row in plain], rel=0.01, abs=1e-3
        )
