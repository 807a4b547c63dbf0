import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prepared import write_prepared

from lipread.corpora.prepared import Clip
from lipread.runtime.folder import read_info
from lipread.search.grammar import Grammar
from lipread.training.advice import advise, closed_grammar, diagnose
from lipread.training.run_folder import RunFolder


def curves(train, held_out, error=0.9):
    return [
        {
            "stage": "main",
            "epoch": epoch,
            "step": 50 * epoch,
            "train loss": a,
            "val loss": b,
            "val CER": 0,
            "val WER": error,
        }
        for epoch, (a, b) in enumerate(zip(train, held_out, strict=True), 1)
    ]


@pytest.mark.parametrize(
    ("train", "held_out", "verdict"),
    [
        ([3, 2.4, 2, 1.7, 1.6], [3, 2.5, 2.1, 1.8, 1.79], "still learning"),
        ([3, 2, 1, 0.5, 0.3], [3, 2, 1.8, 2, 2.2], "overfitting"),
        ([3, 2, 1, 0.5, 0.3], [3, 2, 1.8, 1.8, 1.8], "overfitting"),
        ([3, 3, 2.98, 2.97, 2.97], [3, 3, 3, 3, 3], "not learning"),
        ([3, 2, 1, 0.98, 0.97], [3, 2, 1.2, 1.2, 1.19], "levelled off"),
    ],
)
def test_the_verdict_follows_from_the_curves(train, held_out, verdict):
    assert diagnose(curves(train, held_out)).verdict == verdict
    assert diagnose(curves(train, held_out, error=0)) is None
    assert diagnose(curves(train[:1], held_out[:1])) is None


def test_a_few_flat_steps_are_not_taken_for_a_failure():
    assert (
        diagnose([row | {"step": row["epoch"]} for row in curves([3, 3], [3, 3])]).verdict
        == "too short to judge"
    )


def test_only_closed_speech_gets_a_grammar():
    learnt = ["Bin blue now.", "lay red now", "stop", "bin red soon"]
    assert (
        closed_grammar(learnt, ["stop", "lay red now"]) == "bin blue now\nbin red soon\nlay red now\nstop\n"
    )
    _, pattern = Grammar.parse(closed_grammar(learnt, ["lay blue soon"])).patterns
    assert [len(slot.alternatives) for slot in pattern] == [2, 2, 2]
    assert closed_grammar(learnt, ["lay blue soon", "red bin now"]) is None


@given(st.lists(st.text("ab |[#-", max_size=8), min_size=1))
def test_any_text_gives_a_grammar_that_parses_or_none(texts):
    if grammar := closed_grammar(texts, texts):
        assert Grammar.parse(grammar).patterns


def commands(outcome):
    return [
        shlex.split(line.partition(": lipread ")[2])
        for line in outcome.err.splitlines()
        if line[:2] == "  " and ": lipread " in line
    ]


def test_the_advised_commands_run_as_they_are_printed(cli, tiny, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = ["schedule.epochs=3", "optimiser.rate=3e-3", "--threads=1"]
    first = cli("train", tiny, "--data", toy.path, "-o", "my run", *changes)
    assert "still learning: from epoch 2 to 3" in first.err
    longer, with_grammar = commands(first)
    assert "machine.threads=1" in longer and cli(*longer).status == 0
    assert RunFolder("my run").load("last")[0].history[-1]["epoch"] == 6
    assert cli(*with_grammar, "--no-calibrate").status == 0
    assert read_info("MODEL").grammar == "ab | cd | ef\n" * 3
    (tmp_path / "other.txt").write_text("zz")
    assert (
        "other.txt: the model's tokens cannot"
        in cli("export", "my run", "-o", "x", "--grammar", "other.txt").err
    )


def test_a_run_that_overfits_is_pointed_to_the_bundled_encoder_only_if_that_fits(fit, learnt, tmp_path):
    overfit = curves([3, 2, 1, 0.5, 0.3], [3, 2, 1.8, 2, 2.2])
    assert advise(learnt, overfit, ["tiny.toml", "--data=d"])[1] == "  add data, or augment it more"
    clips = [
        (Clip(split, split, "", "ab", 8), np.zeros((8, 96, 96), np.uint8), None) for split in ("train", "val")
    ]
    run = fit(tmp_path / "run", "schedule.epochs=1", data=[write_prepared(tmp_path / "data", clips)])
    line = advise(run, overfit, ["tiny.toml", "--data=d", "seed=1", "data.validation=dev"])[1]
    assert line.endswith(
        f"swinlip-conformer-small --data=d data.validation=dev --init grid -o {run.path}-grid"
    )
