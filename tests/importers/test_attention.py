"""The attention head, the language models and the joint search, against plain definitions."""

import itertools
import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from lipread.errors import ModelError
from lipread.models.architecture import Architecture
from lipread.models.attention_head import AttentionSettings
from lipread.models.export import write_model_folder
from lipread.models.export.language_folder import write_language_folder
from lipread.models.language import LstmSettings, TransformerLanguageSettings, language_loss
from lipread.models.speech_model import SpeechModel
from lipread.runtime.folder import ModelInfo
from lipread.runtime.neural_lm import UNSEEN, LanguageInfo, load_language_model, open_language_model
from lipread.search.joint import joint_search
from lipread.search.language_model import Prediction
from lipread.search.settings import SearchSettings
from lipread.zoo.loading import load_model

LETTERS = ("<blank>", " ", "a", "b", "c")
LANGUAGES = {
    "lstm": LstmSettings(width=16, layers=2),
    "transformer": TransformerLanguageSettings(width=16, heads=2, layers=2, embedding_width=8, dropout=0),
}


def reader_of(tokens, kind="characters"):
    return ModelInfo(
        name="m", architecture={}, streams=("video",), head="ctc", token_kind=kind, tokens=tokens
    )


def fit(model, loss, steps):
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


@pytest.fixture(scope="module", params=LANGUAGES)
def language(request, tmp_path_factory):
    """Trained on "ab c" and "abc", with its folder."""
    torch.manual_seed(0)
    model, folder = LANGUAGES[request.param].build(len(LETTERS)), tmp_path_factory.mktemp("lm")
    tokens, lengths = torch.tensor([[2, 3, 1, 4], [2, 3, 4, 0]]), torch.tensor([4, 3])
    fit(model, lambda: language_loss(model, tokens, lengths), 80)
    write_language_folder(model, LanguageInfo(name="lm", token_kind="characters", tokens=LETTERS), folder)
    return model, folder, open_language_model(folder, 1)


def test_a_language_model_learns_its_text_and_where_it_ends(language):
    exported, likeliest = language[2], []
    prediction = exported.start()
    for token in (2, 3, 4):
        likeliest.append(np.flatnonzero(prediction.log_probs[0] > np.log(0.3)).tolist())
        prediction = exported.advance(prediction.states, np.array([token]))
    assert [*likeliest, prediction.log_probs.argmax()] == [[2], [3], [1, 4], 0]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 4)), min_size=1, max_size=4), max_size=5)
)
@torch.no_grad()
def test_any_prefixes_may_be_extended_together(language, rounds):
    model, _, exported = language
    prefixes, states = [[0]], exported.start().states
    for extensions in rounds:
        parents, tokens = np.array(extensions).T
        parents %= len(prefixes)
        prediction = exported.advance(states[parents], tokens)
        longer = [[*prefixes[parent], token] for parent, token in zip(parents, tokens, strict=True)]
        want = [model(torch.tensor([prefix]))[0, -1].log_softmax(-1) for prefix in longer]
        np.testing.assert_allclose(prediction.log_probs, torch.stack(want), atol=1e-4)
        prefixes, states = prefixes + longer, np.concatenate([states, prediction.states])


def test_tokens_are_matched_by_their_spelling(language):
    _, folder, own = language
    translated = load_language_model(folder, reader_of(("<blank>", "C", "7", "A", "<space>")))
    got = translated.advance(translated.start().states, np.array([3])).log_probs[0]
    want = own.advance(own.start().states, np.array([2])).log_probs[0]
    np.testing.assert_allclose(got, [want[0], want[4], UNSEEN, want[2], want[1]], atol=1e-5)


def test_a_language_model_of_other_tokens_or_a_newer_format_is_refused(language, tmp_path):
    with pytest.raises(ModelError, match="of characters, but m reads words"):
        load_language_model(language[1], reader_of(("<blank>", "a"), "words"))
    with pytest.raises(ModelError, match="knows only 1 of the 4 tokens"):
        load_language_model(language[1], reader_of(("<blank>", " ", "д", "ж", "я")))
    (tmp_path / "lm.json").write_text(json.dumps({"format_version": 2, "novelty": 1}))
    with pytest.raises(ModelError, match="upgrade lipread"):
        load_language_model(tmp_path, reader_of(LETTERS))


def test_the_papers_language_models_have_their_sizes():
    with torch.device("meta"):
        models = LstmSettings().build(38), TransformerLanguageSettings().build(5049)
    assert [sum(map(torch.numel, model.parameters())) for model in models] == [33_665_062, 53_742_649]


