from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.trees import flat_frames, prepared, put

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.corpus import Corpus, Entry
from lipread.corpora.footage import VideoFile
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError
from lipread.media.encode import write_video

CLIPS = ["s1/bbaf2n", "s1/bbaf3s", "s2/bbaf2n", "s3/bbaf2n"]


def splits_from(tmp_path, **lists):
    for clip in CLIPS:
        put(tmp_path / "grid" / f"{clip.replace('/', '/video/mpg_6000/')}.mpg", "")
    for name, text in lists.items():
        put(tmp_path / "lists" / f"{name}.txt", text)
    corpus = read_corpus("grid", tmp_path / "grid", splits=tmp_path / "lists")
    found = {entry.id: entry.split for entry in corpus.entries}
    return [found.get(clip) for clip in CLIPS]


@pytest.mark.parametrize(
    "text",
    [
        "s1/bbaf3s",
        "\ufeff\r\n S1/BBAF3S \r\n\r\ns1/bbaf3s\r\n",
        "# ours\n./s1/bbaf3s.mpg",
        "s1\\bbaf3s.MPG",
        "s1/video/mpg_6000/bbaf3s",
        '"s1/bbaf3s"',
        "s1/bbaf3s BIN BLUE AT F THREE SOON",
        "/home/grid/s1_processed/video/mpg_6000/bbaf3s.mpg\tbin blue at f three soon",
        "clip,frames\ngrid,s1_bbaf3s.mp4,75",
    ],
)
def test_lists_as_people_write_them(tmp_path, text):
    assert splits_from(tmp_path, val=text, unseen="s3") == ["train", "val", "train", "unseen"]


def test_a_clip_outranks_its_speaker_and_a_training_list_is_the_whole_of_training(tmp_path):
    assert splits_from(tmp_path, train="s1", val="s1/bbaf3s", test="s2") == ["train", "val", "test", None]


def test_validation_never_comes_from_the_test_list(tmp_path):
    splits = splits_from(tmp_path, test="s3")
    assert splits[3] == "test" and sorted(splits[:3]) == ["train", "train", "val"]


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ({"test": "s1/bbaf2n", "train": "s1/bbaf2n"}, "also in the list for test"),
        ({"test": "s1/bbaf2n", "train": "s1/video/mpg_6000/bbaf2n"}, "also in the list for test"),
        ({"test": "s9", "val": "s1"}, r"test\.txt: no line names"),
        ({"test": "\n"}, r"test\.txt: empty"),
        ({}, "not a folder of split lists"),
    ],
)
def test_faulty_lists_are_refused(tmp_path, lists, cause):
    with pytest.raises(LipreadError, match=cause):
        splits_from(tmp_path, **lists)


@given(st.lists(st.integers(1, 30), min_size=3, max_size=12))
def test_no_speaker_is_in_two_splits_and_no_split_is_empty(sizes):
    entries = [
        Entry(f"{speaker}/{take}", "a", VideoFile(Path(f"{speaker}/{take}")), speaker=str(speaker))
        for speaker, size in enumerate(sizes)
        for take in range(size)
    ]
    assign_splits(Corpus("test", entries))
    assert len({(entry.speaker, entry.split) for entry in entries}) == len(sizes)
    assert {entry.split for entry in entries} == {"train", "val", "test"}


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=15), min_size=2, max_size=4))
def test_no_clip_moves_as_a_corpus_grows(additions):
    entries, earlier = [], {}
    for speakers in additions:
        for speaker in speakers:
            name = f"{speaker}/{len(entries)}"
            entries.append(Entry(name, "a", VideoFile(Path(name)), speaker=str(speaker)))
        assign_splits(Corpus("test", entries), earlier)
        now = {entry.id: entry.split for entry in entries}
        assert earlier.items() <= now.items() and "train" in now.values()
        earlier = now


def add_clips(root, *names):
    for name in names:
        write_video(root / f"{name}.mp4", flat_frames(3) + 3 * int(name.split("/")[-1]), 25)
        put(root / f"{name}.txt", "words")


def splits_after(cli, root, *options, status=0):
    _, clips = prepared(cli, "folder", root, "--cropped", *options, status=status)
    return {name: clip.split for name, clip in clips.items()}


def test_a_clip_keeps_its_split_when_others_come_and_when_it_leaves_or_is_renamed(cli, tmp_path):
    root = tmp_path / "own"
    add_clips(root, *"01234")
    first = splits_after(cli, root)
    (tested,) = (name for name in first if first[name] == "test")
    (root / f"{tested}.mp4").rename(tmp_path / "away.mp4")
    add_clips(root, *map(str, range(5, 30)))
    second = splits_after(cli, root)
    assert first.items() - second.items() == {(tested, "test")}
    assert [*second.values()].count("test") == 3
    (tmp_path / "away.mp4").rename(root / "renamed.mp4")
    put(root / "renamed.txt", "other words")
    assert splits_after(cli, root) == second | {"renamed": "test"}


def test_only_lists_move_a_clip(cli, tmp_path):
    root = tmp_path / "own"
    add_clips(root, "train/0", "train/1", "dev/2", "test/3")
    assert splits_after(cli, root)["dev/2"] == "val"
    for suffix in ("mp4", "txt"):
        (root / f"train/1.{suffix}").rename(root / f"test/1.{suffix}")
    assert splits_after(cli, root)["test/1"] == "train"
    put(tmp_path / "lists/test.txt", "test/1\ntest/3")
    assert splits_after(cli, root, "--splits", tmp_path / "lists")["test/1"] == "test"
    assert splits_after(cli, root)["test/1"] == "test"


def test_the_same_video_in_two_splits_is_an_error(cli, tmp_path):
    root = tmp_path / "own"
    add_clips(root, "train/0", "val/1", "test/0", "train/2")
    assert "train/0" not in splits_after(cli, root, status=1)
    assert "same video as test/0" in (tmp_path / "prepared/skipped.tsv").read_text()


def test_copies_of_a_video_stay_on_one_side(cli, tmp_path):
    add_clips(tmp_path / "own", *(f"{copy}/{number}" for copy in "abc" for number in range(2)))
    splits = splits_after(cli, tmp_path / "own")
    assert len({(name[-1], split) for name, split in splits.items()}) == 2


def test_a_lone_dev_folder_is_not_trained_on_and_a_stray_transcript_is_named(tmp_path):
    for name in ["a.mp4", "a.txt", "dev/b.mp4", "dev/b.txt", "c.srt", "README.txt"]:
        put(tmp_path / name, name)
    corpus = read_corpus("folder", tmp_path)
    assert {entry.id: entry.split for entry in corpus.entries} == {"a": "train", "dev/b": "val"}
    assert [skip.id for skip in corpus.skipped] == ["c.srt"]
