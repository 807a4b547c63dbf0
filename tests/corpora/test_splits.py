from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.trees import put

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.corpus import Corpus, Entry, Source
from lipread.corpora.footage import VideoFile
from lipread.corpora.splits import assign_splits
from lipread.errors import LipreadError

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
        ({"test": "s1/bbaf2n", "train": "s1/video/mpg_6000/bbaf2n"}, "in the lists for both"),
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
    assign_splits(Corpus("test", entries), Source(Path()))
    assert len({(entry.speaker, entry.split) for entry in entries}) == len(sizes)
    assert {entry.split for entry in entries} == {"train", "val", "test"}