def test_padding_does_not_reach_a_clips_loss():
    torch.manual_seed(0)
    head = AttentionSettings(width=16, heads=2, layers=1).build(8, 5).eval()
    features, tokens = torch.randn(2, 9, 8), torch.tensor([[1, 2, 3], [4, 3, 3]])
    both = head.joint_losses(torch.ones(2), features, torch.tensor([9, 4]), tokens, torch.tensor([3, 1]))
    alone = head.joint_losses(
        torch.ones(1), features[1:, :4], torch.tensor([4]), tokens[1:, :1], torch.tensor([1])
    )
    torch.testing.assert_close(both[1:], alone)


def test_a_trained_attention_model_is_read_through_its_decoder(tmp_path):
    torch.manual_seed(0)
    audio = {"kind": "stft", "width": 16, "log": True}
    head = {"kind": "attention", "width": 16, "heads": 2, "layers": 1, "dropout": 0}
    model = SpeechModel(Architecture.model_validate({"audio": audio, "head": head}), len(LETTERS))
    tones = torch.stack([torch.sin(torch.arange(640 * 8) * pitch) for pitch in (0.3, 1.1)])
    tokens, lengths, frames = torch.tensor([[2, 3, 4], [4, 2, 0]]), torch.tensor([3, 2]), torch.tensor([8, 8])

    def loss():
        features = model.combine(None, model.embed_audio(tones))
        return model.head.joint_losses(torch.zeros(2), features, frames, tokens, lengths).mean()

    fit(model, loss, 60)
    # CTC is left knowing nothing but that someone speaks, so the words can only be the decoder's.
    model.head.output.weight.data.zero_()
    model.head.output.bias.data = torch.tensor([0, 0.1, 0.1, 0.1, 0.1])
    write_model_folder(model, reader_of(LETTERS), tmp_path / "speech")
    reader = load_model(tmp_path / "speech", beam_size=3)
    assert [reader.read(None, tone.numpy())[0].text for tone in tones] == ["abc", "ca"]

    model.head.output.bias.data[0] = 1
    write_model_folder(model, reader_of(LETTERS), tmp_path / "silence")
    assert load_model(tmp_path / "silence").read(None, tones[0].numpy()) == []


class Bigram:
    def __init__(self, table):
        self.table = table

    def start(self):
        return self.advance(np.zeros((1, 1)), np.array([0]))

    def advance(self, states, tokens):
        return Prediction(states, self.table[tokens])


@given(st.integers(0, 2**32 - 1), st.integers(2, 5), st.sampled_from([0, 0.3, 1]))
def test_a_wide_joint_search_finds_what_trying_every_sentence_finds(seed, frames, weight):
    generator = torch.Generator().manual_seed(seed)
    ctc, table = (torch.randn(rows, 3, generator=generator).mul(3).log_softmax(-1) for rows in (frames, 3))

    def score(sentence):
        heard = -functional.ctc_loss(
            ctc, torch.tensor(sentence, dtype=int), (frames,), (len(sentence),), reduction="sum"
        )
        # A sentence that fills every frame is ended at no cost.
        path = [0, *sentence, 0][: frames + 1]
        said = sum(table[before, after] for before, after in itertools.pairwise(path))
        return float(weight * heard + (1 - weight) * said) if heard.isfinite() else -np.inf

    sentences = [each for length in range(frames + 1) for each in itertools.product((1, 2), repeat=length)]
    settings = SearchSettings(beam_size=100, ctc_weight=weight)
    [best] = joint_search(ctc.numpy(), Bigram(table.numpy()), 0, settings)
    assert best.score == pytest.approx(max(map(score, sentences)), abs=1e-4)
    assert best.score == pytest.approx(score(best.tokens), abs=1e-4)


@pytest.mark.parametrize(("allowed", "rounded"), [(0.01, True), (0, False)])
def test_a_large_language_model_is_int8_only_if_it_predicts_the_same(
    language, tmp_path, monkeypatch, allowed, rounded
):
    monkeypatch.setattr("lipread.models.export.precision.INT8_FROM_PARAMETERS", 0)
    monkeypatch.setattr("lipread.models.export.language_folder.MOST_CHANGED_WORDS", allowed)
    model, exact, _ = language
    write_language_folder(model, LanguageInfo(name="lm", token_kind="characters", tokens=LETTERS), tmp_path)
    assert (b"MatMulInteger" in (tmp_path / "lm.onnx").read_bytes()) == rounded
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in exact.iterdir()}
