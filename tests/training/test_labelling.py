import json
from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tiny_models import tiny_info, tiny_model
from support.trees import put, put_video, put_wav, tone

from lipread.corpora import labelling
from lipread.corpora.catalogue import read_corpus
from lipread.corpora.sidecars import LABEL_NOTE, find_videos
from lipread.models.export import write_model_folder
from lipread.search.grammar import Grammar
from lipread.text.subtitles import read_cues
from lipread.text.transcript import Segment, Word
from lipread.training.labelling_models import CtcListener, _without_pauses

# The blank is not first, as in many models of the hub.
VOCABULARY = ["A", "B", "|", "<unk>", "<pad>", "C"]


@pytest.fixture(scope="module")
def hub_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wav2vec2")
    config = transformers.Wav2Vec2Config(
        vocab_size=len(VOCABULARY),
        pad_token_id=VOCABULARY.index("<pad>"),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=(8,) * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    torch.manual_seed(0)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    vocabulary = put(folder / "vocab.json", json.dumps({token: at for at, token in enumerate(VOCABULARY)}))
    transformers.Wav2Vec2CTCTokenizer(str(vocabulary)).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def hear_levels(sound):
    """Each run of one level is a word that names the level. A word that a window cuts comes out short."""
    levels = np.rint(sound[::160] * 100).astype(int)
    edges = np.flatnonzero(np.diff(levels, prepend=-1, append=-1))
    runs = [(levels[start], start, stop) for start, stop in pairwise(edges) if levels[start]]
    words = tuple(
        Word(f"w{level}", start / 100, stop / 100, min(level / 10, 1)) for level, start, stop in runs
    )
    return [Segment(0, 0, "", words=words)] if words else []


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0, 10, 150]))
def test_no_word_is_lost_doubled_or_cut_between_windows(tmp_path_factory, seed, longest_pause):
    rng, levels, expected = np.random.default_rng(seed), [], []
    while len(levels) < 6000:
        levels += [0] * rng.integers(longest_pause + 1)
        level, length = 10 + len(expected) % 80, rng.integers(15, 70)
        expected.append((f"w{level}", len(levels) / 100, (len(levels) + length) / 100))
        levels += [level] * length
    path = tmp_path_factory.mktemp("long") / "talk.wav"
    put_wav(path, np.repeat(levels, 160) / 100)
    cues = list(labelling.hear_file(path, hear_levels))
    words = [word for cue in cues for word in cue.words]
    assert [word.word for word in words] == [name for name, _, _ in expected]
    assert np.allclose([(word.start, word.end) for word in words], [row[1:] for row in expected], atol=0.021)
    assert max(cue.end - cue.start for cue in cues) <= labelling.LONGEST_CUE


def test_sure_cues_reach_prepare_with_their_times_and_unsure_ones_do_not(tmp_path):
    put_video(tmp_path / "a.mp4", 100, sound=4)
    clear = Word("good", 0.5, 0.75, 0.9), Word("day", 1.0, 1.5, 0.8)
    heard = [
        Segment(0, 0, "", words=clear),
        Segment(0, 0, "", words=(Word("mumble", 2.5, 2.8, 0.4),)),
        Segment(0, 0, "", sure=False, words=(Word("forced", 3.5, 3.8, 1.0),)),
    ]
    labels = labelling.label_video(next(find_videos(tmp_path)), lambda sound: heard)
    assert [cue.text for cue in labels.unsure] == ["mumble", "forced"]
    (entry,) = read_corpus("folder", tmp_path).entries
    assert entry.footage.span == (0.25, 1.75)
    assert entry.words == (Word("good", 0.25, 0.5), Word("day", 0.75, 1.25))


def test_a_hub_models_columns_are_read_as_its_vocabulary_says(hub_model):
    listener = CtcListener(str(hub_model), None, "cpu")
    with torch.no_grad():
        listener.model.lm_head.bias[VOCABULARY.index("<pad>")] = 20
    assert listener(tone(1)) == [] and listener(tone(0.01)) == []
    columns = ["<pad>", "A", "B", "|", "<unk>", "C"]
    path = [columns.index(token) for token in ["C", "A", "A", "<unk>", "B", "|", "<pad>", "A", "<pad>"]]
    log_probs = np.log(np.eye(6, dtype=np.float32)[path] * 0.94 + 0.01)
    assert [sentence.text for sentence in listener.decode(log_probs, 50)] == ["cab a"]
    for grammar, sure in [("cab | abc\na | b", True), ("bb\ncc", False)]:
        sentences = CtcListener(str(hub_model), Grammar.parse(grammar), "cpu").decode(log_probs, 50)
        assert {sentence.sure for sentence in sentences} == {sure}


def test_the_command_labels_what_it_can_and_overwrites_nothing(cli, tmp_path, hub_model):
    for name in ["deep/a.mp4", "mine.mp4", "twin.mp4", "twin.mov"]:
        put_video(tmp_path / name, 25, sound=1)
    put_video(tmp_path / "mute.mp4")
    put(tmp_path / "MINE.en.srt", "my own")
    unsure = cli("label", tmp_path, "-m", hub_model)
    assert "labelled 0 of 4" in unsure.out and not list(tmp_path.rglob("*.vtt"))
    outcome = cli("label", tmp_path, "-m", hub_model, "--min-confidence", 0)
    assert outcome.status == 1 and "mute.mp4: there is no sound" in outcome.err
    assert sorted(path.name for path in tmp_path.rglob("*.vtt")) == ["a.vtt", "twin.mov.vtt", "twin.mp4.vtt"]
    assert LABEL_NOTE in (tmp_path / "deep/a.vtt").read_text()
    assert all(cue.words and cue.end <= 1.1 for cue in read_cues(tmp_path / "deep/a.vtt"))
    put(tmp_path / "deep/a.vtt", "corrected")
    cli("label", tmp_path, "-m", hub_model, "--min-confidence", 0)
    assert (tmp_path / "deep/a.vtt").read_text() == "corrected"


def test_one_of_our_models_labels_if_it_hears(cli, tmp_path):
    put_video(tmp_path / "own/a.mp4", 25, sound=1)
    model = tiny_model("motion")
    write_model_folder(model, tiny_info(model), tmp_path / "model")
    assert cli("label", tmp_path / "own", "-m", tmp_path / "model", "--min-confidence", 0).status == 0
    assert set(" ".join(cue.text for cue in read_cues(tmp_path / "own/a.vtt"))) <= set("abc ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent", "not a folder"),
        ("empty", "no videos"),
        ("own -m nothing", "no such model"),
        ("own -m empty", "cannot be loaded as a speech recogniser"),
    ],
)
def test_a_fault_is_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    put_video(tmp_path / "own/a.mp4")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    outcome = cli("label", *arguments.split())
    assert outcome.status == 1 and cause in outcome.err and outcome.err.count("\n") == 1


def test_whispers_pauses_and_descriptions_are_not_words():
    words = [Word(" Well,", 0, 2.0), Word(" yes.", 2.0, 9.0), Word("", 9.0, 9.0)]
    first, second = _without_pauses(words)
    assert (first.word, second.word) == ("well", "yes")
    assert first.start > 1 and second.end < 3
    assert _without_pauses([Word(" [soft", 0, 1), Word(" music]", 1, 2)]) == []
