import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.sample import SENTENCE, forgiven, sample_frames, sample_sound

import lipread
from lipread.cli import parallel
from lipread.cli.inputs import Job, name_outputs
from lipread.media.encode import write_video
from lipread.pipeline import live_source


def copy_sample(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(lipread.SAMPLE, path))


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_the_demo_reads_the_sample_and_says_that_it_is_drawn(cli):
    outcome = cli("demo")
    assert (outcome.status, outcome.out) == (0, SENTENCE + "\n")
    assert "drawn" in outcome.err


@pytest.mark.parametrize("modality", ["auto", "video", "audio", "both"])
def test_each_modality_reads_the_sample(cli, modality):
    outcome = cli("transcribe", lipread.SAMPLE, "--modality", modality, "-f", "json")
    result = json.loads(outcome.out)
    [segment] = result["segments"]
    assert (forgiven(result["text"]), outcome.err) == (SENTENCE, "")
    assert segment["face"] == (None if modality == "audio" else 0)
    assert (segment["start"], segment["end"]) == pytest.approx((0.79, 2.31), abs=0.16)


@pytest.mark.parametrize("form", ["txt", "srt", "vtt", "tsv", "json"])
def test_each_format_is_written_under_the_stem(cli, tmp_path, form):
    outcome = cli("transcribe", lipread.SAMPLE, "--modality", "audio", "-f", form, "-o", tmp_path / "out")
    assert (outcome.status, outcome.out) == (0, "")
    assert files_in(tmp_path) == [f"out/sample.{form}"]
    assert SENTENCE in forgiven((tmp_path / f"out/sample.{form}").read_text())


def test_a_file_that_fails_is_named_and_the_others_are_still_read(cli, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "folder").mkdir()
    bad = [tmp_path / name for name in ("missing.mp4", "empty.mp4", "notes.mp4", "folder")]
    outcome = cli("transcribe", *bad, lipread.SAMPLE)
    assert (outcome.status, forgiven(outcome.out)) == (1, f"==> {lipread.SAMPLE} <==\n{SENTENCE}\n")
    assert [line.split(": ")[:2] for line in outcome.err.splitlines()] == [
        ["error", str(path)] for path in bad
    ]


@pytest.mark.parametrize("many", [100, 2], ids=["threads", "processes"])
def test_a_folder_gives_one_json_line_for_each_video_in_order(cli, tmp_path, monkeypatch, many):
    monkeypatch.setattr(parallel, "MANY_FILES", many)
    videos = [copy_sample(tmp_path / name) for name in ("a é.mp4", "b.MOV", "deeper/c.mp4")]
    (tmp_path / "broken.mp4").touch()
    (tmp_path / "notes.txt").touch()
    outcome = cli("transcribe", tmp_path, "-f", "json", "--threads", "2")
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(line["file"], forgiven(line["text"])) for line in lines] == [
        (str(path), SENTENCE) for path in videos
    ]
    assert (outcome.status, outcome.err.count("\n"), "broken.mp4" in outcome.err) == (1, 1, True)


def test_outputs_replace_neither_each_other_nor_an_input(cli, tmp_path):
    inputs = [copy_sample(tmp_path / name) for name in ("one/clip.mp4", "two/clip.mp4", "out/video.txt")]
    outcome = cli("transcribe", *inputs, "--modality", "audio", "-o", tmp_path / "out")
    assert files_in(tmp_path / "out") == ["clip-2.txt", "clip.txt", "video-2.txt", "video.txt"]
    assert inputs[2].read_bytes() == lipread.SAMPLE.read_bytes()
    assert "clip-2.txt" in outcome.err


def test_names_stay_apart_where_case_and_accents_are_not_told_apart():
    stems = ["caf\u00e9", "CAFE\u0301", "caf\u00e9-2", "a.b", "a.c"]
    outputs = name_outputs([Job(Path(f"{stem}.mp4"), stem) for stem in stems], Path("out"), "srt")
    assert [path.stem for path in outputs] == ["caf\u00e9", "CAFE\u0301-3", "caf\u00e9-2", "a.b", "a.c"]


def test_a_full_disk_leaves_no_partial_file(cli, tmp_path, monkeypatch):
    def fill_up(path, text, **_):
        path.write_bytes(text[:3].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_up)
    outcome = cli("transcribe", lipread.SAMPLE, "--modality", "audio", "-o", tmp_path)
    assert (outcome.status, files_in(tmp_path)) == (1, [])
    assert outcome.err == f"error: {tmp_path / 'sample.txt'}: No space left on device\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("files", [parallel.MANY_FILES - 1, 200], ids=["threads", "processes"])
