import csv
import json
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prepared import write_prepared
from support.tiny_models import random_clip, tiny_info, tiny_model

from lipread.corpora.prepared import Clip
from lipread.evaluation.conditions import Voices, conditions
from lipread.evaluation.error_analysis import by_length, confusions
from lipread.evaluation.metrics import calibration_error, count_errors, summarise
from lipread.evaluation.report import describe, describe_differences
from lipread.evaluation.results import Evaluation, Result, Trial
from lipread.evaluation.samples import Sample
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.models.export import write_model_folder
from lipread.runtime.folder import read_info
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.text.segments import Segment, Word


@pytest.fixture
def evaluate(cli, model, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *more: cli("evaluate", model, "--data", data.path, "--split", "test", "--threads", 1, *more)


def test_scores_are_printed_and_every_hypothesis_is_saved(evaluate, tmp_path):
    outcome = evaluate()
    assert outcome.status == 0
    rows = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert rows[1] == "WER 3.1% 95% interval 0.0% to 9.4%"
    assert {"substitutions 1", "deletions 0", "speaker test1 0.0% WER on 4 clips"} <= set(rows)
    with (tmp_path / "evaluations/bars-test/hypotheses.tsv").open(newline="") as file:
        saved = list(csv.DictReader(file, delimiter="\t"))
    assert len(saved) == 8
    assert [row["clip"] for row in saved if row["reference"] != row["hypothesis"]] == ["test/0"]


def test_clips_that_lack_the_stream_are_left_out_aloud(evaluate):
    outcome = evaluate("--modality", "audio", "--json")
    scores = json.loads(outcome.out)["trials"][0]["scores"]
    assert (scores["clips"], scores["on_time"]) == (7, 1)
    assert "1 of 8 clips are left out, for want of sound" in outcome.err


def test_noise_gives_a_table_of_three_modalities_and_a_plot(evaluate, tmp_path):
    outcome = evaluate("--snr", -40, 30, "--condition", "all", "-o", "noisy")
    assert outcome.out.splitlines()[2].split()[:4] == ["condition", "video", "audio", "both"]
    table = Evaluation.read(tmp_path / "noisy").conditions
    assert list(table) == ["clean", "30 dB", "-40 dB", "silent", "dropouts", "other-sound", "hidden-face"]
    wer = {name: {way: trial.scores["wer"] for way, trial in row.items()} for name, row in table.items()}
    assert wer["30 dB"]["audio"] < 0.1
    assert min(wer[name]["audio"] for name in ("-40 dB", "silent", "other-sound")) > 0.25
    assert wer["hidden-face"]["video"] > 0.25
    assert wer["-40 dB"]["video"] == wer["clean"]["video"]
    assert cv2.imread(str(tmp_path / "noisy/noise.png")).std() > 0


@pytest.mark.parametrize(
    "typed", [["--snr", "-5,0"], ["--snr", "0", "--snr=-5"], ["--snr", "-5", "0", "clean"]]
)
def test_ratios_may_be_typed_in_any_usual_way_and_need_no_matplotlib(evaluate, monkeypatch, typed):
    monkeypatch.delitem(sys.modules, "lipread.evaluation.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    outcome = evaluate(*typed, "--modality", "audio", "--json")
    assert [trial["snr"] for trial in json.loads(outcome.out)["trials"]] == [None, 0, -5]
    assert (outcome.status, "[train] extra" in outcome.err) == (0, True)


def test_a_clip_meets_the_same_babble_at_every_ratio_and_another_clip_does_not(data):
    first, second = data.split("test")[:2]
    sample = Sample(None, data.audio(first) / 10)
    _, faint, loud = conditions([0, 20])

    def noise(condition, clip):
        return condition.apply(sample, clip, Voices(data, "unseen")).audio - sample.audio

    assert noise(loud, first) == pytest.approx(10 * noise(faint, first), abs=1e-6)
    assert abs(np.corrcoef(noise(loud, first), noise(loud, second))[0, 1]) < 0.9


def test_scores_are_recorded_only_on_request(evaluate, model):
    evaluate()
    assert read_info(model).scores == {}
    assert ".json: already exists; add --overwrite" in evaluate("--record").err
    evaluate("--record", "--modality", "video", "--overwrite")
    assert read_info(model).scores["test:video WER"] == pytest.approx(1 / 32, abs=1e-4)


def test_two_evaluations_are_compared_clip_by_clip(evaluate, cli, tmp_path):
    (tmp_path / "wrong.txt").write_text("soon hats red one")
    evaluate("-o", "own")
    evaluate("-o", "wrong", "--grammar", "wrong.txt", "--modality", "audio")
    assert cli("compare", "own", "own").out.split()[-5:] == ["+0.0", "(+0.0", "to", "+0.0)", "tie"]
    row = cli("compare", "own", "wrong").out.splitlines()[1].split()
    assert (row[3], row[4], row[-1]) == ("7", "3.6%", "first")
    assert "No such file" in cli("compare", "own", "model").err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--split", "tset"], "no split named 'tset'"),
        (["--snr", "1000"], "from -100 to 100"),
        (["--condition", "fog"], "no condition named 'fog'"),
        (["--snr", "0", "--noise-split", "nope"], "no split named 'nope'"),
        (["--record", "--no-grammar"], "--record"),
    ],
)
def test_mistakes_get_one_line_and_no_output(evaluate, tmp_path, more, cause):
    outcome = evaluate(*more)
    [line] = outcome.err.splitlines()
    assert (outcome.status, cause in line, (tmp_path / "evaluations").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        ({"crop": CropSettings(eye_distance=80)}, "eye_distance"),
        ({"frame_rate": 15}, "frame rate 15, not 25"),
    ],
)
def test_data_prepared_for_another_model_is_refused(evaluate, tmp_path, described, cause):
    clip = Clip("a", "test", "", "one", 5), np.zeros((5, 96, 96), np.uint8), None
    assert cause in evaluate("--data", write_prepared(tmp_path / "other", [clip], **described).path).err


