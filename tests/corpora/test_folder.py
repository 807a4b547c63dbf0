import unicodedata
from collections import Counter

import pytest
from support.trees import entries_of, flat_frames, frame_numbers, prepared, put, put_video, tone

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.prepared import PreparedData
from lipread.corpora.sidecars import LABEL_NOTE, find_videos
from lipread.media.encode import write_video

SRT = (
    "1\n00:00:00,400 --> 00:00:01,200\n<i>Où est</i> l\u2019été ?\n\n2\n00:00:02,400 --> 00:00:03,200\n你好\n"
)


def vtt(*cues, header="WEBVTT"):
    return header + "".join(f"\n\n00:{start:06.3f} --> 00:{end:06.3f}\n{text}" for start, end, text in cues)


def texts(root):
    return [entry.text for entry in read_corpus("folder", root).entries]


def test_a_long_video_is_cut_at_its_cues_with_their_word_times(cli, tmp_path):
    put_video(tmp_path / "own/talk.mp4", 100, sound=4)
    cues = [
        (0.65, 1.6, "one <00:01.000>two"),
        (1.6, 2.15, "three"),
        (3, 3.5, "[music]"),
        (30, 31, "too late"),
    ]
    put(tmp_path / "own/talk.vtt", vtt(*cues))
    data, clips = prepared(cli, "folder", tmp_path / "own", "--cropped", status=1)
    first, second = (clips[name] for name in sorted(clips))
    assert frame_numbers(data.video(first)) == pytest.approx(range(10, 40), abs=1)
    assert frame_numbers(data.video(second)) == pytest.approx(range(40, 60), abs=1)
    assert [(word.word, word.start, word.end) for word in first.words] == [
        ("one", 0.25, 0.6),
        ("two", 0.6, 1.2),
    ]
    assert len(data.audio(first)) == 30 * 640
    assert "too soon" in (data.path / "skipped.tsv").read_text()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.upper() + "\n\n",
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_text_as_people_save_it(tmp_path, save):
    put(tmp_path / "a.mp4", "")
    put(tmp_path / "A.SRT", save(SRT))
    put(tmp_path / "é.MOV", "")
    put(tmp_path / unicodedata.normalize("NFD", "é.txt"), save("Для,\nшли!"))
    assert texts(tmp_path) == ["où est l'été", "你好", "для шли"]


def test_descriptions_and_speaker_labels_are_not_speech(tmp_path):
    put(tmp_path / "a.mp4", "")
    put(
        tmp_path / "a.en-GB.vtt",
        vtt((0, 1, "- JOHN: Well (laughs) yes"), (1, 2, "HE SAID: NO"), (2, 3, "♪ ♪")),
    )
    assert texts(tmp_path) == ["well yes", "he said no"]


def test_rolling_captions_give_each_line_once(tmp_path):
    put(tmp_path / "a.mp4", "")
    lines = [(0, 1, "so so"), (1, 1.01, "so so"), (1.01, 2, "so so\nhere we go"), (2, 2.01, "here we go")]
    put(tmp_path / "a.vtt", vtt(*lines, (2.01, 3, "here we go\nagain")))
    assert texts(tmp_path) == ["so so", "here we go", "again"]


def test_the_users_words_win_over_a_models_and_doubt_is_named(tmp_path):
    for name in ["a.mp4", "b.mp4", "c.mp4", "c.mov", "d.mp4"]:
        put(tmp_path / name, "")
    put(tmp_path / "a.vtt", vtt((0, 1, "guessed"), header=f"WEBVTT\n\nNOTE {LABEL_NOTE}"))
    for name in ["a.txt", "b.en.txt", "b.fr.txt", "c.txt", "c.mov.txt"]:
        put(tmp_path / name, "typed")
    corpus = read_corpus("folder", tmp_path)
    assert {entry.id: entry.text for entry in corpus.entries} == {"a": "typed", "c.mov": "typed"}
    languages, namesakes, missing = corpus.skipped
    assert "several languages" in languages.reason and "name it c.mp4.txt" in namesakes.reason
    assert "lipread label" in missing.reason and not missing.failed


def test_sub_folders_are_classes_and_each_is_in_every_split(tmp_path):
    for name in ["Merci", "s'il vous plaît", "test"]:
        for take in range(4):
            put(tmp_path / "takes" / name / f"{take}.mp4", "")
    corpus = read_corpus("folder", tmp_path)
    assert corpus.classes == ("Merci", "s'il vous plaît", "test")
    assert Counter((entry.text, entry.split) for entry in corpus.entries) == {
        (name, split): count
        for name in corpus.classes
        for split, count in [("train", 2), ("val", 1), ("test", 1)]
    }


