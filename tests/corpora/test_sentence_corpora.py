import shutil

import numpy as np
import pytest
from support.trees import entries_of, prepared, put, put_video, put_wav, tone

from lipread.corpora.catalogue import read_corpus
from lipread.errors import LipreadError
from lipread.text.segments import Word

PROGRAMME = "5535415699068794046"
TIMED = """Text:  IT'S {LG} 20
Conf:  4

WORD START END ASDSCORE
IT'S 0.02 0.1 3.1
{LG} 0.1 0.2 1
20 0.2 0.38 4.5
"""
WORDS = (Word("it's", 0.02, 0.1), Word("20", 0.2, 0.38))


def put_clip(stem, transcript="Text:  HELLO THERE\nConf:  3\n"):
    put_video(stem.with_suffix(".mp4"))
    put(stem.with_suffix(".txt"), transcript)


def build_lrs2(home, lists):
    for number in range(1, 5):
        put_clip(home / "main" / PROGRAMME / f"0000{number}")
    put_clip(home / "pretrain" / PROGRAMME / "00001", TIMED)
    for name, line in {"pretrain": "00001", "train": "00001", "val": "00002", "test": "00003 NF"}.items():
        put(lists / f"{name}.txt", f"{PROGRAMME}/{line}\n")


@pytest.mark.parametrize("lists", ["lrs2/mvlrs_v1", "lrs2", "elsewhere"])
def test_lrs2_wherever_its_lists_are(cli, tmp_path, lists):
    build_lrs2(tmp_path / "lrs2/mvlrs_v1", tmp_path / lists)
    for leftover in ["wav", "npy", "png"]:
        put(tmp_path / f"lrs2/mvlrs_v1/main/{PROGRAMME}/00001.{leftover}", "")
    options = ["--splits", tmp_path / lists] if lists == "elsewhere" else []
    _, clips = prepared(cli, "lrs2", tmp_path / "lrs2/mvlrs_v1", "--cropped", *options)
    splits = [clips[f"main/{PROGRAMME}/0000{number}"].split for number in range(1, 5)]
    assert splits == ["train", "val", "test", "unlisted"]
    assert clips[f"main/{PROGRAMME}/00001"].text == "hello there"
    timed = clips[f"pretrain/{PROGRAMME}/00001"]
    assert (timed.split, timed.text, timed.words) == ("pretrain", "it's 20", WORDS)


def test_lrs2_without_its_lists_says_where_they_go(tmp_path):
    build_lrs2(tmp_path / "a/mvlrs_v1", tmp_path / "elsewhere")
    with pytest.raises(LipreadError, match="separate downloads"):
        read_corpus("lrs2", tmp_path / "a")


def test_lrs3_validates_on_whole_talks_of_trainval(tmp_path):
    for talk in range(10):
        for number in [50001, 50002]:
            put_clip(tmp_path / f"trainval/-talk{talk}/{number}")
    put_clip(tmp_path / "test/talk/00001")
    boxes = "Ref:  x\n\nFRAME \tX \tY \tW \tH\n000100 \t0.4 \t0.2 \t0.1 \t0.2\n\nWORD"
    put_clip(tmp_path / "pretrain/talk/00001", TIMED.replace("\nWORD", boxes))
    put_clip(tmp_path / "pretrain/talk/00002", "Text:  {NS}\n")
    corpus = read_corpus("lrs3", tmp_path)
    entries = entries_of(corpus)
    assert entries["pretrain/talk/00001"].words == WORDS
    assert entries["test/talk/00001"].split == "test"
    first, second = (entry for entry in corpus.entries if entry.split == "val")
    assert first.speaker == second.speaker and first.id.startswith("trainval/-talk")
    assert [skip.id for skip in corpus.skipped] == ["pretrain/talk/00002"]

    put(tmp_path / "lists/valid.txt", "trainval/-talk3/50002\n")
    listed = read_corpus("lrs3", tmp_path, splits=tmp_path / "lists").entries
    assert [entry.id for entry in listed if entry.split == "val"] == ["trainval/-talk3/50002"]
    assert sum(entry.split == "train" for entry in listed) == 19


def test_auto_avsr(cli, tmp_path):
    root = tmp_path / "crops"
    names = ["pretrain/talk/00001_00", "trainval/talk/50001", "test/other/00001"]
    rows = [f"lrs3,lrs3_video_seg24s/{name}.mp4,10,2 3 2\n" for name in names]
    put_video(root / f"lrs3/lrs3_video_seg24s/{names[0]}.mp4")
    put_wav(root / f"lrs3/lrs3_video_seg24s/{names[0]}.wav", tone(0.5))
    put(root / f"lrs3/lrs3_text_seg24s/{names[0]}.txt", "FROM THE TEXT TREE")
    for name in names[1:]:
        put_video(root / f"lrs3/lrs3_video_seg24s/{name}.mp4", sound=0.4)
    put(root / "unigram5000_units.txt", "<unk> 1\n\u2581GO 2\nNE 3\n")
    for name, lines in {
        "train_*": rows[:2],
        "train_*.4.0": rows[:1],
        "val_*": rows[2:],
        "test_*": rows[2:],
    }.items():
        put(root / f"labels/lrs3_{name.replace('*', 'transcript_lengths_seg24s')}.csv", "".join(lines))
    data, clips = prepared(cli, "auto_avsr", root)
    first, muxed, test = (clips[f"lrs3/{name}"] for name in names)
    assert sum(len(data.split(name)) for name in data.splits) == 3
    assert (first.text, muxed.text, test.split) == ("from the text tree", "gone go", "test")
    assert np.abs(data.audio(first) - tone(0.4)).max() < 0.01
    assert muxed.has_audio


