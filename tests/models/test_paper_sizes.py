import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from lipread.models.architecture import Architecture
from lipread.models.speech_model import SpeechModel
from lipread.models.systems import SwinLip, SwinLipDecoder

STACK = {"kind": "transformer"}
LATER_STACK = {"kind": "transformer", "positions": "none"}
DEEP_AVSR_TRUNK = {"kind": "resnet", "normalise": "sum", "activation": "relu"}
# The published front end also holds a 64x64 shortcut that it never uses.
DEEP_AVSR_TRUNK_SIZE = 11_185_088 - 64 * 64
AUTO_AVSR_ENCODER = {
    "kind": "conformer",
    "width": 768,
    "layers": 12,
    "heads": 12,
    "depthwise_bias": True,
    "final_norm": True,
}
CLASSES = {"kind": "classes"}
SMALL = {"img_size": 16, "patch_size": 2, "base_dim": 8, "depths": (1, 1, 1), "temporal_dim": 32}


def size(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize(
    ("settings", "outputs", "parameters"),
    [
        ({"video": {"kind": "swinlip"}, "backend": {"kind": "dctcn"}, "head": CLASSES}, 500, 53_846_656),
        (
            {
                "video": {"kind": "resnet"},
                "backend": {"kind": "dctcn", "activation": "swish"},
                "head": CLASSES,
            },
            500,
            52_548_532,
        ),
        ({"video": {"kind": "swinlip"}, "backend": {"kind": "recurrent"}}, 1, 12_465_548 + 7_876_608 + 1025),
        ({"video": {"kind": "lipnet"}, "backend": {"kind": "recurrent", "width": 256}}, 28, 6_638_844),
        ({"audio": {"kind": "stft", "encoder": STACK}, "backend": LATER_STACK}, 40, 38_507_048),
        (
            {"video": {**DEEP_AVSR_TRUNK, "encoder": STACK}, "backend": LATER_STACK},
            40,
            37_849_128 + DEEP_AVSR_TRUNK_SIZE,
        ),
        (
            {
                "video": {**DEEP_AVSR_TRUNK, "encoder": STACK},
                "audio": {"kind": "stft", "encoder": STACK},
                "fusion": {"kind": "concatenate"},
                "backend": LATER_STACK,
            },
            40,
            57_946_152 + DEEP_AVSR_TRUNK_SIZE,
        ),
        # Auto-AVSR's two models, less their attention decoder.
        ({"video": {"kind": "resnet"}, "backend": AUTO_AVSR_ENCODER}, 5049, 250_383_410 - 64_472_505),
        ({"audio": {"kind": "waveform"}, "backend": AUTO_AVSR_ENCODER}, 5049, 243_049_202 - 64_472_505),
    ],
)
def test_the_defaults_have_the_published_number_of_parameters(settings, outputs, parameters):
    with torch.device("meta"):
        assert size(SpeechModel(Architecture.model_validate(settings), outputs)) == parameters


def test_swinlip_has_the_papers_shape_size_and_cost():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        encoder = SwinLip(img_size=88, patch_size=11)
        assert encoder(torch.randn(1, 29, 88, 88)).shape == (1, 29, 512)
    assert size(encoder) == 12_465_548
    assert round(counter.get_total_flops() / 2e9, 1) == 1.9


def test_streaming_swinlip_has_no_attention_or_batch_norm_over_time():
    with torch.device("meta"):
        encoder = SwinLip(streaming=True)
    assert not {type(module).__name__ for module in encoder.encoder.modules()} & {
        "SelfAttention",
        "BatchNorm1d",
    }
    assert size(encoder) / 1e6 == pytest.approx(9.8, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        ({"decoder_type": "dctcn", "num_classes": 7, "width": 8, "growth": 6}, (2, 7)),
        ({"decoder_type": "bigru", "num_classes": 9, "hidden_size": 8, "num_layers": 2}, (2, 9)),
        ({"decoder_type": "conformer", "vocab_size": 40, "num_layers": 2, "heads": 8}, (2, 5, 40)),
    ],
)
def test_each_system_is_built_in_one_call(arguments, shape):
    model = SwinLipDecoder(encoder=SwinLip(**SMALL), in_dim=32, **arguments)
    assert model(torch.randn(2, 5, 16, 16)).shape == shape


def test_an_unknown_decoder_lists_the_known_ones():
    with pytest.raises(ValueError, match="dctcn, bigru, conformer"):
        SwinLipDecoder(SwinLip(**SMALL), "lstm")
