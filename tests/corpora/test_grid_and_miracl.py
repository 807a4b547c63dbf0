import numpy as np
import pytest
from support.trees import entries_of, prepared, put, put_image
from support.videos import CROP, talking

from lipread.corpora.catalogue import read_corpus
from lipread.corpora.readers.grid import SLOTS
from lipread.face.clip import read_clip
from lipread.search.grammar import Grammar


def alignment(name, start=23750):
    words = [slot[code] for slot, code in zip(SLOTS, name, strict=True)]
    words.insert(3, "sp")
    rows = [f"{start + 5000 * at} {start + 5000 * (at + 1)} {word}" for at, word in enumerate(words)]
    return "\r\n".join([f"0 {start} sil", *rows, "70000 74500 sil", ""])


@pytest.mark.parametrize(
    ("video", "align"),
    [
        ("s1/video/mpg_6000/bbaf2n.mpg", "s1/align/bbaf2n.align"),
        ("s1/bbaf2n.mpg", "alignments/s1/bbaf2n.align"),
        ("video/s1/bbaf2n.mpg", "align/s1/bbaf2n.align"),
    ],
)
def test_each_grid_layout(tmp_path, video, align):
    put(tmp_path / video, "")
    put(tmp_path / align, alignment("bbaf2n"))
    for litter in ["__MACOSX/s1/bbaf3s.mpg", "s1/._bbaf4p.mpg", "audio_25k/s1/bbaf2n.wav", "s1/Thumbs.db"]:
        put(tmp_path / litter, "")
    corpus = read_corpus("grid", tmp_path)
    (entry,) = corpus.entries
    assert (entry.id, entry.speaker, entry.text) == ("s1/bbaf2n", "s1", "bin blue at f two now")
    assert [word.word for word in entry.words] == entry.text.split()
    assert (entry.words[0].start, entry.words[0].end) == (0.95, 1.15)
    assert not corpus.skipped


def test_the_grid_grammar_has_all_its_sentences(tmp_path):
    put(tmp_path / "s3/swwzzs.mpg", "")
    corpus = read_corpus("grid", tmp_path)
    (pattern,) = Grammar.parse(corpus.grammar).patterns
    assert np.prod([len(slot.alternatives) for slot in pattern]) == 64_000
    assert corpus.entries[0].text == "set white with z zero soon"


def test_alignments_under_the_wrong_speaker_are_found_by_their_names(tmp_path):
    spoken = {"s5": ["bbaf2n", "bbaf3s", "lgib1a"], "s6": ["bbaf2n", "prwq5p", "sbat6n"]}
    for (speaker, names), folder, start in zip(spoken.items(), ["s6", "s5"], [10000, 20000], strict=True):
        for name in names:
            put(tmp_path / speaker / f"{name}.mpg", "")
            put(tmp_path / "alignments" / folder / f"{name}.align", alignment(name, start))
    for name in ["bbaf2n", "pbbc1a", "pbbc2a"]:  # shares one sentence, and has no alignments
        put(tmp_path / "s7" / f"{name}.mpg", "")
    entries = entries_of(read_corpus("grid", tmp_path))
    assert entries["s5/bbaf2n"].words[0].start == 0.4
    assert entries["s6/bbaf2n"].words[0].start == 0.8
    assert entries["s7/bbaf2n"].words == ()


def test_a_faulty_alignment_costs_only_the_times(tmp_path):
    put(tmp_path / "s3/bbaf2n.mpg", "")
    put(tmp_path / "s3/bbaf2n.align", "0 100 sil\n100 bin")
    (entry,) = read_corpus("grid", tmp_path).entries
    assert (entry.text, entry.words) == ("bin blue at f two now", ())


def test_grid_knows_the_unseen_split_and_validates_on_other_speakers(tmp_path):
    for speaker in set(range(1, 35)) - {21}:
        put(tmp_path / f"s{speaker}/bbaf2n.mpg", "")
    entries = read_corpus("grid", tmp_path).entries
    assert {entry.speaker for entry in entries if entry.split == "test"} == {"s1", "s2", "s20", "s22"}
    assert sum(entry.split == "val" for entry in entries) == 3


def test_real_grid_clips_survive_damage_and_close_crops(cli, shared, tmp_path):
    grid = shared / "data/grid"
    assert len(read_corpus("grid", grid, splits=grid / "splits").entries) == 1006
    other = next((grid / "s5").iterdir())
    for path in [grid / "s1/bbaf2n.mpg", grid / "s1/lrarzn.mpg", grid / "s1/pbio7a.mpg", other]:
        put(tmp_path / "grid" / path.relative_to(grid), path.read_bytes())
    data, clips = prepared(cli, "grid", tmp_path / "grid")
    assert len(clips) == 4
    clip, original = clips["s1/bbaf2n"], read_clip(grid / "s1/bbaf2n.mpg", CROP, 25)
    assert np.abs(data.video(clip).astype(int) - original.video).mean() < 1.5
    assert np.std(data.audio(clip) - original.audio) < 0.02 * np.std(original.audio)


def test_tight_miracl_mouths_keep_their_shape_and_their_order(cli, tmp_path):
    root = tmp_path / "miracl"
    put(root / "calib.txt", "stray")
    for speaker in ["F01", "F04", "M07"]:
        for kind in ["words", "phrases"]:
            take = root / "dataset/dataset" / speaker / kind / "10/01"
            put_image(take / "depth_001.png", np.zeros((8, 8), np.uint16))
            for number, height in enumerate([16, 24, 40], 1):
                mouth = np.full((height, 50), 200, np.uint8)
                mouth[height // 4 : -height // 4, 10:40] = 0
                put_image(take / f"color_{number:03}.jpg", mouth)
    data, clips = prepared(cli, "miracl", root)
    assert (data.info.frame_rate, len(data.info.classes)) == (15, 20)
    assert [clips[f"F01/{kind}/10/01"].text for kind in ["words", "phrases"]] == ["web", "have a good time"]
    assert [clips[f"{name}/words/10/01"].split for name in ["F01", "M07", "F04"]] == ["train", "val", "test"]
    openings = (data.video(clips["F01/words/10/01"])[:, :, 48] < 60).sum(axis=1)
    assert openings == pytest.approx([9, 13, 22], abs=2)
    words = read_corpus("miracl-words", root)
    assert (len(words.entries), words.classes[0]) == (3, "begin")


def test_whole_miracl_scenes_are_cropped_to_the_mouth_at_any_rate(cli, tmp_path):
    for number, frame in enumerate(talking()[:6], 1):
        put_image(tmp_path / f"miracl/F01/words/01/01/color_{number:03}.jpg", frame[..., ::-1])
    data, clips = prepared(cli, "miracl-words", tmp_path / "miracl", "--frame-rate", 25)
    (clip,) = clips.values()
    assert data.video(clip).shape == (10, 96, 96)
    assert not clip.has_audio


def test_real_miracl_takes(cli, shared, tmp_path):
    outcome = cli("prepare", "miracl", shared / "data/miracl/frames", "-o", tmp_path / "d", "--workers", 1)
    assert outcome.out.startswith("train: 2 clips")