def build_av_hubert(root):
    for split, name in {
        "train": "trainval/a/50001",
        "valid": "trainval/b/50001",
        "test": "test/c/00001",
    }.items():
        put_video(root / f"video/{name}.mp4")
        put_wav(root / f"audio/{name}.wav", tone(0.4))
        row = f"{name}\t/gone/lrs3/video/{name}.mp4\t/gone/lrs3/audio/{name}.wav\t10\t6400"
        put(root / f"30h_data/{split}.tsv", f"/\n{row}\n")
        put(root / f"30h_data/{split}.wrd", f"words of {split}\n")
    put(root / "30h_data/dict.wrd.txt", "words 1\n")


@pytest.mark.parametrize("folder", ["lrs3", "lrs3/30h_data"])
def test_av_hubert_after_the_data_has_moved(cli, tmp_path, folder):
    build_av_hubert(tmp_path / "lrs3")
    _, clips = prepared(cli, "av-hubert", tmp_path / folder)
    clip = clips["trainval/b/50001"]
    assert (len(clips), clip.split, clip.text, clip.has_audio) == (3, "val", "words of valid", True)


def test_av_hubert_transcripts_must_match_the_rows(tmp_path):
    build_av_hubert(tmp_path)
    put(tmp_path / "30h_data/test.wrd", "one\ntwo\n")
    skip = read_corpus("av-hubert", tmp_path).skipped[0]
    assert skip.failed and "2 transcripts for 1 clips" in skip.reason


def test_av_hubert_ids_are_unique_and_a_video_is_in_one_split(tmp_path):
    for split, numbers in {"train": "123", "test": "3"}.items():
        rows = [f"en\t{put(tmp_path / f'video/{n}.mp4', '')}\tnone.wav\t1\t1\n" for n in numbers]
        put(tmp_path / f"labels/{split}.tsv", "/\n" + "".join(rows))
        put(tmp_path / f"labels/{split}.wrd", "words\n" * len(numbers))
    corpus = read_corpus("av-hubert", tmp_path)
    assert sorted(entries_of(corpus)) == ["video/1", "video/2", "video/3"]
    assert entries_of(corpus)["video/3"].split == "test"
    assert [(skip.id, skip.failed) for skip in corpus.skipped] == [("video/3", True)]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("my_data_transcript_lengths_seg24s", ""),
        ("my_data_test_transcript_lengths_seg24s_unigram5000", "test"),
        ("dev", "val"),
        ("my_data_extra_transcript_lengths_seg24s", "extra"),
    ],
)
def test_auto_avsr_lists_of_any_name_are_read_and_unlisted_videos_named(tmp_path, name, split):
    for number in "12":
        put(tmp_path / f"my_data/x_video_seg24s/{number}.mp4", "")
    put(tmp_path / "my_data/x_text_seg24s/1.txt", "words")
    put(tmp_path / f"labels/{name}.csv", "my_data,x_video_seg24s/1.mp4,75,1 2\n")
    corpus = read_corpus("auto-avsr", tmp_path)
    assert [(entry.id, entry.stated_split) for entry in corpus.entries] == [("my_data/1", split)]
    assert [skip.id for skip in corpus.skipped] == ["my_data/x_video_seg24s/2.mp4"]


def test_a_partial_copy_of_lrs2(cli, tmp_path):
    build_lrs2(tmp_path / "lrs2", tmp_path / "lrs2")
    shutil.rmtree(tmp_path / "lrs2/pretrain")
    outcome = cli("prepare", "lrs2", tmp_path / "lrs2", "-o", tmp_path / "data", "--cropped", "--workers", 1)
    assert outcome.status == 0 and "absent, such as pretrain/" in outcome.err
    assert all(f"{split}: 1 clips" in outcome.out for split in ("train", "val", "test"))


def test_lrs3_does_not_pretrain_on_the_talks_that_it_validates_on(tmp_path):
    for talk in range(4):
        for part in ("pretrain", "trainval"):
            put_clip(tmp_path / f"{part}/{talk}/1")
    entries = read_corpus("lrs3", tmp_path).entries
    talks = {
        split: {e.speaker for e in entries if e.split == split} for split in ("val", "preval", "pretrain")
    }
    assert talks["val"] == talks["preval"] and len(talks["pretrain"] - talks["val"]) == 3


@pytest.mark.parametrize(
    "saved", ['sep=;\ndataset;path;frames;ids\n"d";"a.mp4";75;1;;\n;;;;', "My list\n\nd\ta.mp4\t\t1\r\n"]
)
def test_a_list_that_went_through_a_spreadsheet(tmp_path, saved):
    put(tmp_path / "d/a.txt", "words")
    put(tmp_path / "labels/a.csv", saved)
    corpus = read_corpus("auto-avsr", tmp_path)
    assert ([entry.id for entry in corpus.entries], corpus.skipped) == (["d/a"], [])
