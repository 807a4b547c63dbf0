"""A tiny variant of every part, in compositions that between them use each one."""

import numpy as np
import torch

from lipread.face.settings import CropSettings
from lipread.models.architecture import Architecture
from lipread.models.speech_model import SpeechModel
from lipread.runtime.folder import ModelInfo

TOKENS = ("<blank>", " ", "a", "b", "c")
CLASSES = ("begin", "choose", "next", "start", "stop")
VIEW = {"height": 40, "width": 48, "shrink": 2}
ATTENDING = {"width": 16, "heads": 2, "layers": 1, "dropout": 0}
CONFORMER = {"kind": "conformer", "kernel": 5, **ATTENDING}
TRANSFORMER = {"kind": "transformer", **ATTENDING}
RECURRENT = {"kind": "recurrent", "width": 8, "dropout": 0}
CONVOLUTION = {"kind": "convolution", "width": 16, "depth": 1, "dropout": 0}
RESNET = {"kind": "resnet", "view": VIEW, "widths": (8, 16), "blocks": 2}
SWINLIP = {
    "kind": "swinlip",
    "view": VIEW,
    "stem_width": 4,
    "patch_size": 4,
    "base_dim": 8,
    "depths": (2, 1),
    "window_sizes": (5, 4),
    "heads": (2, 2),
    "temporal_dim": 16,
    "temporal_depth": 1,
    "temporal_heads": 2,
    "temporal_kernel": 3,
    "temporal_dropout": 0,
}
LIPNET = {"kind": "lipnet", "view": VIEW, "widths": (4, 4, 4), "dropout": 0}
VISION_TRANSFORMER = {
    "model_type": "dinov2",
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 64,
    "patch_size": 8,
}

ARCHITECTURES = {
    "swinlip": {"video": {**SWINLIP, "subtract_mean": "clip"}, "backend": CONFORMER},
    "streaming-swinlip": {
        "video": {**SWINLIP, "streaming": True, "subtract_mean": "recent", "recent_frames": 4},
        "backend": {**CONFORMER, "causal": True, "past": 3},
    },
    "streaming-lipnet": {
        "video": {**LIPNET, "streaming": True, "encoder": {**RECURRENT, "bidirectional": False, "layers": 1}},
        "backend": {**RECURRENT, "cell": "lstm", "bidirectional": False},
    },
    "lipnet": {"video": {**LIPNET, "batch_norm": True}, "backend": RECURRENT},
    "dctcn": {
        "video": RESNET,
        "backend": {"kind": "dctcn", "blocks": 2, "width": 8, "growth": 6, "dilations": (1, 2), "dropout": 0},
        "head": {"kind": "classes"},
        "word_boundaries": True,
    },
    "tm-ctc": {
        "video": {
            **RESNET,
            "normalise": "sum",
            "activation": "relu",
            "encoder": TRANSFORMER,
            "min_frames": 10,
        },
        "audio": {"kind": "stft", "width": 16, "encoder": TRANSFORMER, "min_frames": 10},
        "fusion": {"kind": "concatenate"},
        "backend": {**TRANSFORMER, "positions": "relative", "norm_first": True},
    },
    "auto-avsr": {
        "video": {**RESNET, "stem_pool": False, "activation": "prelu"},
        "audio": {"kind": "waveform", "widths": (4, 8), "encoder": {**CONFORMER, "scale_input": True}},
        "fusion": {"kind": "perceptron", "inner_width": 12, "width": 8},
    },
    "motion": {
        "video": {"kind": "motion", "channels": (4, 4), "strides": (2,), "width": 16, "dropout": 0},
        "audio": {"kind": "mel", "bands": 8, "encoder": CONVOLUTION},
        "backend": CONVOLUTION,
    },
    "ensemble": {
        "video": {
            "kind": "ensemble",
            "members": {
                "pixels": {"kind": "motion", "channels": (4, 4), "strides": (2,), "width": 8, "dropout": 0},
                "shapes": {
                    "kind": "landmarks",
                    "channels": (4, 4, 4, 4),
                    "dropout": 0,
                    "encoder": CONVOLUTION,
                    "context": {"cell": "lstm", "width": 4, "layers": 1},
                    "width": 8,
                },
            },
            "shares": {"pixels": 0.5, "shapes": 0.5},
        },
    },
    "vote": {
        "video": {
            "kind": "motion",
            "channels": (4, 4),
            "strides": (2,),
            "dropout": 0,
            "encoder": CONVOLUTION,
        },
        "audio": {"kind": "mel", "bands": 8, "encoder": CONVOLUTION},
        "fusion": {"kind": "vote", "reach": 5},
    },
    "vgg": {
        "video": {
            "kind": "vgg",
            "size": 32,
            "widths": (4,) * 5,
            "encoder": {"kind": "dense", "widths": (8,), "standardise": True},
        },
        "backend": {**RECURRENT, "cell": "lstm"},
        "head": {"kind": "classes", "pooling": "last", "widths": (8,)},
    },
    "pretrained": {
        "video": {"kind": "pretrained", "size": 40, "grid": 2, "config": VISION_TRANSFORMER},
        "head": {"kind": "classes"},
    },
}


def tiny_model(name, seed=0):
    """In evaluation mode, with no weight or statistic left at a value that would hide its misuse."""
    torch.manual_seed(seed)
    model = SpeechModel(Architecture.model_validate(ARCHITECTURES[name]), len(TOKENS))
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.05 * torch.randn_like(tensor)
    return model.eval()


def tiny_info(model):
    architecture = model.architecture
    return ModelInfo(
        name="tiny",
        architecture=architecture.model_dump(mode="json"),
        streams=architecture.streams,
        head=architecture.head.kind,
        token_kind="classes" if architecture.head.kind == "classes" else "characters",
        tokens=CLASSES if architecture.head.kind == "classes" else TOKENS,
        crop=CropSettings(colour=getattr(architecture.video, "colour", "grey")),
    )


def random_clip(info, frames, seed=0):
    """(crops, sound), with None for a stream that the model does not read."""
    random = np.random.default_rng(seed)
    video = random.integers(0, 256, (frames, *info.crop.shape), np.uint8)
    audio = random.normal(0.01, 0.1, frames * 640).astype(np.float32)
    return video if "video" in info.streams else None, audio if "audio" in info.streams else None
