"""Recognisers that read an utterance at a time: an attention model, and one that packs like Whisper."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest
from support.scripted import RATE, TOKENS, ScriptedNetwork, lips, play, script, scripted_reader, voice

from lipread.activity.endpointing import PackingEndpointer
from lipread.recognisers.attention import AttentionRecogniser
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.whisper.recogniser import ENDPOINTING
from lipread.search.greedy import greedy_search

A, B = "go red now", "stop blue soon"
either_way = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


class ScriptedDecoder:
    def __init__(self, *arguments):
        pass

    def search(self, outputs, settings, language_model):
        return greedy_search(outputs.log_probs)


@pytest.fixture
def attention(monkeypatch, tmp_path):
    monkeypatch.setattr("lipread.recognisers.attention.OnnxDecoder", ScriptedDecoder)
    info = scripted_reader(grammar=None, streams=("video",)).info
    return AttentionRecogniser(info, ScriptedNetwork(causal=False), folder=tmp_path)


@dataclass
class Packing:
    model: CtcRecogniser

    @property
    def spec(self):
        return replace(self.model.spec, endpointing=ENDPOINTING, endpointer=PackingEndpointer)

    def recognise(self, utterance, state):
        return self.model.read(*utterance.inputs(utterance.frames))


def packing():
    return Packing(scripted_reader(grammar=None, streams=("audio",)))


def speech(seed, sentences, pauses):
    random = np.random.default_rng(seed)
    return script(
        *(part for at in range(sentences) for part in (int(random.choice(pauses)), (A, B)[at % 2])), 9
    )


def assert_every_word_once_and_in_place(segments, tokens):
    words = [word for segment in segments for word in segment.words]
    said = [TOKENS[token] for before, token in pairwise([0, *tokens]) if token not in (0, before)]
    assert [word.word for word in words] == said
    assert all(TOKENS[tokens[int((word.start + word.end) / 2 * RATE)]] == word.word for word in words)
    assert all(earlier.end <= later.start for earlier, later in pairwise(segments))


@either_way
def test_an_attention_model_reads_an_utterance_whole_across_its_pauses(attention, live):
    tokens = script(200, *[A, 15, B, 15] * 3, 60, A, 40)  # the first lasts 9 s, and spans a file's first step
    played = play(attention, [lips(tokens)], live=live)
    assert [segment.text for segment in played.segments] == [" ".join([A, B] * 3), A]
    assert live or len(attention.network.calls) == 2


@pytest.mark.parametrize(
    ("live", "pauses"),
    [(True, [0]), (False, [0]), (False, [0, 0, 3, 9]), (False, [0, 9, 21, 30, 130])],
    ids=str,
)
def test_an_attention_model_loses_no_word_where_running_speech_is_cut(attention, live, pauses):
    tokens = np.concatenate([script(7), speech(0, 18 if live else 72, pauses)])
    assert_every_word_once_and_in_place(play(attention, [lips(tokens)], live=live).segments, tokens)
    assert max(attention.network.calls) <= 16 * RATE


@pytest.mark.parametrize("pauses", [[3], [3, 9, 21], [3, 30, 130, 700, 800]], ids=str)
def test_packed_utterances_fill_windows_of_30_s_and_lose_no_word(pauses):
    recogniser, tokens = packing(), speech(1, 12 if 700 in pauses else 80, pauses)
    assert_every_word_once_and_in_place(play(recogniser, [], voice(tokens)).segments, tokens)
    windows = recogniser.model.network.calls
    assert max(windows) <= 30 * RATE
    assert len(windows) <= len(tokens) / (17 * RATE) + 1


def test_live_utterances_are_not_packed():
    played = play(packing(), [], voice(script(20, A, 40, B, 200)), live=True)
    assert [(round(when), each.segment.text) for when, each in played.captions if each.final] == [
        (2, A),
        (5, B),
    ]


def test_what_is_held_for_packing_does_not_grow(monkeypatch):
    recogniser, held, recognise = packing(), [], Packing.recognise

    def measure(self, utterance, state):
        held.append(len(utterance.context))
        return recognise(self, utterance, state)

    monkeypatch.setattr(Packing, "recognise", measure)
    play(recogniser, [], voice(script(*[10, A, 16] * 150)))
    assert len(held) >= 10
    assert max(held) < 45 * RATE
