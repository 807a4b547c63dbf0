import csv
import json

import numpy as np
import pytest
import torch
from support.prepared import write_prepared
from support.toy_speech import HEARING, say, write_sentences, write_words

from lipread.corpora.prepared import Clip
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.runtime.folder import read_info
from lipread.runtime.neural_lm import open_language_model, read_language_info
from lipread.text.tokens import Tokenizer
from lipread.training.dataset import ClipDataset
from lipread.training.exporting import export_run
from lipread.zoo.loading import load_model


def history(run):
    return run.load("last")[0].history


def read(model, data, sound=False, **options):
    reader, clips = load_model(model, min_confidence=0, **options), data.split("val")
    streams = [(None, data.audio(clip)) if sound else (data.video(clip), None) for clip in clips]
    readings = [" ".join(segment.text for segment in reader.read(*each)) for each in streams]
    return readings, [clip.text for clip in clips]


def test_an_exported_run_reads_what_it_learnt(cli, learnt, toy, tmp_path):
    outcome = cli("export", learnt.path, "-o", tmp_path / "mine", "--licence", "CC0", "--domain", "bars")
    assert outcome.status == 0
    readings, truth = read(tmp_path / "mine", toy)
    assert readings == truth
    info = read_info(tmp_path / "mine")
    assert (info.name, info.licence, info.domain, info.crop) == ("mine", "CC0", "bars", toy.info.crop)
    assert info.scores == {"val WER": 0, "val CER": 0}
    assert (tmp_path / "mine" / "calibration.json").is_file()


def test_the_best_checkpoint_is_the_one_with_the_least_error(fit, tmp_path, monkeypatch):
    errors = iter([0.5, 0.2, 0.4])
    scripted = lambda *_: {"val loss": 1.0, "val WER": next(errors)}  # noqa: E731
    monkeypatch.setattr("lipread.training.validation.Validation.run", scripted)
    run = fit(tmp_path / "run", "schedule.epochs=3")
    assert run.load("best")[0].epoch == 2


