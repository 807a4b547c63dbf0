import os
import subprocess
import sys

import cv2
import pytest

import lipread
from lipread import drawing
from lipread.corpora.readers.grid import GRAMMAR
from lipread.drawing.collection import sample_sentences
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.media.encode import write_video
from lipread.search.grammar import Grammar
from lipread.text.scoring import score

SENTENCES = sample_sentences(Grammar.parse(GRAMMAR), 12, 0, ())
QUICK = ["schedule.epochs=1", "data.batch_frames=300", "data.epoch_clips=200", "machine.threads=1"]


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """A new mouth: the drawn one, upside down in negative. Two takes are kept apart."""
    folder, apart = tmp_path_factory.mktemp("takes"), tmp_path_factory.mktemp("apart")
    for number, sentence in enumerate(SENTENCES):
        drawing.write_clip(sentence, apart / "whole.mp4", seed=0, sound=True)
        clip = read_clip(apart / "whole.mp4", CropSettings(), 25)
        frames = (cv2.cvtColor(255 - cv2.flip(crop, 0), cv2.COLOR_GRAY2RGB) for crop in clip.video)
        path = (folder if number < 10 else apart) / f"{number}.mp4"
        write_video(path, frames, 25, clip.audio)
        path.with_suffix(".txt").write_text(sentence)
    return folder, [apart / "10.mp4", apart / "11.mp4"]


def test_the_adapted_model_reads_new_sentences_of_that_mouth_better(cli, takes, tmp_path):
    folder, apart = takes
    result = cli("adapt", folder, "--cropped", "-o", tmp_path / "mine", *QUICK)
    assert result.status == 0, result.err
    assert "3 held-out clips" in result.out and "learns from those too" in result.err
    card = (tmp_path / "mine/README.md").read_text()
    assert "| Data | folder: 10 clips" in card and "| grid | video" in card and "Cooke" in card

    def wer(model):
        reader = lipread.load(model, min_confidence=0)
        read = [reader.transcribe(path, cropped=True, modality="video").text for path in apart]
        return score(SENTENCES[10:], read).wer

    assert wer(tmp_path / "mine") < wer("grid")


def test_a_model_that_is_no_better_is_not_kept(cli, takes, tmp_path, monkeypatch):
    monkeypatch.setattr("lipread.training.adaptation.UNSPOKEN_BONUS", 0)
    idle = ["optimiser.rate=1e-9", 'frozen=["video.trunk.stem"]', "data.epoch_steps=1"]
    result = cli("adapt", takes[0], "--cropped", "-o", tmp_path / "mine", *QUICK, *idle)
    assert result.status == 1
    assert "nothing was written" in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_adapt_one_model(takes, tmp_path):
    command = ["adapt", takes[0], "--cropped", "-o", tmp_path / "mine", *QUICK, "machine.devices=2"]
    command += ["machine.device=cpu", "data.epoch_steps=2"]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, "-m", "lipread", *command],
        env=variables,
        capture_output=True,
        text=True,
        timeout=600,
    )
    # So few steps may bring no gain, but both processes must reach the verdict.
    assert (done.stdout + done.stderr).count("on 3 held-out clips went from") == 2, done.stderr
    assert (tmp_path / "mine").exists() == (done.returncode == 0)


def test_words_that_the_model_lacks_are_named(cli, tmp_path):
    (tmp_path / "take.mp4").write_bytes(lipread.SAMPLE.read_bytes())
    (tmp_path / "take.txt").write_text("good morning")
    result = cli("adapt", tmp_path, "-o", tmp_path / "mine")
    assert result.status == 1
    assert "8 different sentences" in result.err and "'good'" in result.err
