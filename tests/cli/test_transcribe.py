import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.sample import SENTENCE, sample_frames, sample_sound

import lipread
from lipread.cli import parallel
from lipread.cli.inputs import InputFile, name_outputs
from lipread.cli.origins import RECORD
from lipread.media.encode import write_video
from lipread.pipeline import live_source
from lipread.zoo.loading import model_bytes
from lipread.zoo.locating import find_model


@pytest.fixture
def transcribe(cli):
    return partial(cli, "transcribe", "-m", "grid")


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
def test_each_modality_reads_the_sample(transcribe, modality):
    outcome = transcribe(lipread.SAMPLE, "--modality", modality, "-f", "json")
    result = json.loads(outcome.out)
    [segment] = result["segments"]
    assert (result["text"], outcome.err) == (SENTENCE, "")
    assert segment["face"] == (None if modality == "audio" else 0)
    assert (segment["start"], segment["end"]) == pytest.approx((0.79, 2.31), abs=0.16)


@pytest.mark.parametrize("form", ["txt", "srt", "vtt", "tsv", "json"])
def test_each_format_is_written_under_the_stem(transcribe, tmp_path, form):
    outcome = transcribe(lipread.SAMPLE, "--modality", "audio", "-f", form, "-o", tmp_path / "out")
    assert (outcome.status, outcome.out) == (0, "")
    assert files_in(tmp_path) == [f"out/sample.{form}"]
    assert SENTENCE in (tmp_path / f"out/sample.{form}").read_text()


def test_a_file_that_fails_is_named_and_the_others_are_still_read(transcribe, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "folder").mkdir()
    bad = [tmp_path / name for name in ("missing.mp4", "empty.mp4", "notes.mp4", "folder")]
    outcome = transcribe(*bad, lipread.SAMPLE)
    assert (outcome.status, outcome.out) == (1, f"==> {lipread.SAMPLE} <==\n{SENTENCE}\n")
    assert [line.split(": ")[:2] for line in outcome.err.splitlines()] == [
        ["error", str(path)] for path in bad
    ]


@pytest.mark.parametrize("many", [100, 2], ids=["threads", "processes"])
def test_a_folder_gives_one_json_line_for_each_video_in_order(transcribe, tmp_path, monkeypatch, many):
    monkeypatch.setattr(parallel, "MANY_FILES", many)
    videos = [copy_sample(tmp_path / name) for name in ("a é.mp4", "b.MOV", "deeper/c.mp4")]
    (tmp_path / "broken.mp4").touch()
    (tmp_path / "notes.txt").touch()
    outcome = transcribe(tmp_path, "-f", "json", "--threads", "2")
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(line["file"], line["text"]) for line in lines] == [(str(path), SENTENCE) for path in videos]
    assert (outcome.status, outcome.err.count("\n"), "broken.mp4" in outcome.err) == (1, 1, True)


def test_a_model_is_small_by_its_size_and_not_by_its_name():
    names = ["auto", "grid", find_model("grid"), "whisper-tiny", "whisper-small", "auto-avsr"]
    small = [model_bytes(name) <= parallel.SMALL_MODEL_BYTES for name in names]
    assert small == [True, True, True, True, False, False]


def test_outputs_replace_neither_each_other_nor_an_input(transcribe, tmp_path):
    inputs = [copy_sample(tmp_path / name) for name in ("one/clip.mp4", "two/clip.mp4", "out/video.txt")]
    outcome = transcribe(*inputs, "--modality", "audio", "-o", tmp_path / "out")
    assert files_in(tmp_path / "out") == [RECORD, "clip-2.txt", "clip.txt", "video-2.txt", "video.txt"]
    assert inputs[2].read_bytes() == lipread.SAMPLE.read_bytes()
    assert "clip-2.txt" in outcome.err


def test_names_stay_apart_where_case_and_accents_are_not_told_apart():
    stems = ["caf\u00e9", "CAFE\u0301", "caf\u00e9-2", "a.b", "a.c"]
    outputs = name_outputs([InputFile(Path(f"{stem}.mp4"), stem) for stem in stems], Path("out"), "srt")
    assert [path.stem for path in outputs] == ["caf\u00e9", "CAFE\u0301-3", "caf\u00e9-2", "a.b", "a.c"]