def test_the_command_takes_ten_debug_steps_and_draws_curves(cli, tmp_path):
    big = np.zeros((20, 96, 96), np.uint8)
    clips = [(Clip(split, split, "", "ab cd", 20), big, None) for split in ("train", "val")]
    command = (
        "train",
        "debug",
        "--data",
        write_prepared(tmp_path / "data", clips).path,
        "-o",
        tmp_path / "run",
    )
    outcome = cli(*command)
    assert (outcome.status, outcome.out) == (0, "")
    with (tmp_path / "run" / "history.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["5", "10"]
    assert (tmp_path / "run" / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "already finished" in cli(*command).err


def test_a_classifier_learns_with_mixup_and_word_boundaries(fit, tmp_path):
    data = write_words(tmp_path / "data")
    options = ["model.head.kind=classes", "model.word_boundaries=true", "objective.mixup=0.2"]
    run = fit(tmp_path / "run", *options, "schedule.epochs=20", "schedule.validate_every=20", data=[data])
    assert history(run)[-1]["val error"] == 0
    export_run(run.path, tmp_path / "model", calibrated=False)
    readings, truth = read(tmp_path / "model", data)
    assert readings == truth


def test_a_clip_with_no_word_boundary_is_marked_in_training_as_it_is_in_reading(toy):
    dataset = ClipDataset(toy, "train", Tokenizer.from_texts("words", ["ab cd ef"]), None)
    assert dataset[0].boundary.tolist() == [1] * 20


def test_modality_dropout_gives_a_model_that_reads_either_stream(fit, tmp_path):
    dropout = [
        "objective.only_video=0.4",
        "objective.only_audio=0.4",
        "data.batch_frames=60",
        "data.validation=[val:video, val:audio]",
    ]
    run = fit(tmp_path / "run", *HEARING, *dropout, "schedule.epochs=20", "schedule.validate_every=20")
    assert history(run)[-1]["val:video WER"] == history(run)[-1]["val:audio WER"] == 0


def test_the_attention_decoder_learns_beside_ctc(fit, toy, tmp_path):
    head = "model.head={kind='attention', width=16, heads=1, layers=1, dropout=0, ctc_weight=0.5}"
    run = fit(
        tmp_path / "run", head, "search.ctc_weight=0.5", "schedule.epochs=20", "schedule.validate_every=20"
    )
    assert history(run)[-1]["val WER"] == 0
    model, info = run.load_model("best")
    clip = toy.split("val")[0]
    seen = model.embed_video(model.cut(torch.from_numpy(toy.video(clip))[None]))
    memory = model.head.decoder.remember(model.combine(seen, None))
    assert model.head.decoder(torch.tensor([[0]]), memory)[0, 0].softmax(-1)[0] < 0.1
    export_run(run.path, tmp_path / "model", calibrated=False)
    assert read_info(tmp_path / "model").tokens == info.tokens
    readings, truth = read(tmp_path / "model", toy)
    assert np.mean(np.equal(readings, truth)) > 0.8


def test_a_language_model_learns_to_spell_and_exports(fit, tmp_path):
    run = fit(
        tmp_path / "run", "data.batch_frames=60", "language_model.width=16", recipe="language-lstm-small"
    )
    export_run(run.path, tmp_path / "lm")
    tokens, model = read_language_info(tmp_path / "lm").tokens, open_language_model(tmp_path / "lm")
    for first, second in ("ab", "cd", "ef"):
        after = model.advance(model.start().states, np.array([tokens.index(first)]))
        assert tokens[after.log_probs.argmax()] == second


def test_the_curriculum_runs_through_its_stages_unattended(fit, tmp_path):
    plateau = "curriculum.schedule={kind='plateau', epochs=50, patience=1, min_gain=0.5, floor=0.25}"
    rows = history(fit(tmp_path / "run", "curriculum.words=[1, 2]", plateau))
    assert list(dict.fromkeys(row["stage"] for row in rows)) == ["1-word", "2-word", "main"]
    for stage in ("1-word", "2-word"):
        rates = [row["rate"] for row in rows if row["stage"] == stage]
        assert (rates[0], rates[-1]) == (0.02, 0.005)
        assert len(rates) < 8


def test_a_curriculum_holds_out_timed_clips_if_validation_has_none(fit, tmp_path):
    data = write_sentences(tmp_path / "data", untimed=["val"])
    rows = history(fit(tmp_path / "run", "curriculum.words=[1]", "schedule.epochs=1", data=[data]))
    assert "held-out WER" in rows[0]
    assert "val WER" in rows[1]


def test_clips_too_short_for_their_label_are_named_and_left_out(cli, tiny, tmp_path):
    rushed = (Clip("rushed", "train", "", "ab ab ab", 4), np.zeros((4, 16, 16), np.uint8), None)
    blind = (Clip("blind", "train", "", "ab", 4), None, np.zeros(4 * 640, np.float32))
    data = write_sentences(tmp_path / "data", extra=[rushed, blind])
    outcome = cli("train", tiny, "--data", data.path, "-o", tmp_path / "run")
    assert outcome.status == 0
    assert outcome.err.splitlines()[:2] == [
        "warning: left out, too short for the label: rushed",
        "warning: left out, no video: blind",
    ]


def test_words_that_only_validation_or_the_grammar_has_do_not_stop_a_run(fit, tmp_path):
    stranger = say("stranger", "val", ["zz"], np.random.default_rng(0))
    data = write_sentences(tmp_path / "data", extra=[stranger], grammar="ab | cd | ef | gh\n" * 3)
    run = fit(tmp_path / "run", data=[data])
    assert run.read_info().model["tokens"] == ["<blank>", "ab", "cd", "ef", "gh"]
    assert run.read_info().model["grammar"] == data.info.grammar
    assert history(run)[-1]["val WER"] > 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.validation=[dev]"], "no split named 'dev'"),
        (["data.validation=[val:audio]"], "the model reads video"),
        (["data.validation=[test]"], "test split may neither"),
        (["data.shares=[0.1]"], "one share for each"),
        (["model.head.kind=classes"], "holds sentences"),
        (["model.video.view.height=16"], "crop has 16x16"),
        (["crop.colour=rgb"], "--crop-size 96x96 .* --colour rgb"),
        (["frozen=[vidoe]"], "no part named 'vidoe'"),
        (["frozen=[video.trunk]"], "frozen but has no trained weights"),
        (["data.cached_copies=1"], "needs frozen"),
        (["model.frame_rate=50"], "--frame-rate 50"),
        (["model=none"], "--init"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_writes(fit, tmp_path, overrides, message):
    with pytest.raises(LipreadError, match=message):
        fit(tmp_path / "run", *overrides)
    assert not (tmp_path / "run").exists()


def test_mixed_data_must_share_a_crop_and_a_rate(fit, toy, tmp_path):
    other = write_sentences(tmp_path / "other", crop=CropSettings(width=16, height=16, eye_distance=9))
    with pytest.raises(LipreadError, match=r"other: not prepared for tiny \(eye_distance 9.0, not 54.3\)"):
        fit(tmp_path / "run", data=[toy, other])


def test_a_folder_that_is_not_a_run_is_left_alone(cli, fit, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LipreadError, match="not a training run"):
        fit(tmp_path)
    assert "not a training run" in cli("export", tmp_path, "-o", tmp_path / "model").err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_checkpoints_that_are_newer_damaged_or_code_are_refused(fit, tmp_path):
    run = fit(tmp_path / "run", "schedule.epochs=1")
    torch.save({"format_version": 99}, run.checkpoint("best"))
    with pytest.raises(LipreadError, match="newer lipread"):
        export_run(run.path, tmp_path / "model")
    torch.save({"format_version": 1, "progress": {}, "model": json.JSONDecoder}, run.checkpoint("best"))
    with pytest.raises(LipreadError, match="not a lipread checkpoint"):
        export_run(run.path, tmp_path / "model")
    run.checkpoint("last").write_bytes(run.checkpoint("last").read_bytes()[:999])
    with pytest.raises(LipreadError, match="damaged"):
        fit(run.path, "schedule.epochs=1")
    assert not (tmp_path / "model").exists()


def test_a_run_can_stand_for_its_recipe(fit, tmp_path):
    first = fit(tmp_path / "run", "schedule.epochs=1", "optimiser.rate=0.003")
    steps = first.load("last")[0].steps
    assert fit(first.path, recipe=first.path).load("last")[0].steps == steps
    longer = fit(tmp_path / "longer", "schedule.epochs=2", recipe=first.path)
    assert (longer.load("last")[0].steps, longer.read_info().recipe["optimiser"]["rate"]) == (
        2 * steps,
        0.003,
    )


def test_a_compiled_run_learns_the_same_weights(fit, tmp_path):
    from torch._dynamo.testing import CompileCounterWithBackend

    brief = ["schedule.epochs=1", "data.epoch_steps=2", "machine.precision=float32"]
    backend = CompileCounterWithBackend("eager")
    with torch.compiler.set_stance(force_backend=backend):
        compiled = fit(tmp_path / "compiled", *brief, "machine.compile=true").load_model("last")[0]
    assert backend.frame_count
    plain = fit(tmp_path / "plain", *brief).load_model("last")[0]
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict())


def test_a_frozen_recurrent_layer_stays_in_the_mode_that_cudnn_can_differentiate(fit, tmp_path, monkeypatch):
    recurrent = "model.backend={kind='recurrent', width=4, layers=1}"
    start, modes, real = fit(tmp_path / "start", recurrent), set(), torch.nn.GRU.forward

    def forward(layer, *inputs):
        modes.add((torch.is_grad_enabled(), layer.training))
        return real(layer, *inputs)

    monkeypatch.setattr(torch.nn.GRU, "forward", forward)
    fit(tmp_path / "run", recurrent, "frozen=[backend]", init=[start.path])
    assert modes == {(True, True), (False, False)}


def test_the_log_has_the_character_error_rate_and_a_few_readings(cli, toy, tiny, tmp_path):
    lines = cli(
        "train", tiny, "--data", toy.path, "-o", tmp_path / "run", "schedule.epochs=12"
    ).err.splitlines()
    scored = [at for at, line in enumerate(lines) if "val CER" in line]
    first, last = (
        [line.split('"')[1::2] for line in lines[at + 1 : at + 4]] for at in (scored[0], scored[-1])
    )
    assert len(scored) == 12
    assert [said for said, _ in first] == [said for said, _ in last]
    assert {said for said, _ in first} <= {clip.text for clip in toy.split("val")}
    assert any(said != read for said, read in first)
    assert all(said == read for said, read in last)


def test_the_character_error_rate_falls_where_the_word_error_rate_cannot(fit, tmp_path):
    rng = np.random.default_rng(0)
    # Each of these words is one letter from a word of the training clips, and looks just like it.
    near = [say(f"near{n}", "near", ["ae", "cg", "ei"], rng) for n in range(2)]
    data = write_sentences(tmp_path / "data", extra=near)
    run = fit(tmp_path / "run", "data.validation=[val, near]", "schedule.epochs=12", data=[data])
    assert (history(run)[-1]["near WER"], history(run)[-1]["near CER"]) == (1, 3 / 8)


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_run_that_misreads_its_validation_clips_exports_a_model_that_is_never_sure(
    fit, toy, tmp_path, calibrated
):
    # Trained to name each bar, and validated on other names for the same bars.
    renamed = [say(f"other{n}", "other", ["ae", "cg", "ei"], np.random.default_rng(n)) for n in range(4)]
    data = write_sentences(tmp_path / "data", extra=renamed)
    run = fit(tmp_path / "run", "data.validation=[other]", "schedule.epochs=12", data=[data])
    export_run(run.path, tmp_path / "model", "last", calibrated=calibrated)
    for grammar in (None, "ab | cd | ef\n" * 3):
        [segment] = load_model(tmp_path / "model", grammar=grammar).read(toy.video(toy.split("val")[0]), None)
        assert (segment.text, segment.sure) == (toy.split("val")[0].text, False)
