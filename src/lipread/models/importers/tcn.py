"""The ResNet-18 with DC-TCN of mpc001/Lipreading_using_Temporal_Convolutional_Networks (Ma et al., 2022)."""

from lipread.models.architecture import Architecture
from lipread.models.backends.dense_tcn import DenseTcnSettings
from lipread.models.heads import ClassesSettings
from lipread.models.importers.family import ImportedModel, Source, make_model
from lipread.models.importers.keys import RESNET, KeyMap, numbered_from_one, stage_widths
from lipread.models.video.resnet import ResNetSettings

LICENCE = "Non-commercial use only, for comparison and benchmarking"
FEATURES = "tcn.tcn_trunk.features."

_KEYS: KeyMap = [
    (r"^(trunk\.|(?=frontend3D))", "video.trunk."),
    *RESNET,
    (r"^tcn\.tcn_output\.", "head.output."),
    (r"^tcn\.tcn_trunk\.features\.", "backend."),
    (r"\.transition(\d)\.", r".blocks.\1.entry."),
    (r"\.prelu\.", ".activation."),
    *numbered_from_one("denseblock", "blocks", 4),
    *numbered_from_one("denselayer", "layers", 3),
    (r"\.cbcr0_se_(\d)\.fc\.0\.", r".gates.\1.squeeze."),
    (r"\.cbcr0_se_(\d)\.fc\.2\.", r".gates.\1.excite."),
    (r"\.cbcr0_(\d)\.", r".first.\1."),
    (r"\.cbcr1_(\d)\.", r".second.\1."),
    (r"\.net\.0\.", ".conv."),
    (r"\.net\.1\.", ".norm."),
    (r"\.downsample\.", ".shortcut."),
    (r"\.norm5\.", ".final_norm."),
]


def import_recogniser(source: Source) -> ImportedModel:
    """Build our module from a checkpoint of ResNet-18 with DC-TCN."""
    checkpoint = source.checkpoint
    widths = stage_widths(checkpoint, "trunk.layer{}.0.conv1.weight")
    entry = FEATURES + "transition0.conv.weight"
    architecture = Architecture(
        video=ResNetSettings(widths=widths, activation="swish"),
        word_boundaries=checkpoint.size(entry, 1) == widths[-1] + 1,
        backend=DenseTcnSettings(
            width=checkpoint.size(entry),
            growth=checkpoint.size(FEATURES + "denseblock1.denselayer1.downsample.weight"),
            activation="swish",
            reads_padding=True,
        ),
        head=ClassesSettings(),
    )
    words = source.read_tokens(
        checkpoint.size("tcn.tcn_output.weight"), hint="labels/500WordsSortedList.txt for LRW", classes=True
    )
    return make_model(checkpoint, _KEYS, architecture, token_kind="classes", tokens=words, licence=LICENCE)
