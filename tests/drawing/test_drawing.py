import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipread import drawing
from lipread.arrays import SAMPLE_RATE
from lipread.corpora.readers.grid import GRAMMAR, SLOTS
from lipread.drawing.articulation import articulate
from lipread.drawing.collection import sample_sentences
from lipread.drawing.phonemes import PHONEMES
from lipread.drawing.spelling import pronounce
from lipread.errors import LipreadError
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.search.grammar import Grammar
from lipread.text.subtitles import read_cues

GRID_WORDS = {word for slot in SLOTS for word in slot.values()}


@pytest.fixture(scope="module")
def clip():
    return drawing.render("place red at q five soon", seed=3)


@pytest.mark.parametrize(
    ("word", "sounds"),
    [
        ("place", "P L EH IH S"),
        ("white", "W AA IH T"),
        ("blue", "B L UW"),
        ("Q", "K Y UW"),
        ("Thanks!", "TH AE N K S"),
        ("42", "F AO T UW"),
        ("...", ""),
    ],
)
def test_pronunciation(word, sounds):
    assert pronounce(word) == sounds.split()


def test_no_two_grid_words_and_no_two_phonemes_sound_the_same():
    assert len({tuple(pronounce(word)) for word in GRID_WORDS}) == 51
    assert len({phoneme.sound for phoneme in PHONEMES.values()}) == len(PHONEMES)


@given(st.text(max_size=30))
def test_any_text_can_be_spoken(text):
    articulation = articulate(text, np.random.default_rng(0))
    assert all(0 < word.start < word.end < articulation.seconds for word in articulation.words)
    assert bool(articulation.words) == any(pronounce(word) for word in text.split())


def test_lips_meet_for_p_and_part_for_a_vowel():
    articulation = articulate("palm", np.random.default_rng(0))
    closed, parted = (articulation.pose_at(phone.start + 0.03).parting for phone in articulation.phones[1:3])
    assert closed < 0 < 0.5 < parted


def test_sound_and_lips_keep_to_the_word_times(clip):
    start, end = clip.words[0].start, clip.words[-1].end
    loud = np.flatnonzero(np.abs(clip.audio) > 0.02) / SAMPLE_RATE
    assert (loud[0], loud[-1]) == pytest.approx((start, end), abs=0.08)
    change = np.abs(np.diff(clip.frames[:, 200:245, 210:270].astype(int), axis=0)).mean(axis=(1, 2, 3))
    moving = np.flatnonzero(change > 2.5) / drawing.FRAME_RATE
    assert (moving[0], moving[-1]) == pytest.approx((start, end), abs=0.16)


def test_the_face_is_found_in_every_frame_of_the_file(clip, tmp_path):
    clip.write(tmp_path / "clip.mp4")
    read = read_clip(tmp_path / "clip.mp4", CropSettings(), drawing.FRAME_RATE)
    assert (len(read.video), read.seen) == (len(clip.frames), 1)
    assert np.corrcoef(read.audio, clip.audio)[0, 1] > 0.9


def test_a_few_sentences_use_every_word():
    sentences = sample_sentences(Grammar.parse(GRAMMAR), 25)
    assert {word for sentence in sentences for word in sentence.split()} == GRID_WORDS


def test_sentences_can_be_left_out():
    grammar = Grammar.parse("go | stop\n[now]")
    assert set(sample_sentences(grammar, 40, without=["Go now!"])) == {"go", "stop", "stop now"}
    with pytest.raises(LipreadError, match="no sentence other than"):
        sample_sentences(Grammar.parse("go"), 1, without=["go"])


def test_draw_writes_clips_that_prepare_reads(cli, tmp_path):
    (tmp_path / "grammar.txt").write_text("open | close\nthe door\n")
    arguments = [
        "draw",
        tmp_path / "grammar.txt",
        "-n",
        2,
        "--without",
        "open the door",
        "-o",
        tmp_path / "clips",
    ]
    assert cli(*arguments).status == 0
    (cue,) = read_cues(tmp_path / "clips/train/drawn-0002.vtt")
    assert [word.word for word in cue.words] == ["close", "the", "door"]
    prepared = cli("prepare", "folder", tmp_path / "clips", "-o", tmp_path / "data", "--workers", 1)
    assert (prepared.status, "skipped" in prepared.err) == (0, False)
    assert "already exists" in cli(*arguments).err
