import pytest
import torch
from support.toy_speech import HEARING, write_words

from lipread.errors import LipreadError
from lipread.training.run_folder import RunFolder

VOTING = [
    *HEARING,
    "model.video.encoder={kind='convolution', width=16, depth=1, reach=1}",
    "model.backend.kind=dense",
    "model.fusion={kind='vote', reach=8}",
    "solo.audio.schedule={epochs=8, validate_every=8}",
    "solo.video.schedule={epochs=16, validate_every=16}",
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


def test_solo_stages_need_a_vote_and_a_vote_needs_no_back_end(fit, tmp_path):
    with pytest.raises(LipreadError, match="solo stages need"):
        fit(tmp_path / "run", *HEARING, "solo.audio.schedule.epochs=1")
    with pytest.raises(LipreadError, match="no back end"):
        fit(tmp_path / "run", *HEARING, "model.fusion.kind=vote")
