from dataclasses import replace

import numpy as np
import pytest
from support import bar_model
from support.prepared import write_prepared

from lipread import drawing
from lipread.evaluation.altered import spoil
from lipread.evaluation.fitting import Example, fit_logistic, fit_scale
from lipread.evaluation.samples import Sample
from lipread.recognisers.confidence import CALIBRATION_FILE, UNCALIBRATED, Logistic
from lipread.recognisers.confidence_features import ConfidenceFeatures
from lipread.zoo.loading import load_model


@pytest.mark.parametrize("timed", [True, False])
def test_a_calibrated_model_keeps_sentences_and_doubts_other_orders(cli, model, data, tmp_path, timed):
    if not timed:
        clips = [(replace(clip, words=()), data.video(clip), data.audio(clip)) for clip in data.split("val")]
        data = write_prepared(tmp_path / "untimed", clips)
    assert cli("calibrate", model, "--data", data.path, "--split", "val", "--threads", 1).status == 0
    reader, rng = load_model(model, threads=1), np.random.default_rng(5)
    for said, sure in (
        ("two red cups now", True),
        ("now cups red two", False),
        ("two cups now", True),
    ):
        sample = Sample(*bar_model.perform(said.split(), rng)[1:])
        for modality in ("video", "audio", "both"):
            assert reader.is_calibrated(modality)
            given = sample.only(modality)
            shown = [each.text for each in reader.read(given.video, given.audio) if each.sure]
            assert shown == [said] * sure


def test_other_speech_comes_from_a_folder_of_videos(cli, model, data, tmp_path):
    command = ["calibrate", model, "--data", data.path, "--split", "val", "--clips", 3, "--threads", 1]
    (tmp_path / "other").mkdir()
    assert "no videos" in cli(*command, "--other-speech", tmp_path / "other").err
    cli(*command)
    alone = (model / CALIBRATION_FILE).read_text()
    assert "calibration.json: already exists" in cli(*command).err
    drawing.write_clip("good morning", tmp_path / "other/a.mp4")
    (tmp_path / "other/broken.mp4").write_text("not a video")
    outcome = cli(*command, "--other-speech", tmp_path / "other", "--overwrite")
    assert (outcome.status, "broken.mp4" in outcome.err) == (0, True)
    assert (model / CALIBRATION_FILE).read_text() != alone


def test_the_calibration_does_not_depend_on_the_number_of_threads(cli, model, data):
    command = ["calibrate", model, "--data", data.path, "--split", "val", "--clips", 3, "--overwrite"]
    written = set()
    for threads in (1, 3):
        assert cli(*command, "--threads", threads).status == 0
        written.add((model / CALIBRATION_FILE).read_text())
    assert len(written) == 1


@pytest.mark.parametrize(("misread", "sure"), [(10, False), (6, False), (4, True)])
def test_a_model_that_misreads_most_clips_is_never_sure(cli, model, data, tmp_path, misread, sure):
    clips = [
        (replace(clip, text="x y z", words=()) if at < misread else clip, data.video(clip), None)
        for at, clip in enumerate(data.split("val"))
    ]
    folder = write_prepared(tmp_path / "d", clips).path
    outcome = cli("calibrate", model, "--data", folder, "--split", "val", "--threads", 1)
    assert (outcome.status, "never sure" in outcome.err) == (0, not sure)
    for use_grammar in (True, False):
        reader = load_model(model, threads=1, use_grammar=use_grammar)
        assert any(each.sure for _, video, _ in clips for each in reader.read(video, None)) == sure


def test_spoilt_copies_say_what_their_text_says_in_both_streams(trained, data):
    reader, clip = load_model(trained, threads=1, use_grammar=False), data.split("val")[0]
    sample = Sample(data.video(clip), data.audio(clip))
    _, reordered, short = spoil(sample, clip.words, 25, np.random.default_rng(0))
    assert reordered.text != clip.text
    assert len(short.text) < len(clip.text)
    for copy in (reordered, short):
        assert reader.read(copy.sample.video, None)[0].text == copy.text
        assert reader.read(None, copy.sample.audio)[0].text == copy.text


def test_the_fit_recovers_known_odds_from_a_wrong_start():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, 3000)
    labels = rng.random(3000) < 1 / (1 + np.exp(1 - 1.5 * values))
    fitted = fit_logistic([{"x": value} for value in values], labels, Logistic(weights={"x": -5}))
    assert (fitted.bias, fitted.weights["x"]) == pytest.approx((-1, 1.5), abs=0.15)


def test_the_threshold_holds_for_more_other_speech_than_it_was_fitted_on():
    rng, prior = np.random.default_rng(0), UNCALIBRATED["grammar"]

    def example(kind, clarity):
        sentence = dict.fromkeys(prior.sentence.weights, 0) | {"clarity": clarity}
        word = dict.fromkeys(prior.word.weights, 0)
        return Example(kind, ConfidenceFeatures(sentence, [word]), [kind == "clean"], kind == "clean", [])

    clean = [[example("clean", value)] for value in rng.normal(2, 2, 100)]
    passed = []
    for _ in range(10):
        # Pieces of ten seconds: ten minutes to fit on, and then an hour. The best of 60 would let 6 through.
        fitted, later = ([example("other speech", x) for x in rng.normal(-3, 1.5, n)] for n in (60, 360))
        scale = fit_scale([*clean, *([each] for each in fitted)], prior, other_s=600)
        passed.append(sum(scale.judge(each.evidence)[0] >= scale.threshold for each in later))
        assert scale.judge(example("clean", 7).evidence)[0] >= scale.threshold
    assert np.mean(passed) < 2.5
