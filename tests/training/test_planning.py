import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy_speech import write_sentences
from torch.utils.data import DataLoader

from lipread.models.view import View
from lipread.text.tokens import Tokenizer
from lipread.training.augment.excerpt import Excerpt, Span
from lipread.training.batch import collate
from lipread.training.dataset import ClipDataset
from lipread.training.loader import Mixture
from lipread.training.sampling import draw, plan_batches, share_out
from lipread.training.schedule import Schedule

VIEW = View(height=8, width=8, shrink=2)
TOKENS = Tokenizer.from_texts("characters", ["ab cd ef"])
lengths = st.lists(st.integers(1, 200), min_size=1, max_size=60).map(np.array)


@given(st.lists(st.integers(0, 9), min_size=1).filter(any).map(np.array), st.integers(1, 300))
def test_each_clip_is_drawn_as_often_as_its_weight_says(weights, count):
    drawn = np.bincount(draw(weights, count, np.random.default_rng(0)), minlength=len(weights))
    assert np.abs(drawn - weights / weights.sum() * count).max() < 1


@given(lengths, st.integers(1, 600))
def test_batches_hold_every_clip_once_within_the_budget(frames, budget):
    batches = plan_batches(np.arange(len(frames)), frames, budget, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(frames)))
    assert all(len(batch) == 1 or len(batch) * frames[batch].max() <= budget for batch in batches)


def test_batches_are_mostly_real_frames():
    frames = np.random.default_rng(0).integers(20, 150, 5000)
    batches = plan_batches(np.arange(len(frames)), frames, 1600, np.random.default_rng(0))
    assert frames.sum() / (len(batches) * 1600) > 0.8


@given(st.integers(1, 30), st.integers(1, 8))
def test_processes_take_equal_steps_and_miss_no_batch(count, processes):
    shares = [share_out(list(range(count)), rank, processes) for rank in range(processes)]
    assert len({len(share) for share in shares}) == 1
    assert set().union(*shares) == set(range(count))


def test_a_cosine_schedule_warms_up_and_falls_to_its_floor():
    schedule = Schedule(epochs=10, warmup_steps=3, floor=0.1)
    scales = [schedule.scale(step, epochs, []) for step, epochs in [(0, 0), (3, 0), (50, 5), (100, 10)]]
    assert scales == pytest.approx([0.25, 1, 0.55, 0.1])
    assert not schedule.finished(9, [0.5] * 9)


def test_a_plateau_schedule_ends_only_when_flat_at_its_floor():
    schedule = Schedule(kind="plateau", epochs=99, patience=2, floor=0.25)
    errors = [0.9, 0.9, 0.9, 0.5, 0.5, 0.5, 0.3, 0.3, 0.3]
    assert [schedule.scale(0, 0, errors[:n]) for n in range(9)] == [1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25]
    assert [schedule.finished(n, errors[:n]) for n in range(10)] == [False] * 9 + [True]


def test_extra_data_takes_its_share_of_the_draws(toy):
    parts = [ClipDataset(toy, split, TOKENS, VIEW) for split in ("train", "val")]
    mixture = Mixture(parts, [part.weights for part in parts], shares=[0.95, 0.05])
    assert (draw(mixture.weights, 1000, np.random.default_rng(0)) >= 20).sum() in range(47, 54)
    assert mixture.example(21, np.random.default_rng(0)).text == toy.split("val")[1].text


def test_the_dataset_and_collate_suit_a_plain_data_loader(toy):
    dataset = ClipDataset(toy, "val", TOKENS, VIEW, audio=True)
    batch = next(iter(DataLoader(dataset, batch_size=3, collate_fn=collate)))
    assert (batch.video.shape, batch.audio.shape) == ((3, 24, 8, 8), (3, 24 * 640))
    assert batch.lengths.tolist() == [20] * 3
    assert [TOKENS.decode(row) for row in batch.tokens.tolist()] == batch.texts


def test_a_curriculum_excerpt_holds_just_its_words(toy):
    example = ClipDataset(toy, "val", TOKENS, VIEW, words=2).example(0, np.random.default_rng(0))
    assert len(example.text.split()) == 2
    assert example.text in toy.split("val")[0].text
    assert example.frames in (10, 11)


def test_an_excerpt_too_quick_for_its_label_is_slowed_until_it_fits(tmp_path):
    data = write_sentences(tmp_path / "data", words=["aabbcc"], length=4)
    example = ClipDataset(data, "val", TOKENS, VIEW, words=1).example(0, np.random.default_rng(0))
    assert example.frames == len(example.video) == 9


def test_a_frame_a_hair_before_a_words_end_gets_its_last_token(toy):
    excerpt = Excerpt(2, None, None, "ab", (Span("ab", -3.0, np.nextafter(0.5, 1)),))
    labels = ClipDataset(toy, "val", TOKENS, None)._frame_tokens(excerpt)
    assert labels.tolist() == [*TOKENS.encode("b"), 0]
