import pytest
import torch
from support.toy_speech import HEARING, write_sentences, write_words

from lipread.errors import LipreadError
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


def test_data_with_another_rate_is_refused(fit, donor, tmp_path):
    data = write_sentences(tmp_path / "data")
    data.info = data.info.model_copy(update={"frame_rate": 20})
    with pytest.raises(LipreadError, match="--frame-rate 25"):
        fit(tmp_path / "run", data=[data], init=[donor])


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
