import shutil

import numpy as np
import pytest
import torch
from support.golden import Golden, batch, watch

from lipread.models.export import write_model_folder
from lipread.models.export.language_folder import write_language_folder
from lipread.runtime.attention_decoder import OnnxDecoder
from lipread.runtime.neural_lm import load_language_model, open_language_model
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.runtime.onnx_session import open_session
from lipread.search.joint import joint_search
from lipread.search.language_model import Prediction
from lipread.search.settings import SearchSettings

pytestmark = pytest.mark.xdist_group("auto_avsr")

END = 5048
IDS = np.array([END, 17, 4021, 333, 333, 2500, 1, 5047])


@pytest.fixture(scope="module")
def golden(shared):
    return Golden(shared, "auto_avsr")


@pytest.fixture(scope="module")
def convert(golden):
    return lambda name: golden.convert(name, tokens=golden.folder / "unigram5000_units.txt")


@pytest.fixture
def folder(tmp_path):
    yield tmp_path / "model"
    shutil.rmtree(tmp_path)  # gigabytes, which pytest would keep


@pytest.fixture(scope="module")
def lm(convert, tmp_path_factory):
    imported, folder = convert("lm"), tmp_path_factory.mktemp("lm")
    write_language_folder(*imported, folder, "float32")
    yield imported.model, folder
    shutil.rmtree(folder)


def stepwise(model):
    predictions = [model.start()]
    for token in IDS[1:]:
        predictions.append(model.advance(predictions[-1].states, np.array([token])))
    return np.concatenate([prediction.log_probs for prediction in predictions])


def check_search(golden, name, sentences, end=END):
    """The original appends the end once more to a sentence that ends at the very last step."""
    want = [row[row >= 0].tolist() for row in golden.arrays[f"{name}.ids"]]
    ids = [
        [end, *each.tokens, end, *[end] * (row[-2] == end)] for each, row in zip(sentences, want, strict=True)
    ]
    golden.check_search(name, ids, [each.score for each in sentences], [each.parts for each in sentences])


@torch.no_grad()
def check_heads(golden, name, model, features):
    log_probs = model.head(features).log_softmax(-1)
    golden.check(f"{name}.ctc_log_probs", log_probs)
    decoder = model.head.decoder
    with watch(decoder, "blocks.0") as seen:
        golden.check(
            f"{name}.decoder_log_probs", decoder(batch(IDS), decoder.remember(features)).log_softmax(-1)
        )
    golden.check(f"{name}.decoder_layer0", seen["blocks.0"])
    return log_probs[0]


@torch.no_grad()
def check_video_module(golden, name, model):
    with watch(model, "video.trunk.stem", "backend.blocks.0") as seen:
        embedded = model.embed_video(model.cut(batch(golden.crops(20))))
        features = model.combine(embedded, None)
    if name == "video":
        golden.check("video.stem", seen["video.trunk.stem"].mean((2, 3)))
    golden.check(f"{name}.features", embedded)
    golden.check(f"{name}.block0", seen["backend.blocks.0"])
    golden.check(f"{name}.encoder", features)
    log_probs = check_heads(golden, name, model, features)
    assert log_probs.argmax(-1).tolist() == golden.arrays[f"{name}.ctc_argmax"].tolist()
    assert sum(weight.numel() for weight in model.parameters()) == 250_383_410


def check_video_export(golden, name, imported, folder, lm_folder=None):
    info = write_model_folder(*imported, folder)
    outputs = OnnxNetwork(folder).run(golden.crops(20), None)
    golden.check(f"{name}.encoder", outputs.features)
    golden.check(f"{name}.ctc_log_probs", outputs.log_probs)
    decoder = OnnxDecoder(folder, info.end_token).attend(outputs.features)
    golden.check(f"{name}.decoder_log_probs", stepwise(decoder))
    lm = lm_folder and load_language_model(lm_folder, info)
    for width in (5, 40):
        settings = info.search.model_copy(update={"beam_size": width})
        sentences = joint_search(outputs.log_probs, decoder, info.end_token, settings, lm, count=3)
        check_search(golden, f"{name}.beam{width}{'_lm' if lm else ''}", sentences)


