import json
import os

import numpy as np
import pytest
import torch
from support.trees import (
    entries_of,
    flat_frames,
    frame_numbers,
    prepared,
    put,
    put_image,
    put_video,
    put_wav,
    tone,
)

from lipread.corpora.catalogue import read_corpus
from lipread.errors import LipreadError

NOTE = "Disk reference: 1\nChannel: BBC\nProgram start: 2\nClip start: 3\nDuration: {} seconds\n"


def test_lrw(cli, tmp_path):
    for word in ["YOUNG", "ABOUT"]:
        for split in ["train", "val", "test"]:
            stem = tmp_path / "lrw/lipread_mp4" / word / split / f"{word}_00001"
            put_video(stem.with_suffix(".mp4"), 29, sound=1.216)
            put(stem.with_suffix(".txt"), NOTE.format(0.4))
    data, clips = prepared(cli, "lrw", tmp_path / "lrw", "--cropped")
    assert (data.info.classes, len(clips)) == (("ABOUT", "YOUNG"), 6)
    clip = clips["ABOUT/val/ABOUT_00001"]
    assert (clip.text, clip.split, clip.frames, clip.boundary) == ("ABOUT", "val", 29, (0.38, 0.78))
    assert len(data.audio(clip)) == 18560


def save_npz(path, array):
    np.savez(put(path, b""), data=array)


def test_tcn_crops_with_their_sound_and_durations(cli, tmp_path):
    root, name = tmp_path / "tcn", "ABOUT/train/ABOUT_00001"
    save_npz(root / f"visual_data/{name}.npz", flat_frames(29, 96))
    save_npz(root / f"audio_data/{name}.npz", tone(1.216))
    put(root / f"lipread_mp4/{name}.txt", NOTE.format(0.2))
    blue = np.tile(np.array([255, 0, 0], np.uint8), (29, 96, 96, 1))
    save_npz(root / "visual_data/BLUE/val/BLUE_00001.npz", blue)
    save_npz(root / "visual_data/BLUE/val/BLUE_00002.npz", np.array([{}], object))
    data, clips = prepared(cli, "tcn", root, status=1)
    assert frame_numbers(data.video(clips[name])).tolist() == list(range(29))
    assert np.abs(data.audio(clips[name]) - tone(1.16)).max() < 0.01
    assert clips[name].boundary == (0.48, 0.68)
    assert data.video(clips["BLUE/val/BLUE_00001"]).mean() == pytest.approx(0.114 * 255, abs=1)
    assert "BLUE_00002.npz: not an .npz file" in (data.path / "skipped.tsv").read_text()


def build_lrw1000(root, frames="images"):
    for number, pixels in enumerate(flat_frames(100), 1):
        if number != 45:
            put_image(root / frames / "shot" / f"{number}.jpg", pixels)
    rows = ["的,de,2.0,2.4", "得,de,0.08,0.32", "C,C,1.0,1.0", "绿色,lv se,1.0,3.0", "啊,a,3.8,3.92"]
    put(root / "info/trn_1000.txt", "".join(f"shot,{row}\r\n" for row in rows))
    put(root / "info/val_1000.txt", "shot,的,de,2.0,2.4\n")
    put(root / "info/tst_1000.txt", "shot,的,de,2.0,2.4\n")
    put(root / "info/all_audio_video.txt", "shot,voice,的,de,2.00,2.40\n")
    put_wav(root / "audio/voice.wav", tone(0.8))


def test_lrw1000(cli, tmp_path):
    build_lrw1000(tmp_path / "w1k")
    data, clips = prepared(cli, "lrw1000", tmp_path / "w1k")
    assert data.info.classes == ("C", "a", "de", "lv se")
    usual, early, instant, long, late = data.split("train")

    def word_frames(clip):
        start, stop = (round(25 * time) for time in clip.boundary)
        return frame_numbers(data.video(clip, start, stop)).tolist()

    assert usual.frames == 40 and word_frames(usual) == list(range(50, 60))  # a frame before it is missing
    assert word_frames(early) == list(range(2, 8))
    assert word_frames(instant) == [25]
    assert long.frames == 50
    assert word_frames(late) == [95, 96, 97] and late.frames < 40
    loud = np.flatnonzero(np.abs(data.audio(usual)) > 0.01) / 16000
    assert (loud[0], loud[-1]) == pytest.approx((usual.boundary[0] - 0.2, usual.boundary[1] + 0.2), abs=0.01)
    assert not early.has_audio
    assert len(clips) == 7


@pytest.mark.parametrize("frames", ["images/images", "lip_images", "lip_images/lip_images"])
def test_lrw1000_frame_roots_and_a_bad_row(tmp_path, frames):
    (tmp_path / frames / "shot").mkdir(parents=True)
    put(tmp_path / "info/trn_1000.txt", "shot,的,de,2.0,2.4\nshot,的,de,2.0\nshot,的,de,nan,1\n")
    corpus = read_corpus("LRW-1000", tmp_path)
    assert [entry.footage.path for entry in corpus.entries] == [tmp_path.resolve() / frames / "shot"]
    assert [skip.id for skip in corpus.skipped] == ["trn_1000.txt:2", "trn_1000.txt:3"]


class RunsCode:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_tensors_in_any_range_and_channel_order(cli, tmp_path):
    root, frames = tmp_path / "pt", torch.from_numpy(flat_frames(5, 88))
    forms = {
        "bytes": frames,
        "unit": frames / 255,
        "wide": frames.float(),
        "standard": (frames / 255 - 0.421) / 0.165,
        "channel_first": frames[None],
        "colour": frames[:, None].repeat(1, 3, 1, 1),
        "code": RunsCode(tmp_path / "ran"),
    }
    for name, tensor in forms.items():
        torch.save(tensor, put(root / f"val/{name}.pt", b""))
    put(root / "val/labels.json", json.dumps({f"{name}.pt": 5 * at for at, name in enumerate(forms)}))
    data, clips = prepared(cli, "pt", root, status=1)
    assert data.info.classes[:3] == ("0", "5", "10")
    assert len(clips) == 6 and not (tmp_path / "ran").exists()
    for clip in data.split("val"):
        assert frame_numbers(data.video(clip)).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "files",
    [
        {"train/a.json": {"text": "Hello, you"}, "test/a.json": {"transcript": "BYE"}},
        {"train.json": {"a": "HELLO YOU"}, "test.json": {"a.pt": "BYE"}},
        {
            "all.json": [
                {"path": "/old/train/a.pt", "text": "hello you"},
                {"path": "test/a.pt", "text": "bye"},
            ]
        },
    ],
)
def test_tensors_with_transcripts_in_each_shape_of_json(tmp_path, files):
    for split in ["train", "test"]:
        put(tmp_path / split / "a.pt", b"")
    for name, content in files.items():
        put(tmp_path / name, json.dumps(content))
    corpus = read_corpus("pt", tmp_path)
    found = {name: (entry.split, entry.text) for name, entry in entries_of(corpus).items()}
    assert found == {"train/a": ("train", "hello you"), "test/a": ("test", "bye")}
    assert not corpus.classes


def test_a_name_that_fits_two_tensors_is_refused(tmp_path):
    put(tmp_path / "x/a.pt", b"")
    put(tmp_path / "y/a.pt", b"")
    put(tmp_path / "labels.json", '{"a": "yes"}')
    with pytest.raises(LipreadError, match="a fits several tensors"):
        read_corpus("pt", tmp_path)
