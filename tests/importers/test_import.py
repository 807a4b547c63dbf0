import argparse
import json
from fractions import Fraction

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.checkpoints import OUTPUTS, PIECES, SETTINGS, auto_avsr, write_release

from lipread import drawing
from lipread.errors import ModelError
from lipread.models.importers.checkpoint import read_checkpoint
from lipread.models.importers.convert import convert
from lipread.models.importers.family import Source
from lipread.runtime.attention_decoder import OnnxDecoder
from lipread.runtime.folder import read_info
from lipread.runtime.neural_lm import open_language_model
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.zoo.loading import load_model

TOKENS = ("<blank>", *PIECES, "<eos>")


@pytest.fixture
def files(tmp_path):
    return write_release(tmp_path / "release")


@pytest.fixture
def refusal(cli, files, tmp_path):
    def run(*options):
        outcome = cli("import", files / "model.pth", "-o", tmp_path / "out", *options)
        assert (outcome.status, outcome.err.count("\n")) == (1, 1)
        assert [path.name for path in tmp_path.iterdir()] == ["release"]
        return outcome.err

    return run


def source(files, name="model.pth"):
    return Source(read_checkpoint(files / name), files / "tokens.txt")


def test_an_imported_model_and_language_model_transcribe_a_video(cli, files, tmp_path):
    for name in ("model", "lm"):
        outcome = cli(
            "import", files / f"{name}.pth", "--tokens", files / "tokens.txt", "-o", tmp_path / name
        )
        assert outcome.status == 0
        assert "not yet on the released files" in outcome.err
    info = read_info(tmp_path / "model")
    assert (info.head, info.tokens, info.end_token, info.scores) == ("attention", TOKENS, OUTPUTS - 1, {})
    assert "Non-commercial" in info.licence

    drawing.write_clip("bin blue at f two now", tmp_path / "talk.mp4", 0)
    options = ("-m", tmp_path / "model", "--lm", tmp_path / "lm", "--beam-size", 6, "--min-confidence", 0)
    outcome = cli("transcribe", tmp_path / "talk.mp4", *options)
    assert outcome.status == 0
    assert "bin" in outcome.out
    assert "--lm" in cli("transcribe", tmp_path / "talk.mp4", "-m", tmp_path / "lm").err


def test_int8_changes_the_outputs_only_slightly(cli, files, tmp_path):
    crops, results = np.random.default_rng(0).integers(0, 256, (9, 96, 96), np.uint8), []
    for index, options in enumerate(([], ["--int8"])):
        model, lm = tmp_path / f"model{index}", tmp_path / f"lm{index}"
        for name, folder in (("model.pth", model), ("lm.pth", lm)):
            assert (
                cli("import", files / name, "--tokens", files / "tokens.txt", "-o", folder, *options).status
                == 0
            )
        outputs = OnnxNetwork(model).run(crops, None)
        decoder = OnnxDecoder(model, OUTPUTS - 1).attend(np.ones_like(outputs.features))
        results.append(
            [outputs.log_probs, decoder.start().log_probs, open_language_model(lm).start().log_probs]
        )
    for exact, rounded in zip(*results, strict=True):
        assert 0 < np.abs(exact - rounded).max() < 0.05 * np.abs(exact).max()


def test_an_audio_model_reads_sound(cli, files, tmp_path):
    torch.save(auto_avsr(older=False, audio=True), files / "model.pth")
    assert (
        cli("import", files / "model.pth", "--tokens", files / "tokens.txt", "-o", tmp_path / "m").status == 0
    )
    reader = load_model(tmp_path / "m", beam_size=6)
    assert reader.info.streams == ("audio",)
    assert "bin" in reader.read(None, np.sin(np.arange(6400, dtype=np.float32)))[0].text


def prefixed(prefix):
    return {prefix + key: value for key, value in auto_avsr().items()}


