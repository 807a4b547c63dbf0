import shutil

import numpy as np
import pytest
import torch
from support.golden import Golden, batch, watch

from lipread.models.audio.spectrogram import SpectrogramTrunk
from lipread.models.export import write_model_folder
from lipread.models.importers.convert import import_checkpoint
from lipread.models.layers.padding import centre_in_silence
from lipread.models.storage import load_module
from lipread.models.torch_network import ModuleNetwork
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.options import ReadOptions
from lipread.runtime.neural_lm import load_language_model, open_language_model
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.runtime.onnx_session import open_session
from lipread.search.beam import beam_search
from lipread.search.greedy import greedy_search
from lipread.text.tokens import Tokenizer

pytestmark = pytest.mark.xdist_group("deep_avsr")


@pytest.fixture(scope="module")
def golden(shared):
    return Golden(shared, "deep_avsr")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep_avsr")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def front_end(golden, scratch):
    return golden.save("frontend", scratch / "frontend.pt")


@pytest.fixture(scope="module")
def lm(golden, scratch):
    import_checkpoint(golden.save("lm", scratch / "lm.pt"), scratch / "lm")
    return scratch / "lm"


@pytest.fixture(scope="module")
def ao(golden):
    return golden.convert("ao")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_the_front_end_and_its_export(golden, front_end, scratch):
    import_checkpoint(front_end, scratch / "front")
    model, info = load_module(scratch / "front")
    names = {"stem": "stem", "layer1": "stages.0", "layer2": "stages.1"}
    with watch(model.video.trunk, *names.values()) as seen:
        golden.check("frontend.features", model.embed_video(batch(golden.frames(20, 112, 112))))
    for theirs, ours in names.items():
        golden.check(f"frontend.{theirs}", seen[ours].mean((2, 3)))
    golden.check("frontend.features", OnnxNetwork(scratch / "front").embed(golden.frames(20, 112, 112), None))
    assert info.front_end_only


def padding_to(frames, ao):
    return SpectrogramTrunk(
        ao.model.architecture.audio.model_copy(update={"min_frames": frames, "width": 1}), 640
    )


def test_the_spectrogram(golden, ao):
    trunk = ao.model.audio.trunk
    golden.check("audio.features", trunk.spectrogram(batch(golden.sound(12200)), frames=20), 1e-5)
    unpadded = padding_to(0, ao)
    golden.check("audio.features_short", unpadded.spectrogram(batch(golden.sound(701))), 1e-5)


