import json
import pickle
import subprocess
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prepared import write_prepared
from support.trees import tone

from lipread.corpora import store
from lipread.corpora.prepared import Clip, DataInfo, PreparedData, Split
from lipread.errors import LipreadError
from lipread.face.settings import CropSettings
from lipread.text.segments import Word

CLIP = Clip("s/a", "train", "s", 'he said "frames":9', 40, words=(Word("hé", 0.1, 0.5),), boundary=(0.2, 0.4))


def textured(shape, blur=2.0):
    rng = np.random.default_rng(0)
    frames = [cv2.GaussianBlur(rng.normal(0, 1, shape[1:]), (0, 0), blur) for _ in range(shape[0])]
    return np.clip(128 + 30 * np.stack(frames) / np.std(frames), 0, 255).astype(np.uint8)


VIDEO = textured((40, 96, 96))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_prepared(tmp_path_factory.mktemp("store") / "data", [(CLIP, VIDEO, tone(1.6, level=0.01))])


def test_a_clip_comes_back_with_little_loss_in_a_quarter_of_the_space(data):
    (clip,) = data.split("train")
    assert (clip.text, clip.words, clip.boundary) == (CLIP.text, CLIP.words, CLIP.boundary)
    assert data.split("train").frames.tolist() == [40]
    assert np.abs(data.video(clip).astype(int) - VIDEO).mean() < 2
    assert np.std(data.audio(clip) - tone(1.6, level=0.01)) < 0.02 * np.std(tone(1.6, level=0.01))
    assert size_of(data.path) <= VIDEO.size / 4


def test_a_grainy_picture_still_fits(tmp_path):
    grainy = textured((40, 96, 96), blur=1.0)
    assert size_of(write_prepared(tmp_path / "data", [(CLIP, grainy, tone(1.6))]).path) <= grainy.size / 4


@given(st.integers(-45, 45), st.none() | st.integers(-45, 45))
def test_a_range_of_frames_is_that_slice_of_the_clip(data, start, stop):
    clip = data.split("train")[0]
    assert np.array_equal(data.video(clip, start, stop), data.video(clip)[start:stop])


def test_colour_keeps_its_order_and_a_stream_may_be_missing(tmp_path):
    red = np.tile(np.array([200, 30, 60], np.uint8), (40, 20, 36, 1))
    examples = [(CLIP, red, None), (Clip("b", "train", "", "b", 40), None, tone(1.6))]
    data = write_prepared(tmp_path / "data", examples, crop=CropSettings(width=36, height=20, colour="rgb"))
    seen, heard = data.split("train")[:]
    assert np.abs(data.video(seen).astype(int) - red).max() <= 3
    assert data.audio(seen) is None
    assert data.video(heard).shape == red.shape and len(data.audio(heard)) == 25600


def test_clips_are_found_across_shards_and_after_pickling(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHARD_BYTES", 1)
    examples = [(Clip(str(at), "train", "", "a", 2), VIDEO[at : at + 2], None) for at in range(3)]
    data = pickle.loads(pickle.dumps(write_prepared(tmp_path / "data", examples)))
    last = data.split("train")[-1]
    assert last.location == (2, 0)
    assert np.abs(data.video(last).astype(int) - VIDEO[2:4]).mean() < 2


def test_an_open_split_holds_a_few_bytes_a_clip(tmp_path):
    path = tmp_path / "train.jsonl"
    path.write_text(CLIP.to_line() * 20_000, encoding="utf-8")
    tracemalloc.start()
    split = Split(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(split) == 20_000 and split[-1] == CLIP
    assert peak < 64 * len(split)


def test_faults_are_named(tmp_path):
    with pytest.raises(LipreadError, match="not prepared data"):
        PreparedData(tmp_path)
    data = write_prepared(tmp_path / "data", [(CLIP, VIDEO, None)])
    with pytest.raises(LipreadError, match="no split named 'dev'; it has train"):
        data.split("dev")
    shard = data.path / "shards/00000.bin"
    shard.write_bytes(shard.read_bytes()[:5000])
    with pytest.raises(LipreadError, match="damaged at clip s/a"):
        data.video(data.split("train")[0])
    (data.path / "prepared.json").write_text(json.dumps({"format_version": 2, "novelty": 1}))
    with pytest.raises(LipreadError, match="newer"):
        PreparedData(data.path)


def test_a_torn_journal_or_shard_loses_only_the_clip_that_it_touches(tmp_path):
    info, record = DataInfo(corpus="test"), store.Record.encode(VIDEO[:2], None, 2)
    with store.open_store(tmp_path / "data", info) as writer:
        for key in "abc":
            writer.add(key, record)
    journal, shard = tmp_path / "data" / store.JOURNAL_FILE, tmp_path / "data/shards/00000.bin"
    journal.write_bytes(journal.read_bytes()[:-5])
    shard.write_bytes(shard.read_bytes()[: 2 * len(record.data) - 1])
    with pytest.raises(LipreadError, match="has not finished"):
        PreparedData(tmp_path / "data")
    with store.open_store(tmp_path / "data", info) as writer:
        writer.add("d", record)
    with store.open_store(tmp_path / "data", info) as writer:
        assert set(writer.stored) == {"a", "d"}


def test_two_writers_never_share_a_store(tmp_path):
    info = DataInfo(corpus="test")
    with (
        store.open_store(tmp_path / "data", info),
        pytest.raises(LipreadError, match="another prepare"),
        store.open_store(tmp_path / "data", info),
    ):
        pass


def test_reading_needs_no_decoder_and_no_face_model():
    code = "import sys, lipread.corpora.prepared; print({'av', 'ai_edge_litert', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
