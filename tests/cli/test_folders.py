"""Which files of a folder are read, and which output each one keeps."""

import shutil
from types import SimpleNamespace

import pytest
from support.sample import SENTENCE, sample_sound
from support.trees import put, put_wav

import lipread
from lipread.cli.inputs import find_inputs, name_outputs
from lipread.cli.origins import RECORD
from lipread.cli.reading import TranscriptionRequest


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs the command with a reader for which a file says its own bytes, and returns the outputs' texts."""

    def transcribe(path, **_):
        return lipread.Transcript((lipread.Segment(0, 1, path.read_text()),))

    def outputs(*arguments, status=0):
        outcome = cli("transcribe", *arguments, "-o", "out")
        assert outcome.status == status, outcome.err
        return {path.name: path.read_text().strip() for path in (tmp_path / "out").glob("*.txt")}

    monkeypatch.setattr(TranscriptionRequest, "load", lambda _: SimpleNamespace(transcribe=transcribe))
    monkeypatch.chdir(tmp_path)
    return outputs


def test_a_sound_file_in_a_folder_is_read(cli, tmp_path):
    put_wav(tmp_path / "in/memo.WAV", sample_sound())
    assert cli("transcribe", tmp_path / "in", "-m", "grid", "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out/memo.txt").read_text() == SENTENCE + "\n"


def test_a_video_has_the_first_claim_to_a_name_and_lips_are_not_sought_in_sound(run, tmp_path):
    for name in ("talk.m4a", "talk.mp3", "talk.mp4"):
        put(tmp_path / "in" / name, name)
    assert run("in", "--modality", "video") == {"talk.txt": "talk.mp4"}
    shutil.rmtree("out")
    assert run("in") == {"talk.txt": "talk.mp4", "talk-2.txt": "talk.m4a", "talk-3.txt": "talk.mp3"}


@pytest.mark.parametrize("more", [[], ["--overwrite"]], ids=str)
def test_an_output_keeps_its_input_as_namesakes_come_and_go(run, tmp_path, more):
    put(tmp_path / "in/talk.mp4", "first")
    run("in")
    put(tmp_path / "in/talk.mov", "second")
    expected = {"talk.txt": "first", "talk-2.txt": "second"}
    assert run("in", *more) == expected
    (tmp_path / "in/talk.mp4").unlink()
    put(tmp_path / "in/talk.avi", "third")
    put(tmp_path / "in/talk-2.mp4", "fourth")
    expected |= {"talk-3.txt": "third", "talk-2-2.txt": "fourth"}
    assert run("in", *more) == expected
    put(tmp_path / "elsewhere/talk.mp4", "fifth")
    assert run("elsewhere/talk.mp4", *more) == expected | {"talk-4.txt": "fifth"}


def test_names_outlast_a_move_a_deleted_output_and_another_format(run, tmp_path):
    put(tmp_path / "in/talk.mp4", "first")
    run("in")
    put(tmp_path / "in/talk.mov", "second")
    expected = run("in")
    (tmp_path / "in").rename("moved")
    (tmp_path / "out/talk.txt").unlink()
    assert run("moved") == expected
    run("moved", "-f", "srt")
    assert "second" in (tmp_path / "out/talk-2.srt").read_text()


def test_an_input_that_was_replaced_is_not_taken_as_done(run, tmp_path):
    put(tmp_path / "card/0001.mp4", "monday")
    run("card")
    put(tmp_path / "card/0001.mp4", "friday")
    assert run("card", status=1) == {"0001.txt": "monday"}
    assert run("card", "--overwrite") == run("card") == {"0001.txt": "friday"}


def test_an_output_of_unknown_origin_goes_to_neither_of_two_namesakes(run, tmp_path):
    put(tmp_path / "out/talk.txt", "older")
    put(tmp_path / "out" / RECORD, '[]\n{"output": "talk.txt", "pla')
    put(tmp_path / "in/talk.mov", "second")
    put(tmp_path / "in/talk.mp4", "first")
    assert run("in") == run("in") == {"talk.txt": "older", "talk-2.txt": "second", "talk-3.txt": "first"}


def test_an_output_that_the_user_named_is_left_alone_by_later_runs(run, cli, tmp_path):
    put(tmp_path / "in/talk.mp4", "first")
    run("in")
    assert cli("transcribe", "in/talk.mp4", "-o", "out/english.txt").status == 0
    put(tmp_path / "out/english.txt", "edited")
    run("in", "--overwrite")
    assert run("in", "--overwrite") == {"talk.txt": "first", "english.txt": "edited"}


def test_an_earlier_output_that_is_now_an_input_is_not_written_over(run, tmp_path):
    put(tmp_path / "in/talk.mp4", "first")
    run("in")
    jobs, script = find_inputs([tmp_path / "in/talk.mp4"]), tmp_path / "out/talk.txt"
    assert name_outputs(jobs, tmp_path / "out", "txt", [script]) == [tmp_path / "out/talk-2.txt"]
