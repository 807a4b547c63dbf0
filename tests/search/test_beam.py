from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.posteriors import every_reading, outputs_for, random_outputs

from lipread.search.beam import beam_search
from lipread.search.greedy import greedy_search
from lipread.search.language_model import Prediction
from lipread.search.settings import SearchSettings


class Trigrams:
    """A table, whose state is the token before the last."""

    def __init__(self, seed, tokens):
        self.table = np.log(np.random.default_rng(seed).dirichlet(np.ones(tokens), (tokens, tokens)))
        self.calls = 0

    def start(self):
        return self.advance(np.zeros((1, 1), int), np.zeros(1, int))

    def advance(self, states, tokens):
        self.calls += 1
        rows = self.table[states[:, 0], tokens]
        return Prediction(tokens[:, None], rows, rows[:, 0])

    def score(self, tokens):
        padded = (0, 0, *tokens)
        return sum(self.table[padded[at : at + 3]] for at in range(len(tokens)))


def one_prefix_at_a_time(log_probs, settings, lm):
    def rank(prefix, ended=False):
        fused = np.logaddexp(*beam[prefix]) + settings.lm_weight * lm.score((*prefix, 0) if ended else prefix)
        return (fused + settings.token_bonus * len(prefix)) / max(len(prefix), 1) ** settings.length_exponent

    beam = {(): (0.0, -np.inf)}
    for frame in log_probs.astype(float):
        frame[(np.exp(frame) <= settings.token_threshold) & (frame < frame.max())] = -np.inf
        after = defaultdict(lambda: [-np.inf, -np.inf])
        for prefix, (in_blank, in_token) in beam.items():
            total = np.logaddexp(in_blank, in_token)
            after[prefix][0] = total + frame[0]
            if prefix:
                after[prefix][1] = np.logaddexp(after[prefix][1], in_token + frame[prefix[-1]])
            for token in range(1, len(frame)):
                source = in_blank if prefix[-1:] == (token,) else total
                after[*prefix, token][1] = np.logaddexp(after[*prefix, token][1], source + frame[token])
        beam = after
        beam = {prefix: beam[prefix] for prefix in sorted(beam, key=rank)[-settings.beam_size :]}
    best = max(beam, key=lambda prefix: rank(prefix, ended=True))
    return list(best), rank(best, ended=True)


def test_greedy_merges_repeats_that_no_blank_parts():
    assert greedy_search(outputs_for([1, 1, 0, 1, 2, 2, 0], 3)) == [1, 1, 2]


def test_the_beam_adds_up_paths_that_greedy_cannot():
    log_probs = np.log(np.array([[0.6, 0.4]] * 2, np.float32))
    [best] = beam_search(log_probs, SearchSettings(beam_size=2))
    assert (greedy_search(log_probs), best.tokens, np.exp(best.ctc)) == ([], [1], pytest.approx(0.64))


@given(st.integers(0, 9))
def test_a_wide_beam_is_exact(seed):
    log_probs = random_outputs(seed, 5, 3)
    exact = {ids: np.logaddexp.reduce(paths) for ids, paths in every_reading(log_probs).items()}
    found = beam_search(log_probs, SearchSettings(beam_size=100, token_threshold=0, margin=99), results=5)
    assert [tuple(each.tokens) for each in found] == sorted(exact, key=exact.get, reverse=True)[:5]
    assert [each.ctc for each in found] == pytest.approx(sorted(exact.values(), reverse=True)[:5], abs=1e-5)


@given(
    seed=st.integers(0, 1000),
    settings=st.builds(
        SearchSettings,
        beam_size=st.integers(1, 8),
        length_exponent=st.sampled_from([0, 0.1]),
        token_bonus=st.sampled_from([0, 0.7]),
        token_threshold=st.sampled_from([0, 0.1, 0.4]),
        margin=st.just(99),
    ),
)
def test_batching_and_deferring_the_language_model_changes_nothing(seed, settings):
    log_probs, lm = random_outputs(seed, 14, 4), Trigrams(seed, 4)
    [best] = beam_search(log_probs, settings, lm)
    assert (best.tokens, pytest.approx(best.score)) == one_prefix_at_a_time(log_probs, settings, lm)
    assert lm.calls <= len(log_probs) + 2


def test_no_frames_give_no_tokens():
    assert beam_search(np.zeros((0, 3), np.float32), SearchSettings(beam_size=4))[0].tokens == []


def test_a_long_clip_does_not_underflow():
    log_probs = np.log(np.tile(np.array([[0.1, 0.5, 0.4], [0.1, 0.4, 0.5]], np.float32), (1500, 1)))
    lm, settings = Trigrams(0, 3), SearchSettings(beam_size=2, lm_weight=5)
    [best] = beam_search(log_probs, settings, lm)
    assert best.ctc < -800
    assert best.score == pytest.approx(best.ctc + 5 * lm.score((*best.tokens, 0)))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30))
def test_frames_that_leave_one_token_are_read_as_they_stand(path):
    log_probs = outputs_for(path, 4)
    [best] = beam_search(log_probs, SearchSettings(beam_size=4, token_threshold=0.3))
    assert (best.tokens, best.ctc) == (greedy_search(log_probs), pytest.approx(log_probs.max(1).sum()))