def test_the_older_video_model_its_export_and_its_search_with_the_language_model(golden, convert, lm, folder):
    imported = convert("older_video")
    check_video_module(golden, "older_video", imported.model)
    assert imported.info.search.beam_size == 40
    assert imported.info.tokens[:3] + imported.info.tokens[-2:] == ("<blank>", "<unk>", "'", "▁ZOO", "<eos>")
    check_video_export(golden, "older_video", imported, folder, lm[1])


def test_the_video_model(golden, convert):
    check_video_module(golden, "video", convert("video").model)


@pytest.mark.slow
def test_the_video_models_export_and_search(golden, convert, folder):
    check_video_export(golden, "video", convert("video"), folder)


@torch.no_grad()
def test_the_audio_visual_model(golden, convert):
    model = convert("older_av").model
    video = model.embed_video(model.cut(batch(golden.crops(20))))
    with watch(model, "audio.trunk") as seen:
        audio = model.embed_audio(batch(golden.sound(13000)))
    fused = model.combine(video, audio)
    golden.check("older_av.audio_features", seen["audio.trunk"])
    golden.check("older_av.audio_encoder", audio)
    golden.check("older_av.video_encoder", video)
    golden.check("older_av.fused", fused)
    check_heads(golden, "older_av", model, fused)


@pytest.mark.slow
def test_the_audio_visual_models_export(golden, convert, folder):
    info = write_model_folder(*convert("older_av"), folder)

    def run(graph, *inputs):
        session = open_session(folder / f"{graph}-0.onnx")
        return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)})

    # The golden sound is longer than its picture, which a reader never passes, so the graphs are run by hand.
    video = golden.crops(20)
    for index in range(len(info.graphs["video"])):
        session = open_session(folder / f"video-{index}.onnx")
        [video] = session.run(None, {session.get_inputs()[0].name: video})
    log_probs, fused = run("backend", *run("fusion", video, *run("audio", golden.sound(13000))))
    golden.check("older_av.fused", fused)
    golden.check("older_av.ctc_log_probs", log_probs)
    golden.check("older_av.decoder_log_probs", stepwise(OnnxDecoder(folder, END).attend(fused)))


@torch.no_grad()
def test_the_language_model_and_its_export(golden, lm):
    model, folder = lm
    with watch(model, "embedding", "blocks.0", "final_norm") as seen:
        golden.check("lm.log_probs", model(batch(IDS)).log_softmax(-1))
    golden.check("lm.input", seen["embedding"])
    golden.check("lm.layer0", seen["blocks.0"])
    golden.check("lm.hidden", seen["final_norm"])
    golden.check("lm.log_probs", stepwise(open_language_model(folder)))


class Table:
    """Log-probabilities by step, previous token and next token. A state is the step."""

    def __init__(self, table):
        self.table = table

    def start(self):
        return Prediction(np.zeros((1, 1), int), self.table[0, [11]])

    def advance(self, states, tokens):
        return Prediction(states + 1, self.table[states[:, 0] + 1, tokens])


@pytest.mark.parametrize(
    ("name", "frames", "width", "ctc_weight", "lm_weight"),
    [
        ("plain", 12, 4, 0.1, 0),
        ("lm", 12, 4, 0.1, 0.3),
        ("heavy_ctc", 12, 3, 0.5, 0),
        ("cut_short", 3, 4, 0.1, 0),
    ],
)
def test_the_search_on_tables(golden, name, frames, width, ctc_weight, lm_weight):
    settings = SearchSettings(beam_size=width, ctc_weight=ctc_weight, lm_weight=lm_weight)
    decoder, lm = (
        Table(golden.arrays["search.decoder"]),
        Table(golden.arrays["search.lm"]) if lm_weight else None,
    )
    sentences = joint_search(golden.arrays["search.ctc"][:frames], decoder, 11, settings, lm, count=3)
    check_search(golden, f"search.{name}", sentences, end=11)