@pytest.mark.parametrize("known_by", ["folder", "voice", "folder above classes"])
def test_speakers_are_kept_apart(tmp_path, known_by):
    for speaker in ["ana", "bo", "cy", "di"]:
        for take in ["yes", "no", "maybe"]:
            stem = {"folder": f"{speaker}/{take}", "voice": speaker + take}.get(
                known_by, f"{speaker}/{take}/1"
            )
            put(tmp_path / f"{stem}.mp4", "")
            if known_by != "folder above classes":
                put(
                    tmp_path / f"{stem}.vtt",
                    vtt((0, 1, f"<v {speaker}>{take}" if known_by == "voice" else take)),
                )
    pairs = {(entry.speaker, entry.split) for entry in read_corpus("folder", tmp_path).entries}
    assert sorted(speaker for speaker, _ in pairs) == ["ana", "bo", "cy", "di"]
    assert {split for _, split in pairs} == {"train", "val", "test"}


@pytest.mark.parametrize("videos", [1, 2, 3])
@pytest.mark.parametrize("voices", [["Ann"], ["Ann", "Bo", "Cy"], ["Ann{}", "Bo{}", ""]])
def test_no_video_is_divided_between_splits(tmp_path, videos, voices):
    for video in range(videos):
        cues = [(at, at + 1, f"<v {name.format(video)}>{at}") for at, name in enumerate(voices * 3)]
        put(tmp_path / f"{video}.mp4", "")
        put(tmp_path / f"{video}.vtt", vtt(*cues))
    pairs = {(entry.footage.path, entry.split) for entry in read_corpus("folder", tmp_path).entries}
    assert sorted(split for _, split in pairs) == sorted(["train", "val", "test"][:videos])


def test_folders_may_name_the_splits(tmp_path):
    for name in ["stray", "train/yes/1", "train/no/1", "valid/no/1", "test/yes/1"]:
        put(tmp_path / f"{name}.mp4", "")
    entry = entries_of(read_corpus("folder", tmp_path))["valid/no/1"]
    assert (entry.split, entry.text, entry.speaker) == ("val", "no", "")


def test_unlabelled_video_is_cut_into_short_training_clips_with_no_text(cli, tmp_path):
    for name, frames, sound in [("long", 300, 12), ("mute", 50, 0), ("fades", 250, 4), ("test/kept", 40, 2)]:
        path = put(tmp_path / f"own/{name}.mp4", "")
        write_video(path, flat_frames(1).repeat(frames, axis=0), 25, tone(sound) if sound else None)
    outcome = cli(
        "prepare",
        "folder",
        tmp_path / "own",
        "-o",
        tmp_path / "out",
        "--cropped",
        "--unlabelled",
        "--workers",
        1,
    )
    data = PreparedData(tmp_path / "out")
    assert (outcome.status, data.splits, "val split" in outcome.err) == (0, ("train",), False)
    clips = {clip.id: (clip.text, round(clip.frames / 25), clip.has_audio) for clip in data.split("train")}
    assert [clips.pop(f"long/{at}") for at in (1, 2, 3)] == [("", 4, True)] * 3
    assert "fades/1" in clips
    skipped = (data.path / "skipped.tsv").read_text()
    assert all(why in skipped for why in ("nor sound", "no sound in this part", "test/kept/1\thas no text"))
    assert "prepare folder" in cli("prepare", "grid", tmp_path, "-o", tmp_path / "no", "--unlabelled").err


def test_unlabelled_video_is_never_held_out_and_never_trains_on_a_speaker_who_is(tmp_path):
    for at, name in enumerate(("ann", "bob", "cat", "dan")):
        put(tmp_path / name / "said.mp4", name)
        put(tmp_path / name / "said.txt", "hello")
        put_video(tmp_path / name / "more.mp4", 10 + at, sound=1)
    entries = read_corpus("folder", tmp_path, unlabelled=True).entries
    labelled = {entry.speaker: entry.split for entry in entries if entry.text}
    assert labelled == {entry.speaker: entry.split for entry in read_corpus("folder", tmp_path).entries}
    assert {(entry.speaker, entry.split) for entry in entries if not entry.text} == {
        (speaker, "train") for speaker, split in labelled.items() if split == "train"
    }


def test_labels_stay_with_their_video_when_a_namesake_is_added(tmp_path):
    put_video(tmp_path / "talk.mp4", 50)
    (labelled,) = find_videos(tmp_path)
    put(tmp_path / "talk.vtt", vtt((0, 1, "first"), header=f"WEBVTT\n\nNOTE {labelled.label_note}"))
    put_video(tmp_path / "talk.mov", 40)
    assert {each.name: len(each.sidecars) for each in find_videos(tmp_path)} == {"talk.mov": 0, "talk.mp4": 1}
    (entry,) = read_corpus("folder", tmp_path).entries
    assert (entry.footage.path.name, entry.text) == ("talk.mp4", "first")
