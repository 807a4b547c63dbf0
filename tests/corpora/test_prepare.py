import os
import pickle
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from support.trees import clips_of, flat_frames, prepared, put, put_video, tone
from support.videos import talking

from lipread.corpora import footage
from lipread.corpora.direct import DirectData
from lipread.corpora.prepared import PreparedData
from lipread.errors import LipreadError
from lipread.media.encode import write_video
from lipread.runtime import workers


def build(root, count):
    for number in range(count):
        put_video(root / f"{number}.mp4", 10 + number % 3, sound=0.4)
        put(root / f"{number}.txt", f"clip {number}")
    return root


def contents(data):
    return {
        clip.id: (clip.split, clip.text, data.video(clip).tobytes(), data.audio(clip).tobytes())
        for clip in clips_of(data).values()
    }


@pytest.fixture(scope="module")
def face(tmp_path_factory):
    root = tmp_path_factory.mktemp("face") / "own"
    write_video(root / "a.mp4", talking(), 25)
    put(root / "a.txt", "bin blue")
    return root


def test_the_crop_has_the_size_and_colour_asked_for(cli, face):
    data, clips = prepared(cli, "folder", face, "--crop-size", "128x64", "--colour", "rgb")
    video = data.video(clips["a"])
    assert (video.shape, data.info.crop.eye_distance) == ((25, 64, 128, 3), 72.4)
    assert video[..., 0].mean() > video[..., 2].mean()  # skin
    refused = cli("prepare", "folder", face, "-o", data.path)
    assert refused.status == 1 and "another crop" in refused.err


def test_reading_straight_from_the_videos_gives_what_is_stored(cli, tmp_path):
    stored, _ = prepared(cli, "folder", build(tmp_path / "own", 6), "--cropped")
    direct = pickle.loads(pickle.dumps(DirectData("folder", tmp_path / "own", cropped=True)))
    assert direct.info == stored.info
    for name in stored.splits:
        assert direct.split(name).frames.tolist() == stored.split(name).frames.tolist()
        for fresh, kept in zip(direct.split(name)[:], stored.split(name), strict=True):
            assert (fresh.id, fresh.text) == (kept.id, kept.text)
            assert np.abs(direct.video(fresh, 2, 5).astype(int) - stored.video(kept, 2, 5)).mean() < 0.5
            assert np.abs(direct.audio(fresh) - stored.audio(kept)).max() < 0.01


def test_a_second_run_crops_only_what_changed(cli, tmp_path):
    root = build(tmp_path / "own", 4)
    _, before = prepared(cli, "folder", root, "--cropped")
    put(root / "0.txt", "corrected")
    put_video(root / "1.mp4", 20)
    (root / "2.mp4").unlink()
    _, after = prepared(cli, "folder", root.rename(tmp_path / "moved"), "--cropped")
    assert (after["0"].text, after["0"].location) == ("corrected", before["0"].location)
    assert after["1"].frames == 20 and "2" not in after


def test_a_bad_file_is_named_and_the_rest_are_done(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "MAX_CLIP_SECONDS", 2)
    root = build(tmp_path / "own", 4)
    put(root / "0.mp4", "not a video")
    put_video(root / "1.mp4", 100)
    put_video(root / "=SUM(1).mp4")
    outcome = cli("prepare", "folder", root, "-o", tmp_path / "data", "--cropped", "--workers", 1)
    assert outcome.status == 1 and "0.mp4" in outcome.err and "at most 2 s" in outcome.err
    assert set(clips_of(PreparedData(tmp_path / "data"))) == {"2", "3"}
    rows = (tmp_path / "data/skipped.tsv").read_text().splitlines()
    assert [row.split("\t")[0] for row in rows] == ["clip", "'=SUM(1)", "0", "1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lrs9 own", "choose from folder, grid"),
        ("grid absent", "not a folder"),
        ("lrw own", "no usable clips"),
        ("folder own --crop-size big", "like 128x64"),
        ("folder own --eye-distance nan", "eye_distance"),
        ("folder own --workers 1", "no face"),
        ("folder own --cropped -o own", "already exists"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    build(tmp_path / "own", 1)
    monkeypatch.chdir(tmp_path)
    outcome = cli("prepare", "-o", "data", *arguments.split())
    assert outcome.status == 1 and cause in outcome.err and outcome.err.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["own"]


def test_a_killed_run_resumes_and_leaves_no_worker_behind(cli, tmp_path):
    root, output = build(tmp_path / "own", 120), tmp_path / "killed"
    command = ["prepare", "folder", str(root), "-o", str(output), "--cropped", "--workers"]
    with subprocess.Popen([sys.executable, "-m", "lipread", *command, "2"], stderr=subprocess.DEVNULL) as run:
        while not (output / "journal.jsonl").exists() or (output / "journal.jsonl").stat().st_size < 200:
            assert run.poll() is None
            time.sleep(0.005)
        children = psutil.Process(run.pid).children()
        run.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    with pytest.raises(LipreadError, match="has not finished"):
        PreparedData(output)
    assert "already prepared" in cli(*command, 1).err
    assert contents(PreparedData(output)) == contents(prepared(cli, "folder", root, "--cropped")[0])


def test_two_dask_workers_write_what_the_local_pool_does(cli, tmp_path):
    root = build(tmp_path / "own", 24)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as cluster:
        options = ["--cropped", "--scheduler", cluster.scheduler_address]
        assert cli("prepare", "folder", root, "-o", tmp_path / "far", *options).status == 0
        with cluster.get_client() as client:
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2 and all(done.values())
    assert contents(PreparedData(tmp_path / "far")) == contents(prepared(cli, "folder", root, "--cropped")[0])


def test_a_pool_holds_only_a_few_jobs_at_once():
    jobs = iter(range(1000))
    with ThreadPoolExecutor(2) as executor:
        next(workers.Pool(executor, lambda: 2).map(abs, jobs))
    assert next(jobs) < 10


def test_the_fingerprint_follows_the_videos_and_not_their_files(cli, tmp_path):
    root = build(tmp_path / "own", 3)
    first = prepared(cli, "folder", root, "--cropped")[0].fingerprint()
    journal = tmp_path / "prepared/journal.jsonl"
    put(journal, re.sub(r', "\w+"]', "]", journal.read_text()))  # as version 0.1 wrote it
    assert PreparedData(journal.parent).fingerprint() == first
    os.utime(root / "0.mp4", (0, 0))
    assert prepared(cli, "folder", root, "--cropped")[0].fingerprint() == first
    write_video(root / "0.mp4", flat_frames(10)[::-1], 25, tone(0.4))
    assert prepared(cli, "folder", root, "--cropped")[0].fingerprint() != first


def test_a_cue_over_a_still_face_is_left_out(cli, tmp_path):
    write_video(tmp_path / "own/a.mp4", [*talking(), *[talking()[-1]] * 50], 25)
    put(
        tmp_path / "own/a.srt", "00:00:00,000 --> 00:00:01,000\nmine\n\n00:00:02,000 --> 00:00:03,000\ntheirs"
    )
    data, clips = prepared(cli, "folder", tmp_path / "own")
    assert [clip.text for clip in clips.values()] == ["mine"]
    assert "do not move" in (data.path / "skipped.tsv").read_text()