def test_a_classifier_gets_top_1_top_5_and_a_confusion_picture(cli, tmp_path):
    network = tiny_model("vgg")
    classes = ("$x^$", "b", "c", "d", "你好")
    info = write_model_folder(
        network, tiny_info(network).model_copy(update={"tokens": classes}), tmp_path / "m"
    )
    video, _ = random_clip(info, 4)
    best, second = np.argsort(-OnnxNetwork(tmp_path / "m", 1).run(video, None).log_probs)[:2]
    labels = [classes[best], classes[second], classes[second], "never taught"]
    clips = [(Clip(str(number), "test", "", label, 4), video, None) for number, label in enumerate(labels)]
    data = write_prepared(tmp_path / "data", clips, classes=classes, crop=info.crop)
    outcome = cli("evaluate", tmp_path / "m", "--data", data.path, "--split", "test", "-o", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    assert [line.split()[:2] for line in outcome.out.splitlines()[1:3]] == [
        ["top-1", "25.0%"],
        ["top-5", "75.0%"],
    ]
    assert cv2.imread(str(tmp_path / "out/confusion.png")).std() > 0


def test_only_correct_words_are_checked_for_time():
    clip = Clip("a", "test", "", "a b c", 75, words=(Word("a", 0, 1), Word("b", 1, 2), Word("c", 2, 3)))
    read = Segment(0, 3, "a x c", words=(Word("a", 0.5, 1.4), Word("x", 1.4, 1.5), Word("c", 1.5, 2.1)))
    assert [word.on_time for word in Result.of(clip, [read]).words] == [True, None, False]


def test_the_calibration_error_weighs_each_bin_by_its_words():
    probabilities, correct = [0.25] * 4 + [1.0] * 6, [True, False, False, False] + [True] * 3 + [False] * 3
    assert calibration_error(probabilities, correct) == pytest.approx(0.6 * 0.5)


def result(said, read, seconds=1.0):
    return Result(
        clip=said, speaker="", reference=said, hypothesis=read, confidence=1, kept=True, seconds=seconds
    )


def evaluation_of(*results):
    trial = Trial(condition="clean", modality="video", scores=summarise(results), results=results)
    return Evaluation(model="m", split="val", search="greedy", trials=(trial,))


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_errors_are_counted_by_kind_aligned_and_grouped_by_length():
    results = [
        result("bin blue now", "pin blue now"),
        result("Bin red soon.", "pin red soon"),
        result("lay green at two", "lay at two please", 4.0),
        result("set white", "set white", 4.0),
    ]
    assert confusions(results, "word") == [(("bin", "pin"), 2), (("", "please"), 1), (("green", ""), 1)]
    assert confusions(results, "character") == [(("b", "p"), 2)]
    lines = squeezed(describe(evaluation_of(*results)))
    assert {"1 s long 33.3% WER on 2 clips", "4 s long 33.3% WER on 2 clips", "bin -> pin 2 b -> p 2"} <= set(
        lines
    )
    worst = lines.index("lay green at two, WER 50%")
    assert lines[worst + 1 : worst + 4] == ["said lay green at two *", "read lay * at two please", "D I"]
    assert not any(line.startswith("set white") for line in lines)


@given(st.lists(st.tuples(*[st.text("ab ", max_size=12)] * 2), min_size=1, max_size=5))
def test_the_confusions_of_words_add_up_to_the_errors(texts):
    results = [result(said, read, len(said)) for said, read in texts]
    assert sum(count for _, count in confusions(results, "word")) == count_errors(results)[0].sum()
    assert sum(map(len, by_length(results))) == len(results)


def test_a_comparison_says_which_words_got_better_and_worse():
    first = evaluation_of(result("bin blue", "pin blue"), result("bin red", "red"), result("lay a", "lay k"))
    second = evaluation_of(result("bin blue", "bin"), result("bin red", "bin red"), result("lay a", "lay j"))
    _, better, worse = (squeezed(table)[1:] for table in describe_differences(first, second).split("\n\n"))
    assert (better, worse) == (["bin 2 2 0"], ["blue 1 0 1"])


def test_the_confusions_are_saved_as_a_table_and_a_plot(evaluate, tmp_path):
    evaluate("-o", "out")
    with (tmp_path / "out/confusions.tsv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["unit"] == "word"]
    assert [(row["said"], row["times"]) for row in rows] == [("green", "1")]
    assert cv2.imread(str(tmp_path / "out/errors.png")).std() > 0


def test_whisper_is_the_baseline_of_every_modality_in_a_noise_sweep(cli, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips = []
    for name, text in (("bbaf2n", "bin blue at f two now"), ("bbas1s", "bin blue at s one soon")):
        clip = read_clip(next(shared.glob(f"data/grid/s1/{name}.*")), CropSettings(), 25)
        clips.append((Clip(name, "val", "s1", text, len(clip.video)), clip.video, clip.audio))
    sweep = ["--data", write_prepared(tmp_path / "data", clips).path, "--split", "val", "--snr", -20, "-o"]
    for model, more in (("grid", []), ("whisper-base", ["--language", "en"])):
        assert cli("evaluate", model, *sweep, f"of-{model}", "--threads", 1, *more).status == 0
    clean, noisy = Evaluation.read(tmp_path / "of-whisper-base").trials
    assert (clean.modality, clean.scores["cer"] < min(0.5, noisy.scores["cer"])) == ("audio", True)
    assert not any(char.isdigit() for each in clean.results for char in each.hypothesis)
    rows = cli("compare", "of-whisper-base", "of-grid", "-o", "both.png").out.split("\n\n")[0]
    assert (len(rows.splitlines()), "audio, both" in rows) == (7, True)
    assert cv2.imread("both.png").std() > 0
