"""Saliency is checked on models whose evidence is known, because it was planted."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from support import bar_model
from support.posteriors import info_for
from support.tiny_models import random_clip, tiny_info, tiny_model

import lipread
from lipread.evaluation.saliency import explain
from lipread.evaluation.saliency_picture import draw_explanation
from lipread.evaluation.samples import Sample
from lipread.media.encode import write_video
from lipread.models.export import write_model_folder
from lipread.recognisers.registry import BY_HEAD
from lipread.runtime.network import Outputs
from lipread.text.tokens import Tokenizer
from lipread.zoo.loading import load_model

PLACES = [np.s_[8:24, 64:80], np.s_[60:76, 16:32]]
DELAY = 8


class Planted:
    """Says token n + 1, `DELAY` frames late, when place n is bright. It sees nothing else."""

    def __init__(self, pooled=False):
        self.pooled = pooled

    def run(self, video, audio, boundaries=None):
        light = np.stack([video[:, rows, columns].mean((1, 2)) for rows, columns in PLACES], 1) / 15 - 10
        logits = light.max(0) if self.pooled else np.pad(light[:-DELAY], ((DELAY, 0), (1, 0)))
        if not self.pooled:
            logits[:DELAY, 1:] = -4
        return Outputs((logits - np.logaddexp.reduce(logits, -1, keepdims=True)).astype(np.float32), light)


def lit(*times):
    """Each place is bright in its frames. Something brighter moves elsewhere, and means nothing."""
    video = np.full((40, 96, 96), 90, np.uint8)
    video[::3, 70:90, 70:90] = 255
    for frames, (rows, columns) in zip(times, PLACES, strict=True):
        video[frames, rows, columns] = 240
    return Sample(video, None)


def share_within(pixels, place, margin=8):
    rows, columns = (slice(max(each.start - margin, 0), each.stop + margin) for each in place)
    return pixels[rows, columns].clip(0).sum() / pixels.clip(0).sum()


@pytest.mark.parametrize("kind", ["words", "characters"])
def test_each_word_rests_on_its_planted_frames_and_pixels_and_not_where_it_was_read(kind):
    tokens = ["<blank>", "a", "b"]
    reader = BY_HEAD["ctc"](info_for(Tokenizer(kind, tokens)), Planted())
    words = explain(reader, lit(np.s_[4:7], np.s_[20:23])).words
    if kind == "characters":
        [word] = words
        assert (word.span.word, {*np.argsort(-word.frames["video"])[:2]}) == ("ab", {5, 21})
        assert [share_within(word.pixels, place) for place in PLACES] == pytest.approx([0.5, 0.5], abs=0.15)
        return
    assert [(word.span.word, word.span.start) for word in words] == [("a", 4 + DELAY), ("b", 20 + DELAY)]
    assert [word.weightiest_frames("video") for word in words] == [range(4, 7), range(20, 23)]
    for word, place in zip(words, PLACES, strict=True):
        assert share_within(word.pixels, place) > 0.9


@pytest.mark.parametrize("frames", [np.s_[11:13], np.s_[:]])
def test_a_class_rests_on_its_planted_pixels_whether_they_move_or_not(frames):
    info = info_for(Tokenizer("classes", ["yes", "no"])).model_copy(update={"head": "classes"})
    explanation = explain(BY_HEAD["classes"](info, Planted(pooled=True)), lit(np.s_[:0], frames))
    [word] = explanation.words
    assert (word.span.word, share_within(word.pixels, PLACES[1]) > 0.9) == ("no", True)
    assert np.flatnonzero(word.frames["video"] > 1).tolist() == ([11, 12] if frames.start else [])
    assert draw_explanation(explanation).std() > 0


def test_a_clip_in_which_no_word_is_read_still_shows_its_emissions():
    reader = BY_HEAD["ctc"](info_for(Tokenizer("words", ["<blank>", "a", "b"])), Planted())
    explanation = explain(reader, lit(np.s_[:0], np.s_[:0]))
    assert (explanation.words, explanation.probabilities.shape) == ([], (40, 3))
    assert draw_explanation(explanation).std() > 0


def test_a_trained_model_rests_on_the_frames_of_each_word_in_either_stream(trained):
    _, video, audio = bar_model.perform(["two", "red", "cups", "now"], np.random.default_rng(5))
    reader = load_model(trained, threads=1)
    for stream in ("video", "audio"):
        explanation = explain(reader, Sample(video, audio).only(stream))
        peaks = [word.frames[stream].argmax() for word in explanation.words]
        assert [(peak - bar_model.MARGIN) // bar_model.HOLD for peak in peaks] == [0, 1, 2, 3]
        assert draw_explanation(explanation).std() > 0


def test_a_model_that_pads_short_clips_is_explained_in_the_clips_own_frames(tmp_path):
    network = tiny_model("tm-ctc")
    info = write_model_folder(network, tiny_info(network), tmp_path / "model")
    video, audio = random_clip(info, 4)
    explanation = explain(
        load_model(tmp_path / "model", threads=1, grammar=f"{info.tokens[-1]}\n"), Sample(video, audio)
    )
    assert network.architecture.min_frames > 4 == len(explanation.probabilities)
    assert {len(falls) for word in explanation.words for falls in word.frames.values()} == {4}
    assert draw_explanation(explanation).std() > 0


def test_the_command_draws_the_sample_without_pytorch_or_matplotlib(tmp_path):
    program = (
        "import sys; sys.modules.update(torch=None, matplotlib=None); from lipread.cli import main; main()"
    )
    command = ["explain", lipread.SAMPLE, "-o", tmp_path / "why.png", "--modality", "both", "--start", "0.2"]
    done = subprocess.run(
        [sys.executable, "-c", program, *command], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert (len(rows), rows[1][0]) == (6, "green")
    assert 0.9 < float(rows[1][1]) < 1.2
    assert cv2.imread(str(tmp_path / "why.png")).std() > 0


def test_what_cannot_be_explained_gets_one_line_and_nothing_is_replaced(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "long.mp4", np.zeros((500, 32, 32), np.uint8), 25)
    (tmp_path / "mine.png").write_text("mine")
    for arguments, cause in (
        (["-o", "why.png"], "at most 15 s"),
        (["-o", "why.png", "--start", 30], "nothing lies from 30 s"),
        (["-o", "why.png", "--end", 1, "--modality", "audio"], "no sound"),
        (["-o", "why.png", "-m", "whisper-base"], "needs a lipread model"),
        (["-o", "why.txt"], "must end in"),
        (["-o", "mine.png"], "--overwrite"),
    ):
        outcome = cli("explain", "long.mp4", *arguments)
        [line] = outcome.err.splitlines()
        assert (outcome.status, cause in line) == (1, True), line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.mp4", "mine.png"]