@pytest.mark.parametrize(
    "save",
    [
        lambda path: torch.save(auto_avsr(older=False), path),
        lambda path: torch.save(auto_avsr(), path, _use_new_zipfile_serialization=False),
        lambda path: torch.save({key: value.double() for key, value in auto_avsr().items()}, path),
        lambda path: torch.save({"model_state_dict": prefixed("module."), "epoch": 3}, path),
        lambda path: torch.save({"state_dict": prefixed("model."), "args": argparse.Namespace(lr=1)}, path),
        lambda path: save_file(prefixed("avsr."), path),
    ],
    ids=["newer keys", "old container", "float64", "data parallel", "lightning", "safetensors"],
)
def test_every_way_of_saving_gives_the_same_model(files, save, request):
    name = "other.safetensors" if "safetensors" in request.node.name else "other.ckpt"
    save(files / name)
    want, got = (convert(source(files, each)).model.state_dict() for each in ("model.pth", name))
    torch.testing.assert_close(got, want, rtol=0, atol=0)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_truncated_checkpoint_is_named(files, refusal, share, zipped):
    path = files / "model.pth"
    torch.save(auto_avsr(), path, _use_new_zipfile_serialization=zipped)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert "model.pth: cut short, damaged or not a checkpoint" in refusal()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            {"weights": Fraction(1, 2)},
            "holds a Python object (fractions.Fraction), and only weights are read",
        ),
        ([torch.zeros(1)], "holds no named weights"),
        ({"bert.weight": torch.zeros(1)}, "not a known layout (its keys begin with bert)"),
        ({"outputConv.weight": torch.zeros(1), "videoEncoder.x": torch.zeros(1)}, "give it with --front-end"),
    ],
)
def test_other_contents_are_named(files, refusal, content, cause):
    torch.save(content, files / "model.pth")
    assert cause in refusal()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (
            "decoder.output_layer.weight",
            torch.zeros(3, 16),
            "output_layer.weight has the shape (3, 16), but (9, 16)",
        ),
        ("decoder.extra.weight", torch.zeros(3), "decoder.extra.weight has no place"),
        ("decoder.after_norm.bias", None, "lacks the weights for head.decoder.final_norm.bias"),
        ("encoder.encoders.0.self_attn.linear_k.bias", None, "lacks part of the weights for"),
        ("encoder.after_norm.weight", None, "encoder.after_norm.weight is missing"),
        ("encoder.encoders.0.self_attn.pos_bias_u", torch.zeros(3, 5), "does not fit Auto-AVSR"),
        (
            "ctc.ctc_lo.bias",
            torch.full((OUTPUTS,), torch.nan),
            "ctc.ctc_lo.bias holds values that are not finite",
        ),
    ],
)
def test_a_mismatched_checkpoint_is_named(files, refusal, key, value, cause):
    state = auto_avsr() | {key: value}
    torch.save({key: value for key, value in state.items() if value is not None}, files / "model.pth")
    assert cause in refusal("--tokens", files / "tokens.txt")


@pytest.mark.parametrize(
    "settings",
    [{}, {"rel_pos_type": None}, SETTINGS | {"transformer_encoder_attn_layer_type": "legacy_rel_mha"}],
)
def test_legacy_attention_is_refused(files, refusal, settings):
    (files / "model.json").write_text(json.dumps(settings))
    assert "legacy relative attention" in refusal("--tokens", files / "tokens.txt")


def test_a_small_older_model_needs_its_settings(files, refusal):
    (files / "model.json").unlink()
    assert "model.json that was released with it" in refusal("--tokens", files / "tokens.txt")


def test_characters_come_from_the_settings(files):
    letters = ["<blank>", "<space>", *"ABCDEF", "<eos>"]
    (files / "model.json").write_text(json.dumps({"rel_pos_type": "latest", "char_list": letters}))
    info = convert(Source(read_checkpoint(files / "model.pth"))).info
    assert (info.token_kind, list(info.tokens)) == ("characters", letters)


def test_missing_or_wrong_tokens_are_named(files, refusal):
    assert "give --tokens spm/unigram/unigram5000_units.txt" in refusal()
    (files / "tokens.txt").write_text("a\nb\n")
    assert "has 9 outputs, but" in refusal("--tokens", files / "tokens.txt")
    (files / "tokens.txt").write_text("a\nb\nc\nd\ne\nf\na\n")
    assert "'a' is listed twice" in refusal("--tokens", files / "tokens.txt")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(PIECES),
        "\n".join(TOKENS),
        "\ufeff" + "".join(f" {piece}\t-1.5 \r\n" for piece in PIECES) + "\r\n",
        "\n".join(TOKENS[:-1]),
    ],
)
def test_token_lists_as_people_save_them(files, text):
    (files / "tokens.txt").write_bytes(text.encode())
    assert source(files).read_tokens(OUTPUTS) == TOKENS


@pytest.mark.parametrize("text", ["thank you\nstop\n", "thank you 0\nstop 1\n", "thank you\tA\nstop\tB\n"])
def test_a_class_may_be_several_words(files, text):
    (files / "tokens.txt").write_text(text)
    assert source(files).read_tokens(2, classes=True) == ("thank you", "stop")
    with pytest.raises(ModelError, match="lists 2 tokens"):
        source(files).read_tokens(3, classes=True)


def test_an_existing_folder_is_left_alone(cli, files):
    before = sorted(files.iterdir())
    assert "already exists" in cli("import", files / "model.pth", "-o", files).err
    assert sorted(files.iterdir()) == before
