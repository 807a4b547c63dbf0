"""Whisper's parts against their references, and the real whisper-base, which is downloaded once."""

import itertools
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from support.int8 import can_overflow
from support.sample import sample_sound
from tokenizers import Tokenizer
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

import lipread
from lipread.errors import LipreadError
from lipread.media.decode import Media
from lipread.recognisers.protocol import Utterance
from lipread.recognisers.whisper import decoding
from lipread.recognisers.whisper.features import log_mel
from lipread.recognisers.whisper.network import WhisperNetwork
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.recogniser import WhisperRecogniser
from lipread.recognisers.whisper.sentences import punctuated, sentences
from lipread.recognisers.whisper.timing import dtw
from lipread.text.languages import language_code, language_tag
from lipread.text.normalise import normalise
from lipread.text.segments import Word
from lipread.zoo.loading import load_recogniser
from lipread.zoo.releases import install, releases_of
from lipread.zoo.whisper import with_graphs

OPTIONS = WhisperOptions()


@pytest.fixture(scope="module")
def whisper():
    return load_recogniser("whisper-base")


@pytest.fixture(scope="module")
def vocabulary(whisper):
    return whisper.open()[1]


def sound_of(path):
    return np.concatenate([frame.sound for frame in Media(path).frames(25, video=False)])


def hear(recogniser, sound, state=None, **fields):
    """As if the voice detector had taken all of it for speech."""
    frames = range(len(sound) // 640)
    whole = sound[: len(frames) * 640].astype(np.float32)
    utterance = Utterance(
        frames, frames, "audio", lambda _: (None, whole), np.ones(len(frames), bool), **fields
    )
    return recogniser.recognise(utterance, {} if state is None else state)


def timed(text, seconds=0.3):
    return [Word(f" {word}", at * seconds, (at + 1) * seconds) for at, word in enumerate(text.split())]


@pytest.mark.parametrize("bands", [80, 128])
def test_the_spectrogram_is_that_of_transformers(bands):
    extractor = transformers.WhisperFeatureExtractor(feature_size=bands)
    expected = extractor(sample_sound(), sampling_rate=16000, return_tensors="np").input_features[0]
    np.testing.assert_allclose(log_mel(sample_sound(), bands, 3000), expected, atol=1e-3)


def test_the_graphs_compute_what_transformers_does(tmp_path, monkeypatch):
    monkeypatch.setenv("LIPREAD_CACHE", str(tmp_path / "cache"))
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    config = transformers.WhisperConfig(
        d_model=32,
        init_std=0.1,
        attn_implementation="eager",
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
    )
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    model.save_pretrained(tmp_path)
    with pytest.raises(LipreadError, match=r"needs tokenizer\.json"):
        with_graphs("mine", tmp_path)
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {}}}))
    (tmp_path / "generation_config.json").write_text(json.dumps({"alignment_heads": [[1, 1]]}))
    network, tokens = WhisperNetwork(with_graphs("mine", tmp_path)), [[5, 9, 2, 7], [1, 1, 8, 3]]

    mel = torch.from_numpy(log_mel(sample_sound(), 80, 3000)).expand(2, -1, -1)
    with torch.no_grad():
        expected = model(mel, decoder_input_ids=torch.tensor(tokens), output_attentions=True)
    window = network.encode(sample_sound())
    first = network.decode(window, [each[:1] for each in tokens])
    rest = network.decode(window, [each[1:] for each in tokens], first.cache)
    for ours, theirs in [
        (rest.logits, expected.logits[:, 1:].numpy()),
        (rest.attention[:, :, 0], expected.cross_attentions[1][:, 1, 1:, : window.frames].numpy()),
    ]:
        assert np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs - theirs.mean())


@pytest.mark.parametrize("graph", ["encoder.onnx", "decoder.onnx"])
def test_no_product_overflows_on_a_processor_without_vnni(graph):
    assert not can_overflow(install(releases_of("model")["whisper-base"]) / graph)