def test_ctrl_c_stops_the_work_and_leaves_only_whole_files(tmp_path, files):
    command = [sys.executable, "-m", "lipread", "transcribe", "--threads", "2", "-o", tmp_path]
    inputs = [copy_sample(tmp_path / "in" / f"{n}.mp4") for n in range(files)]
    with subprocess.Popen([*command, *inputs], stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "0.txt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    written = [path for path in tmp_path.iterdir() if path.is_file()]
    assert (process.returncode, errors.strip()) == (130, "")
    assert 0 < len(written) < files
    assert all(path.stem.isdecimal() and forgiven(path.read_text()) == SENTENCE + "\n" for path in written)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-m", "gird"], "did you mean grid"),
        (["--face", "left"], "--face takes a number"),
        (["--face", "3"], "there is no face 3"),
        (["--face", "0", "--modality", "audio"], "only the sound"),
        (["--min-confidence", "70"], "from 0 to 1"),
        (["--grammar", "missing.txt"], "missing.txt"),
        (["--phrases", "book", "--beam-size", "4"], "--phrases takes no"),
        (["-o", lipread.SAMPLE], "needs a folder"),
    ],
    ids=str,
)
def test_a_wrong_option_gets_one_line(cli, options, cause):
    outcome = cli("transcribe", lipread.SAMPLE, *options)
    [line] = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in line


def test_without_a_face_the_sound_is_read_if_there_is_any(cli, tmp_path):
    wall = np.full((75, 48, 64), 128, np.uint8)
    write_video(tmp_path / "voice.mp4", wall, 25, sample_sound())
    write_video(tmp_path / "silence.mp4", wall, 25, 0 * sample_sound())
    heard = cli("transcribe", tmp_path / "voice.mp4")
    assert (heard.status, forgiven(heard.out)) == (0, SENTENCE + "\n")
    assert "no face was found, so the sound was read" in heard.err
    for arguments in (["silence.mp4"], ["voice.mp4", "--modality", "video"]):
        refused = cli("transcribe", tmp_path / arguments[0], *arguments[1:])
        assert (refused.status, refused.out) == (1, "")
        assert "no face was found" in refused.err


def test_a_voice_behind_a_still_face_is_not_put_in_its_mouth(cli, tmp_path):
    write_video(tmp_path / "still.mp4", [sample_frames()[0]] * 75, 25, sample_sound())
    outcome = cli("transcribe", tmp_path / "still.mp4", "-f", "json")
    assert [segment["face"] for segment in json.loads(outcome.out)["segments"]] == [None]
    assert "belongs to no face" in outcome.err
    assert cli("transcribe", tmp_path / "still.mp4", "--modality", "video").out == ""


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_a_video_of_an_instant_gives_no_text(cli, tmp_path, frames):
    write_video(
        tmp_path / "instant.mp4", sample_frames()[30:][:frames], 25, sample_sound()[19200:][: 500 * frames]
    )
    outcome = cli("transcribe", tmp_path / "instant.mp4")
    assert (outcome.status, outcome.out) == (0, "")


def test_asking_for_sound_that_is_not_there_is_an_error(cli, tmp_path):
    write_video(tmp_path / "silent.mp4", sample_frames()[:5], 25)
    assert "there is no sound" in cli("transcribe", tmp_path / "silent.mp4", "--modality", "both").err


def test_a_grammar_that_does_not_fit_gives_no_text_but_advice_and_a_best_guess(cli, tmp_path):
    (tmp_path / "grammar.txt").write_text("lay blue now\n")
    command = ["transcribe", lipread.SAMPLE, "--grammar", tmp_path / "grammar.txt"]
    unsure = cli(*command)
    [line] = unsure.err.splitlines()
    assert (unsure.status, unsure.out) == (0, "")
    assert "is not sure of this speech" in line
    assert set(cli(*command, "--min-confidence", "0").out.splitlines()) == {"lay blue now"}


def test_without_the_grammar_half_a_sentence_can_be_read(cli, tmp_path):
    write_video(tmp_path / "half.mp4", sample_frames()[:36], 25, sample_sound()[: 36 * 640])
    outcome = cli(
        "transcribe", tmp_path / "half.mp4", "--no-grammar", "--beam-size", "4", "--min-confidence", "0"
    )
    words = outcome.out.split()
    assert words[:2] == ["set", "green"]
    assert len(words) < 5


def test_phrases_answer_with_the_phrase_as_enrolled(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(live_source, "MAX_BACKLOG_S", 60)
    copy_sample(tmp_path / "takes/Grün, bitte/1.mp4")
    (tmp_path / "takes/Nein").mkdir()
    write_video(tmp_path / "takes/Nein/1.mp4", sample_frames()[::-1], 25)
    assert cli("phrases", "enroll", tmp_path / "takes", "-o", tmp_path / "book").status == 0
    outcome = cli("transcribe", lipread.SAMPLE, "--phrases", tmp_path / "book", "-f", "json")
    [segment] = json.loads(outcome.out)["segments"]
    assert (segment["text"], segment["sure"]) == ("Grün, bitte", True)
    assert [each["phrase"] for each in segment["candidates"]] == ["Grün, bitte", "Nein"]
    assert cli("live", lipread.SAMPLE, "--phrases", tmp_path / "book").out == "Grün, bitte\n"
