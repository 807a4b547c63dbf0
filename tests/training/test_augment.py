import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prepared import write_prepared

from lipread.corpora.prepared import Clip
from lipread.models.view import View
from lipread.text.segments import Word
from lipread.text.tokens import Tokenizer
from lipread.training.augment import picture, sentences, sound, timing
from lipread.training.augment.excerpt import UNKNOWN, Excerpt, Span
from lipread.training.augment.settings import AugmentSettings
from lipread.training.dataset import ClipDataset

WORDS = ["a", "b", "c", "d"]
seeds = st.integers(0, 1 << 30)
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6)


def spoken(words, rng):
    """The sound of each frame is the number of the word that it belongs to, so any slip shows."""
    lengths = rng.integers(6, 12, len(words))
    edges = 5 + np.append(0, np.cumsum(lengths))
    track = np.pad(np.repeat([WORDS.index(word) + 1 for word in words], lengths), 5).astype(np.float32)
    spans = tuple(Span(*each) for each in zip(words, edges, edges[1:], strict=False))
    video, audio = np.tile(track[:, None, None], (1, 4, 4)), np.tile(track[:, None], (1, 8))
    return Excerpt(len(track), video, audio, " ".join(words), spans)


def assert_in_step(excerpt):
    assert len(excerpt.video) == len(excerpt.audio) == excerpt.frames
    heard = [excerpt.audio[int((span.start + span.end) / 2), 4] for span in excerpt.spans]
    assert heard == pytest.approx([WORDS.index(word) + 1 for word in excerpt.text.split()])


@given(texts, texts, seeds)
def test_labels_follow_the_frames_through_every_cut_and_join(first, second, seed):
    rng = np.random.default_rng(seed)
    spliced = sentences.splice(spoken(first, rng), spoken(second, rng), rng)
    assert_in_step(spliced)
    words = spliced.text.split()
    assert any(words == first[:place] + second[place:] for place in range(7)) or words == first
    reordered = sentences.reorder(sentences.trim(spliced, 3, rng), rng)
    assert_in_step(reordered)
    assert sorted(reordered.text.split()) == sorted(words)


@given(texts, seeds)
def test_picture_sound_and_word_times_change_pace_together(words, seed):
    rng = np.random.default_rng(seed)
    excerpt = spoken(words, rng)
    slower = timing.retime(excerpt, AugmentSettings(speed=(0.5, 0.8), time_warp=0.1), rng)
    assert slower.frames > excerpt.frames
    assert_in_step(slower)
    middles = [int((span.start + span.end) / 2) for span in slower.spans]
    assert slower.video[middles, 0, 0] == pytest.approx(slower.audio[middles, 4])


def test_a_reversed_clip_is_labelled_unknown():
    excerpt = spoken(["a", "b"], np.random.default_rng(0)).cut(2, 99)
    reversed_clip = sentences.backwards(excerpt)
    assert reversed_clip.spans == (Span(UNKNOWN, 5, excerpt.frames - 3),)
    assert reversed_clip.video[5, 0, 0] == reversed_clip.audio[5, 0] == 2


@given(seeds, st.booleans())
def test_a_varied_picture_fits_the_view_and_leaves_the_source_alone(seed, colour):
    rng = np.random.default_rng(seed)
    video = rng.uniform(0, 255, (7, 24, 24, 3) if colour else (7, 24, 24)).astype(np.float32)
    source = video.copy()
    settings = AugmentSettings(zoom=0.2, tilt=8, warp=2, light=1, motion_gain=0.3, speaking_style=seed % 2)
    varied = picture.vary_picture(video, View(height=12, width=16), settings, rng)
    assert varied.shape == (7, 12, 16, *video.shape[3:])
    assert varied.dtype == np.float32 and np.isfinite(varied).all()
    assert np.array_equal(video, source)


def test_the_faintest_warp_is_the_view_that_reading_uses():
    video = np.random.default_rng(0).uniform(0, 255, (3, 24, 24)).astype(np.float32)
    settings = AugmentSettings(flip=0, shift=0, zoom=1e-9)
    varied = picture.vary_picture(video, View(height=12, width=16), settings, np.random.default_rng(0))
    assert varied == pytest.approx(video[:, 6:18, 4:20], abs=0.01)


@given(seeds)
def test_mannerisms_follow_the_speech(seed):
    rng = np.random.default_rng(seed)
    shut, opened = rng.uniform(0, 255, (2, 24, 24)).astype(np.float32)
    video, settings = (
        np.array([shut, opened, shut, opened]),
        AugmentSettings(flip=0, shift=0, speaking_style=1),
    )
    varied = picture.vary_picture(video, View(height=12, width=16), settings, rng)
    assert varied[:2] == pytest.approx(varied[2:], abs=0.01)
    assert not np.allclose(varied, video[:, 6:18, 4:20], atol=0.01)


def test_quick_and_slow_speakers_are_brought_to_one_pace(tmp_path):
    def clip(speaker, frames):
        words = tuple(Word("a", at * frames / 25, (at + 1) * frames / 25) for at in range(3))
        return Clip(speaker, "train", speaker, "a a a", 3 * frames, words=words if frames > 2 else ())

    clips = [clip("quick", 4), clip("slow", 12), clip("untimed", 2)]
    data = write_prepared(
        tmp_path, [(each, np.zeros((each.frames, 96, 96), np.uint8), None) for each in clips]
    )

    def lengths(**settings):
        dataset = ClipDataset(
            data, "train", Tokenizer("words", ("<blank>", "a")), View(), augment=AugmentSettings(**settings)
        )
        return [dataset.example(index, np.random.default_rng(0)).frames for index in range(3)]

    assert lengths(even_pace=True) == [24, 24, 6]
    assert lengths(even_pace=True, weak=1) == [12, 36, 6]


def test_babble_is_mixed_at_the_stated_level():
    rng = np.random.default_rng(0)
    speech = 0.05 * np.sin(np.arange(16000, dtype=np.float32))
    settings = AugmentSettings(babble=1, snr=(-5, -5), talkers=(2, 4))
    noisy = sound.vary_sound(speech, lambda: rng.normal(0, 0.2, 9000).astype(np.float32), settings, rng)
    assert 10 * np.log10(speech.var() / (noisy - speech).var()) == pytest.approx(-5, abs=0.1)
