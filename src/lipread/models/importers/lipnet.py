"""VIPL-Audio-Visual-Speech-Understanding/LipNet-PyTorch, which is LipNet (Assael et al., 2016) for GRID."""

from string import ascii_lowercase

from lipread.face.settings import CropSettings
from lipread.models.architecture import Architecture
from lipread.models.backends.recurrent import RecurrentSettings
from lipread.models.heads import CtcSettings
from lipread.models.importers.family import ImportedModel, Source, make_model
from lipread.models.importers.keys import KeyMap, numbered_from_one
from lipread.models.video.lipnet import LipNetSettings
from lipread.text.tokens import BLANK_TOKEN

LICENCE = "MIT, by the README of LipNet-PyTorch"
CROP = CropSettings(width=128, height=64, eye_distance=128 / 1.77, colour="rgb")

_KEYS: KeyMap = [
    *((rf"^conv{index + 1}\.", f"video.trunk.layers.{index}.conv.") for index in range(3)),
    *numbered_from_one("gru", "backend.layers", 2),
    (r"\.(\w+_l0)_reverse$", r".backwards.\1"),
    (r"(\d)\.(\w+_l0)$", r"\1.forwards.\2"),
    (r"^FC\.", "head.output."),
]


def import_recogniser(source: Source) -> ImportedModel:
    """Build our module from VIPL's LipNet checkpoint."""
    checkpoint = source.checkpoint
    first, second, third = (checkpoint.size(f"conv{index}.weight") for index in (1, 2, 3))
    architecture = Architecture(
        video=LipNetSettings(widths=(first, second, third)),
        backend=RecurrentSettings(width=checkpoint.size("gru1.weight_hh_l0", 1), layers=2, dropout=0.5),
        head=CtcSettings(dropout=0.5),
    )
    # It was trained on blue, green and red, and our crops are red, green and blue.
    flipped = {"conv1.weight": checkpoint.tensors["conv1.weight"].flip(1)}
    return make_model(
        checkpoint.plus(flipped),
        _KEYS,
        architecture,
        token_kind="characters",
        tokens=source.read_tokens(checkpoint.size("FC.weight"), (BLANK_TOKEN, " ", *ascii_lowercase)),
        crop=CROP,
        domain="GRID's six-word commands",
        licence=LICENCE,
    )