def test_a_full_disk_leaves_no_partial_file(transcribe, tmp_path, monkeypatch):
    def fill_up(path, text, **_):
        path.write_bytes(text[:3].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_up)
    outcome = transcribe(lipread.SAMPLE, "--modality", "audio", "-o", tmp_path)
    assert (outcome.status, files_in(tmp_path)) == (1, [])
    assert outcome.err == f"error: {tmp_path / 'sample.txt'}: No space left on device\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("files", [parallel.MANY_FILES - 1, 200], ids=["threads", "processes"])
def test_ctrl_c_stops_the_work_and_leaves_only_whole_files(tmp_path, files):
    command = [sys.executable, "-m", "lipread", "transcribe", "-m", "grid", "--threads", "2", "-o", tmp_path]
    inputs = [copy_sample(tmp_path / "in" / f"{n}.mp4") for n in range(files)]
    with subprocess.Popen([*command, *inputs], stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "0.txt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    written = [path for path in tmp_path.iterdir() if path.is_file() and path.name != RECORD]
    assert (process.returncode, errors.strip()) == (130, "")
    assert 0 < len(written) < files
    assert all(path.stem.isdecimal() and path.read_text() == SENTENCE + "\n" for path in written)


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
        (["-o", lipread.SAMPLE], "sample.mp4: that is an input"),
        (["-o", lipread.SAMPLE / "deeper/out.srt"], "sample.mp4: a file, where -o needs a folder"),
    ],
    ids=str,
)
def test_a_wrong_option_gets_one_line(transcribe, options, cause):
    outcome = transcribe(lipread.SAMPLE, *options)
    [line] = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in line


def test_without_a_face_the_sound_is_read_if_there_is_any(transcribe, tmp_path):
    wall = np.full((75, 48, 64), 128, np.uint8)
    write_video(tmp_path / "voice.mp4", wall, 25, sample_sound())
    write_video(tmp_path / "silence.mp4", wall, 25, 0 * sample_sound())
    heard = transcribe(tmp_path / "voice.mp4")
    assert (heard.status, heard.out) == (0, SENTENCE + "\n")
    assert "no face was found, so the sound was read" in heard.err
    for arguments in (["silence.mp4"], ["voice.mp4", "--modality", "video"]):
        refused = transcribe(tmp_path / arguments[0], *arguments[1:])
        assert (refused.status, refused.out) == (1, "")
        assert "no face was found" in refused.err


def test_a_voice_behind_a_still_face_is_not_put_in_its_mouth(transcribe, tmp_path):
    write_video(tmp_path / "still.mp4", [sample_frames()[0]] * 75, 25, sample_sound())
    outcome = transcribe(tmp_path / "still.mp4", "-f", "json")
    assert [segment["face"] for segment in json.loads(outcome.out)["segments"]] == [None]
    assert "belongs to no face" in outcome.err
    assert transcribe(tmp_path / "still.mp4", "--modality", "video").out == ""


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_a_video_of_an_instant_gives_no_text(transcribe, tmp_path, frames):
    write_video(
        tmp_path / "instant.mp4", sample_frames()[30:][:frames], 25, sample_sound()[19200:][: 500 * frames]
    )
    outcome = transcribe(tmp_path / "instant.mp4")
    assert (outcome.status, outcome.out) == (0, "")


def test_asking_for_sound_that_is_not_there_is_an_error(transcribe, tmp_path):
    write_video(tmp_path / "silent.mp4", sample_frames()[:5], 25)
    assert "there is no sound" in transcribe(tmp_path / "silent.mp4", "--modality", "both").err


def test_a_grammar_that_does_not_fit_gives_no_text_but_advice_and_a_best_guess(cli, tmp_path):
    (tmp_path / "grammar.txt").write_text("lay blue now\n")
    command = ["transcribe", lipread.SAMPLE, "--grammar", tmp_path / "grammar.txt"]
    unsure = cli(*command)
    [line] = unsure.err.splitlines()
    assert (unsure.status, unsure.out) == (0, "")
    assert "is not sure of this speech" in line
    assert set(cli(*command, "--min-confidence", "0").out.splitlines()) == {"lay blue now"}


def test_without_the_grammar_half_a_sentence_can_be_read(transcribe, tmp_path):
    write_video(tmp_path / "half.mp4", sample_frames()[:36], 25, sample_sound()[: 36 * 640])
    outcome = transcribe(tmp_path / "half.mp4", "--no-grammar", "--beam-size", "4", "--min-confidence", "0")
    words = outcome.out.split()
    assert words[:2] == ["set", "green"]
    assert len(words) < 5