@given(st.integers(1, 4), st.integers(1, 7), st.integers(0, 99))
def test_warping_finds_the_best_path(tokens, frames, seed):
    affinity = np.random.default_rng(seed).normal(size=(tokens, frames)).astype(np.float32)

    def worth(starts):
        spans = itertools.pairwise([*starts, frames - 1])
        return sum(row[first:stop].sum() for row, (first, stop) in zip(affinity, spans, strict=True))

    paths = [(0, *rest) for rest in itertools.combinations_with_replacement(range(frames), tokens - 1)]
    assert tuple(dtw(affinity)) in paths
    assert worth(dtw(affinity)) == pytest.approx(max(map(worth, paths)), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Well, it's $3.50 - no less.", ["Well,", "it's", "$3.50 -", "no", "less."]),
        ("¿Qué? Quoi ? Да.", ["¿Qué?", "Quoi ?", "Да."]),
        ("今天我们用Python。好", ["今天", "我们", "用", "Python。", "好"]),
        ("नमस्ते दोस्तों", ["नमस्ते", "दोस्तों"]),
        ("...", []),
    ],
)
def test_tokens_become_words_in_any_script(vocabulary, text, words):
    tokens = vocabulary.encode(text)
    assert [each.text.strip() for each in vocabulary.spell(tokens)] == words


def test_text_becomes_the_tokens_that_openais_tokenizer_gives(vocabulary):
    tokenizer = Tokenizer.from_pretrained("openai/whisper-base")
    for text in (
        " Okonkwo didn't take 12.5 mg of tacrolimus_x,  we'll see...\n",
        " ¿Qué tal? Да. 今天我们用Python。 नमस्ते 🙂",
    ):
        assert vocabulary.encode(text) == tokenizer.encode(text, add_special_tokens=False).ids
    assert max(vocabulary.encode("<|endoftext|>")) < vocabulary.end


@given(st.lists(st.integers(0, 50256) | st.integers(0, 255), max_size=12))
def test_any_tokens_give_words_that_are_in_their_sentences_text(vocabulary, tokens):
    spellings = vocabulary.spell(tokens)
    assert all(each.tokens.start <= each.spoken.start < each.spoken.stop <= len(tokens) for each in spellings)
    words = [Word(each.text, at, at + 1) for at, each in enumerate(spellings)]
    for segment in sentences(words, "en", OPTIONS):
        assert "\ufffd" not in segment.text
        assert segment.part(0, len(segment.words)).text == segment.text


def test_sentences_end_at_full_stops_and_long_pauses_but_not_at_abbreviations():
    words = [*timed("Dr. J. Lee left the U.S. Navy. So did I. Why... not? And"), Word(" then", 9, 9.5)]
    texts = [each.text for each in sentences(words, "en", OPTIONS)]
    assert texts == ["Dr. J. Lee left the U.S. Navy.", "So did I.", "Why... not?", "And", "then"]


def test_punctuation_is_taken_from_another_reading_and_no_word_changes():
    words = punctuated(
        timed("so so we left and then it rained"), [" So", " we", " left.", " Then", " it", " snowed."]
    )
    assert "".join(word.word for word in words).lower() == " so so we left. and then it rained"
    assert words[5] == Word(" Then", 1.5, 6 * 0.3)


def test_a_loop_is_cut_back_to_its_first_copy():
    assert decoding.looped_tokens([1, 2, *[3, 4, 5] * 4], 12) == 9
    assert decoding.looped_tokens([1, 2, *[3, 4, 5] * 3], 12) == 0
    assert decoding.looped_tokens([*range(20)] * 2, 12) == 0


def test_repeats_are_found_wherever_they_lie():
    assert decoding.repeated_tokens([1, 2, *[3, 4, 5] * 5, 3, 9], 12) == set(range(2, 18))
    assert not decoding.repeated_tokens([1, 2, *[3, 4, 5] * 3, 9], 12)


def test_languages_go_by_code_tag_or_name():
    names = ["fr", "pt-BR", " German", "Haitian Creole", "jw", "Mandarin"]
    assert list(map(language_code, names)) == ["fr", "pt", "de", "ht", "jv", "zh"]
    with pytest.raises(LipreadError, match=r"did you mean French\?"):
        language_code("frensh")
    tags = ["zh-CN", "zh_TW", "zh-Hans-HK", "Chinese", "en-HK"]
    assert list(map(language_tag, tags)) == ["zh-Hans", "zh-Hant", "zh-Hans", "zh", "en"]


def test_every_name_that_whisper_has_for_a_language_is_known():
    for name, code in TO_LANGUAGE_CODE.items():
        assert language_code(name) == language_code(code)


def test_it_is_opened_once_and_only_when_there_is_something_to_hear():
    calls = []
    recogniser = WhisperRecogniser(
        "w", lambda: calls.append(1) or install(releases_of("model")["whisper-base"])
    )
    assert not calls
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: hear(recogniser, sample_sound()), range(2))
    assert calls == [1] and first == second and "green" in first[0].text.lower()


