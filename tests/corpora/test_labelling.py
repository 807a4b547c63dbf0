import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from support.trees import put, put_video, tone

import lipread
from lipread import Transcript
from lipread.corpora import labelling
from lipread.corpora.catalogue import read_corpus
from lipread.corpora.labelling import sort_cues
from lipread.corpora.sidecars import LABEL_NOTE, find_videos
from lipread.text.segments import Segment, Word
from lipread.text.subtitles import read_cues
from lipread.zoo.loading import load_recogniser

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


def label(folder, *segments):
    """Label the folder's video from a reading that found these segments."""
    labels = labelling.sort_cues(
        SimpleNamespace(selection=SimpleNamespace(sound=True), to_end=lambda: Transcript(segments))
    )
    labelling.write_labels(next(find_videos(folder)), labels)
    return labels


def said(text, *words, face=0, sure=True):
    return Segment(words[0].start, words[-1].end, text, face, sure=sure, words=words)


def test_only_the_sure_words_of_a_face_reach_prepare_with_their_times(tmp_path):
    put_video(tmp_path / "a.mp4", 100, sound=4)
    labels = label(
        tmp_path,
        said("Good day.", Word("Good", 0.5, 0.75, 0.9), Word("day.", 1.0, 1.5, 0.8)),
        said("Why?", Word("Why?", 2.1, 2.4), face=None),
        said("mumble", Word("mumble", 2.5, 2.8, 0.4)),
        Segment(2.9, 3.4, "", 0, sure=False),
        said("forced", Word("forced", 3.5, 3.8), sure=False),
    )
    assert [cue.text for cue in labels.unsure] == ["mumble", "forced"]
    assert [cue.text for cue in labels.off_screen] == ["Why?"]
    (entry,) = read_corpus("folder", tmp_path).entries
    assert entry.footage.span == (0.25, 1.75)
    assert entry.words == (Word("good", 0.25, 0.5), Word("day", 0.75, 1.25))


def test_a_long_sentence_is_parted_and_a_script_without_spaces_gains_none(tmp_path):
    put_video(tmp_path / "a.mp4")
    long = [Word(f"w{at}", at, at + 0.9) for at in range(20)]
    chinese = Word("今天", 21, 21.5), Word("很好", 21.5, 22), Word("OK", 22.5, 23)
    label(tmp_path, said(" ".join(word.word for word in long), *long), said("今天很好 OK", *chinese))
    *parts, last = read_cues(tmp_path / "a.vtt")
    assert [word.word for cue in parts for word in cue.words] == [word.word for word in long]
    assert max(cue.end - cue.start for cue in parts) <= 7
    assert last.words == (Word("今天很好", 21, 22), Word("OK", 22.5, 23))


def test_a_hub_models_columns_are_read_as_its_vocabulary_says(hub_model):
    recogniser = load_recogniser(hub_model)
    with torch.no_grad():
        recogniser.network.model.lm_head.bias[VOCABULARY.index("<pad>")] = 20
    assert all(recogniser.decode(*recogniser.network.run(tone(seconds))) == [] for seconds in (1, 0.01))
    columns = ["<pad>", "A", "B", "|", "<unk>", "C"]
    path = [columns.index(token) for token in ["C", "A", "A", "<unk>", "B", "|", "<pad>", "A", "<pad>"]]
    log_probs = np.log(np.eye(6, dtype=np.float32)[path] * 0.94 + 0.01)
    assert [sentence.text for sentence in recogniser.decode(log_probs, 50)] == ["cab a"]
    for grammar, sure in [("cab | abc\na | b", True), ("bb\ncc", False)]:
        sentences = load_recogniser(hub_model, grammar=grammar).decode(log_probs, 50)
        assert {sentence.sure for sentence in sentences} == {sure}


def test_the_command_labels_what_it_can_and_overwrites_nothing(cli, tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ["deep/a.mp4", "mine.mp4", "twin.mp4", "twin.mov"]:
        shutil.copy(lipread.SAMPLE, tmp_path / name)
    put_video(tmp_path / "mute.mp4")
    put(tmp_path / "MINE.en.srt", "my own")
    outcome = cli("label", tmp_path, "-m", "grid")
    assert outcome.status == 1 and "mute.mp4: there is no sound" in outcome.err
    assert "labelled 3 of 4 videos: 18 words kept" in outcome.out
    assert sorted(path.name for path in tmp_path.rglob("*.vtt")) == ["a.vtt", "twin.mov.vtt", "twin.mp4.vtt"]
    assert LABEL_NOTE in (tmp_path / "deep/a.vtt").read_text()
    put(tmp_path / "deep/a.vtt", "corrected")
    cli("label", tmp_path, "-m", "grid")
    assert (tmp_path / "deep/a.vtt").read_text() == "corrected"


def test_by_default_whisper_labels_a_speaker_and_not_a_voice_over(cli, tmp_path, shared):
    shutil.copy(shared / "data/english/tune/09.mp4", tmp_path)
    shutil.copy(shared / "data/faults/voice-over.mp4", tmp_path)
    assert "labelled 1 of 2" in cli("label", tmp_path).out
    assert [path.name for path in tmp_path.glob("*.vtt")] == ["09.vtt"]
    assert "something bad had happened" in " ".join(cue.text for cue in read_cues(tmp_path / "09.vtt"))


def test_a_hub_ctc_model_labels_from_its_folder(cli, tmp_path, hub_model):
    shutil.copy(lipread.SAMPLE, tmp_path / "a.mp4")
    assert "labelled 0 of 1" in cli("label", tmp_path, "-m", hub_model).out
    assert cli("label", tmp_path, "-m", hub_model, "--min-confidence", 0).status == 0
    assert set("a") <= set(" ".join(cue.text for cue in read_cues(tmp_path / "a.vtt"))) <= set("abc ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent", "not a folder"),
        ("empty", "no videos"),
        ("own -m nothing", "no such model"),
        ("own -m own/nothing", "no such model"),
        ("own -m text", "cannot be loaded as a speech recogniser"),
        ("own -m whisper-base --grammar grammar.txt", "takes no grammar"),
        ("own --language klingon", "unknown language"),
    ],
)
def test_a_fault_is_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    put_video(tmp_path / "own/a.mp4")
    put(tmp_path / "text/config.json", '{"model_type": "bert"}')
    put(tmp_path / "grammar.txt", "yes | no")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    outcome = cli("label", *arguments.split())
    assert outcome.status == 1 and cause in outcome.err and outcome.err.count("\n") == 1


def test_words_that_are_out_of_view_or_overlap_are_left_out():
    words = tuple(
        Word(word, at, at + 1, hidden=word == "away") for at, word in enumerate(["here", "away", "back"])
    )
    both = Segment(3, 4, "both", 0, words=(Word("both", 3, 4),), overlap=True)
    transcript = Transcript((Segment(0, 3, "here away back", 0, words=words), both))
    labels = sort_cues(SimpleNamespace(selection=SimpleNamespace(sound=True), to_end=lambda: transcript))
    texts = [[cue.text for cue in cues] for cues in (labels.kept, labels.off_screen, labels.overlap)]
    assert texts == [["here", "back"], ["away"], ["both"]]