def test_the_padding(golden, ao):

    for samples, frames, least, length, *rows in golden.arrays["audio.padding"].tolist():
        trunk = padding_to(least, ao)
        sound = batch(golden.sound(samples))
        heard = padding_to(0, ao).spectrogram(sound)
        both = max(frames, heard.shape[1] // 4)
        spectrogram = trunk.spectrogram(sound, frames=both)[0]
        real = spectrogram.any(1).nonzero()
        assert [len(spectrogram), real.min(), real.max() + 1] == [4 * length, *rows[:2]]
        if frames:
            video = centre_in_silence(centre_in_silence(torch.ones(1, frames, 1), None, both), None, least)
            real = video.flatten().nonzero()
            assert [video.shape[1], real.min(), real.max() + 1] == [length, *rows[2:]]


def test_the_audio_model_and_its_export(golden, ao, scratch):
    with watch(ao.model, "audio.trunk", "audio") as seen:
        golden.check("ao.log_probs", ao.model(None, batch(golden.sound(12200))).log_softmax(-1))
    golden.check("ao.conv", seen["audio.trunk"])
    golden.check("ao.encoder", seen["audio"])

    write_model_folder(*ao, scratch / "ao")
    # The golden sound is not a whole number of frames, as a reader's is, so the graphs are run by hand.
    [rows] = open_session(scratch / "ao/audio-0.onnx").run(None, {"samples": golden.sound(12200)})
    [embedded] = open_session(scratch / "ao/audio-1.onnx").run(None, {"rows": rows})
    golden.check(
        "ao.log_probs", open_session(scratch / "ao/backend-0.onnx").run(None, {"embedded": embedded})[0]
    )


def test_the_video_model_and_its_export(golden, front_end, scratch):
    model, info = golden.convert("vo", front_end=front_end)
    frames = golden.frames(20, 112, 112)
    with watch(model, "video.trunk", "video.encoder.blocks.0", "video") as seen:
        golden.check("vo.log_probs", model(batch(frames)).log_softmax(-1))
    golden.check("vo.layer0", seen["video.encoder.blocks.0"])
    golden.check("vo.encoder", seen["video"])
    unpadded = model.head(model.backend(model.video.encoder(seen["video.trunk"])))
    golden.check("vo.log_probs_unpadded", unpadded.log_softmax(-1))

    write_model_folder(model, info, scratch / "vo")
    golden.check("vo.log_probs", OnnxNetwork(scratch / "vo").run(frames, None).log_probs)


def test_the_audio_visual_model_and_its_export(golden, front_end, scratch):
    model, info = golden.convert("av", front_end=front_end)
    frames, trunk = golden.frames(20, 112, 112), model.audio.trunk
    video = model.embed_video(batch(frames))
    audio = model.audio.encode(trunk.project(trunk.spectrogram(batch(golden.sound(12200)), frames=20)))
    golden.check("av.video_encoder", video)
    golden.check("av.audio_encoder", audio)
    golden.check("av.fused", model.fuse(video, audio))
    for name, streams in {"": (video, audio), "_audio": (None, audio), "_video": (video, None)}.items():
        golden.check(f"av.log_probs{name}", model.head(model.combine(*streams)).log_softmax(-1))

    info = write_model_folder(model, info, scratch / "av")
    network, sound = OnnxNetwork(scratch / "av"), golden.sound(20 * 640)
    golden.check("av.log_probs_video", network.run(frames, None).log_probs)
    # The graphs take sound of the picture's length, and the golden sound is shorter.
    want = ModuleNetwork(model, info).run(frames, sound).log_probs
    assert np.abs(network.run(frames, sound).log_probs - want).max() <= 3e-4 * np.abs(want).max()


def test_the_language_model_and_its_export(golden, lm):
    tokens = golden.arrays["lm.tokens"].astype(np.int64)
    golden.check("lm.log_probs", golden.convert("lm").model(batch(tokens)).log_softmax(-1))
    exported = open_language_model(lm)
    states, rows = np.zeros_like(exported.start().states), []
    for token in tokens:
        states, log_probs, _ = exported.advance(states, token[None])
        rows.append(log_probs[0])
    golden.check("lm.log_probs", np.array(rows))
    golden.check("lm.hidden", states.reshape(4, 2, -1)[:, 0])
    golden.check("lm.cell", states.reshape(4, 2, -1)[:, 1])


@pytest.mark.parametrize(("name", "width"), [("beam", 100), ("beam_lm", 100), ("beam4_lm", 4)])
def test_the_beam_search(golden, ao, lm, name, width):
    log_probs = golden.arrays["decode.log_probs"].copy()
    log_probs[:, 0], log_probs[:, 39] = np.logaddexp(log_probs[:, 0], log_probs[:, 39]), -np.inf
    assert greedy_search(log_probs) == golden.arrays["decode.greedy"].tolist()
    settings = ao.info.search.model_copy(update={"beam_size": width})
    found = beam_search(log_probs, settings, load_language_model(lm, ao.info) if "lm" in name else None, 3)
    ids, parts = [list(each.tokens) for each in found], [(each.ctc, each.lm) for each in found]
    golden.check_search(f"decode.{name}", ids, [each.score for each in found], parts)


@pytest.mark.parametrize("with_lm", [False, True])
def test_a_reader_counts_the_end_symbol_as_blank(golden, ao, lm, with_lm):

    options = ReadOptions(lm=lm if with_lm else None)
    language_model = load_language_model(lm, ao.info) if with_lm else None
    reader = CtcRecogniser(ao.info, ModuleNetwork(*ao), options, language_model=language_model)
    ids = golden.arrays["decode.beam_lm.ids"][0] if with_lm else golden.arrays["decode.greedy"]
    [segment] = reader.decode(golden.arrays["decode.log_probs"], "audio")
    assert segment.text == Tokenizer("characters", ao.info.tokens).decode(ids[ids >= 0])