def test_it_needs_no_pytorch():
    code = (
        "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; "
        "import lipread.recognisers.whisper.graphs, lipread.corpora.labelling; "
        "print(lipread.load('openai/whisper-base').transcribe(lipread.SAMPLE, modality='audio').text)"
    )
    assert "green" in subprocess.check_output([sys.executable, "-c", code], text=True).lower()


def test_real_speech_has_case_punctuation_times_and_a_language(whisper, shared):
    state, sound = {}, sound_of(shared / "data/english/tune/09.mp4")
    segments = hear(whisper, sound, state)
    text, words = " ".join(each.text for each in segments), [word for each in segments for word in each.words]
    assert text.startswith("When I sort of came out of the fog") and text.endswith("at that point.")
    assert all(each.sure and each.language == "en" for each in segments) and state == {"language": "en"}
    times = [time for word in words for time in (word.start, word.end)]
    assert all(word.start < word.end for word in words)
    assert times == sorted(times) and times[-1] == pytest.approx(10.2, abs=0.3)
    assert not hear(whisper, sound[:48000], ended=False)[-1].sure
    greedy = hear(load_recogniser("whisper-base", beam_size=1), sound[:64000])
    assert normalise(greedy[0].text).startswith("when i sort of came out of the fog")


def test_speech_after_an_early_stop_is_read_again(whisper, shared, monkeypatch):
    search, limits = decoding.WindowDecoder.search, iter([10])
    monkeypatch.setattr(
        decoding.WindowDecoder,
        "search",
        lambda self, prompt, beam=1, **rest: search(self, prompt, beam, next(limits, None), **rest),
    )
    segments = hear(whisper, sound_of(shared / "data/english/tune/09.mp4"), language="en")
    text = normalise(" ".join(each.text for each in segments))
    assert text.startswith("when i sort of") and text.endswith("authority at that point")
    assert text.count("fog") == 1 and "something bad had happened" in text


def test_the_end_of_a_sentence_that_began_before_the_window_is_read(whisper, shared):
    segments = hear(whisper, sound_of(shared / "data/english/tune/05.mp4")[: 29 * 16000])
    assert normalise(" ".join(each.text for each in segments)).startswith("relationship yes i believe")


def test_british_english_is_not_taken_for_welsh(whisper, shared):
    """Whisper's own guess for this clip is Welsh."""
    sound = sound_of(shared / "data/grid/s4/bbie5n.mp4")
    assert {each.language for each in hear(whisper, sound)} == {"en"}


def test_a_language_that_is_given_is_kept_or_refused(whisper):
    assert {each.language for each in hear(whisper, sample_sound(), language="de")} == {"de"}
    with pytest.raises(LipreadError, match="does not know Cantonese"):
        hear(whisper, sample_sound(), language="yue")


def test_no_trial_reading_is_spent_on_the_only_language(whisper, monkeypatch):
    search, limits = decoding.WindowDecoder.search, []

    def counted(*arguments, limit=None, **options):
        limits.append(limit)
        return search(*arguments, limit=limit, **options)

    monkeypatch.setattr(decoding.WindowDecoder, "search", counted)
    hear(whisper, sample_sound(), languages=("de",))
    assert set(limits) == {None}


def chords(seconds):
    time = np.arange(8000) / 16000
    pitches = 220 * 2 ** ((np.resize([0, 5, 7, 2], 2 * seconds)[:, None] + [0, 4, 7, -12]) / 12)
    waves = sum(np.sin(2 * np.pi * pitches[..., None] * time * h) / h for h in range(1, 7))
    return 0.04 * (waves.sum(axis=1) * np.exp(-4 * time)).ravel()


@pytest.mark.parametrize(
    "sound",
    [np.zeros(80000), np.random.default_rng(0).normal(0, 0.05, 80000), chords(8)],
    ids=["silence", "hiss", "music"],
)
def test_there_is_no_text_where_nobody_speaks(whisper, sound):
    assert hear(whisper, sound) == []


def test_offline_with_nothing_cached_one_line_says_what_to_do(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LIPREAD_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    outcome = cli("transcribe", lipread.SAMPLE, shutil.copy(lipread.SAMPLE, tmp_path), "-m", "whisper-tiny")
    (error,) = outcome.err.splitlines()
    assert outcome.status == 1
    assert all(words in error for words in ("Connect once", "-m grid", "--modality video"))
