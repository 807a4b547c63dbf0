import shutil

import numpy as np
import pytest
from distributed import LocalCluster
from support.sample import SENTENCE

import lipread
from lipread.text.subtitles import read_cues


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as running:
        yield running


def tasks_done(cluster):
    with cluster.get_client() as client:
        return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


@pytest.mark.parametrize(
    ("command", "output", "is_right"),
    [
        (["transcribe", "-o", "out"], "out/{}.txt", lambda path: path.read_text() == SENTENCE + "\n"),
        (["embed", "-o", "out"], "out/{}.npz", lambda path: np.load(path)["faces"].tolist() == [0] * 75),
        (["label"], "videos/{}.vtt", lambda path: read_cues(path)[0].text == SENTENCE),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_two_workers_read_a_folder_and_resume_it(
    cli, cluster, tmp_path, monkeypatch, command, output, is_right
):
    # The workers are in another folder, where these relative paths mean nothing.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    for number in range(5):
        shutil.copy(lipread.SAMPLE, f"videos/{number}.mp4")
    shutil.copytree(lipread.SAMPLE.with_name("grid"), "model")
    arguments = [*command, "videos", "-m", "model", "--scheduler", cluster.scheduler_address]
    before = tasks_done(cluster)
    assert cli(*arguments).status == 0
    assert (tasks_done(cluster) > before).all()
    (tmp_path / output.format(3)).unlink()
    before = tasks_done(cluster)
    assert cli(*arguments).status == 0
    assert (tasks_done(cluster) - before).sum() == 1
    assert all(is_right(tmp_path / output.format(number)) for number in range(5))