def test_phrases_answer_with_the_phrase_as_enrolled(cli, transcribe, tmp_path, monkeypatch):
    monkeypatch.setattr(live_source, "MAX_BACKLOG_S", 60)
    copy_sample(tmp_path / "takes/Grün, bitte/1.mp4")
    (tmp_path / "takes/Nein").mkdir()
    write_video(tmp_path / "takes/Nein/1.mp4", sample_frames()[::-1], 25)
    assert cli("phrases", "enroll", tmp_path / "takes", "-o", tmp_path / "book").status == 0
    outcome = transcribe(lipread.SAMPLE, "--phrases", tmp_path / "book", "-f", "json")
    [segment] = json.loads(outcome.out)["segments"]
    assert (segment["text"], segment["sure"]) == ("Grün, bitte", True)
    assert [each["phrase"] for each in segment["candidates"]] == ["Grün, bitte", "Nein"]
    assert cli("live", lipread.SAMPLE, "--phrases", tmp_path / "book").out == "Grün, bitte\n"


def test_a_file_that_was_there_is_named_and_kept_and_the_rest_is_done(transcribe, tmp_path):
    inputs = [copy_sample(tmp_path / name) for name in ("talk.mp4", "other.mp4")]
    (tmp_path / "talk.srt").write_text("edited by hand")
    outcome = transcribe(*inputs, "-f", "srt", "-o", tmp_path)
    assert (outcome.status, (tmp_path / "talk.srt").read_text()) == (1, "edited by hand")
    assert f"{tmp_path / 'talk.srt'}: already exists; add --overwrite" in outcome.err
    assert SENTENCE in (tmp_path / "other.srt").read_text()
    assert transcribe(inputs[0], "-f", "srt", "-o", tmp_path, "--overwrite").status == 0
    assert SENTENCE in (tmp_path / "talk.srt").read_text()


def test_a_folder_that_is_partly_done_is_resumed(transcribe, tmp_path):
    for name in ("a", "b"):
        copy_sample(tmp_path / f"in/{name}.mp4")
    (tmp_path / "a.txt").write_text("done before")
    outcome = transcribe(tmp_path / "in", "-o", tmp_path)
    assert (outcome.status, "a.txt: already there" in outcome.err) == (0, True)
    assert [(tmp_path / name).read_text() for name in ("a.txt", "b.txt")] == ["done before", SENTENCE + "\n"]


def test_an_output_with_a_format_s_ending_is_that_file_in_that_format(transcribe, tmp_path):
    assert transcribe(lipread.SAMPLE, "-o", tmp_path / "out.srt", "--speakers", "Host,Guest").err == ""
    assert (tmp_path / "out.srt").read_text().splitlines()[::2] == ["1", f"Host: {SENTENCE}"]
    assert "needs a folder" in transcribe(lipread.SAMPLE, lipread.SAMPLE, "-o", tmp_path / "two.srt").err
    assert "-f says vtt" in transcribe(lipread.SAMPLE, "-f", "vtt", "-o", tmp_path / "two.srt").err
    video = copy_sample(tmp_path / "video.txt")
    assert "that is an input" in transcribe(video, "-o", video, "--overwrite").err
    assert files_in(tmp_path) == ["out.srt", "video.txt"]


def test_faces_that_are_cut_away_too_soon_to_read_say_why(transcribe, tmp_path):
    frames = sample_frames()[20:58]
    shots = [part for at in (0, 10, 20) for part in (frames[at : at + 15], 0 * frames[:30] + 90)]
    write_video(tmp_path / "cuts.mp4", np.concatenate(shots), 25)
    outcome = transcribe(tmp_path / "cuts.mp4")
    assert (outcome.status, outcome.out) == (0, "")
    assert "no face stays in view for more than 0.6 s" in outcome.err


def test_faces_too_brief_to_be_numbered_are_not_said_to_be_missing(cli, tmp_path):
    shot = np.concatenate([sample_frames()[20:27], 0 * sample_frames()[:20] + 90])
    write_video(cuts := tmp_path / "cuts.mp4", np.concatenate([shot] * 3), 25)
    for outcome in (cli("transcribe", cuts), cli("crop", cuts, "-o", tmp_path / "mouth.png")):
        assert outcome.status != 0
        assert "no face stays in view for 0.4 s, which is too brief to read" in outcome.err


def test_the_version_is_the_package_s(cli):
    assert cli("--version").out == f"lipread {lipread.__version__}\n"
