"""Recognising a checkpoint's family, and writing its folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from lipread.errors import describe_invalid
from lipread.files import require_vacant
from lipread.models.export import write_model_folder
from lipread.models.export.language_folder import write_language_folder
from lipread.models.export.quantise import quantise_graph
from lipread.models.importers import CAVEAT, auto_avsr, deep_avsr, lipnet, tcn
from lipread.models.importers.checkpoint import Checkpoint, read_checkpoint
from lipread.models.importers.family import ImportedLanguageModel, ImportedModel, Source
from lipread.runtime.attention_decoder import STEP_GRAPH


class Family(NamedTuple):
    """One project's kind of checkpoint, and how it is imported."""

    name: str
    # Beginnings of keys that, together, no other family has.
    marks: tuple[str, ...]
    convert: Callable[[Source], ImportedModel | ImportedLanguageModel]
    takes_tokens: bool = True


FAMILIES = (
    Family("Auto-AVSR", ("encoder.encoders.", "ctc.ctc_lo."), auto_avsr.import_recogniser),
    Family("Auto-AVSR's language model", ("encoder.encoders.", "embed."), auto_avsr.import_language_model),
    Family("deep_avsr", ("outputConv.",), deep_avsr.import_recogniser),
    Family("deep_avsr's visual front end", ("frontend3D.", "resnet."), deep_avsr.import_front_end, False),
    Family(
        "deep_avsr's language model", ("embedding.", "lstm.", "fc."), deep_avsr.import_language_model, False
    ),
    Family("TCN's ResNet-18 with DC-TCN", ("trunk.layer1.", tcn.FEATURES), tcn.import_recogniser),
    Family("VIPL's LipNet", ("conv1.", "gru1.", "FC."), lipnet.import_recogniser),
)


def recognise(checkpoint: Checkpoint) -> Family:
    """Tell from a checkpoint's keys which project wrote it."""
    for family in FAMILIES:
        if all(map(checkpoint.has, family.marks)):
            return family
    beginnings = list(dict.fromkeys(key.split(".")[0][:30] for key in checkpoint.tensors))
    raise checkpoint.error(
        f"not a known layout (its keys begin with {', '.join(beginnings[:5])}); "
        "the families are Auto-AVSR, deep_avsr, TCN's ResNet-18 with DC-TCN and VIPL's LipNet"
    )


def convert(source: Source) -> ImportedModel | ImportedLanguageModel:
    """The checkpoint as one of our modules, in evaluation mode, with its description."""
    checkpoint = source.checkpoint
    family = recognise(checkpoint)
    if source.tokens is not None and not family.takes_tokens:
        raise checkpoint.error(f"{family.name} takes no --tokens")
    if source.front_end is not None and not checkpoint.has("videoEncoder."):
        raise checkpoint.error("--front-end is only for deep_avsr's video and audio-visual models")
    try:
        return family.convert(source)
    except ValidationError as error:
        raise checkpoint.error(f"does not fit {family.name}: {describe_invalid(error)}") from error


def import_checkpoint(
    path: Path,
    folder: Path,
    *,
    tokens: Path | None = None,
    front_end: Path | None = None,
    int8: bool = False,
    summary: str = "",
) -> str:
    """Write a model folder, or a language model's, and return the name of the family.

    With `int8`, matrix products run on integers. Nothing here can check what that costs in accuracy.
    """
    require_vacant(folder)
    checkpoint = read_checkpoint(path)
    imported, family = convert(Source(checkpoint, tokens, front_end)), recognise(checkpoint).name
    del checkpoint
    facts = {"name": folder.resolve().name, "notes": f"{summary} Imported from {family}. {CAVEAT}".strip()}
    if isinstance(imported, ImportedLanguageModel):
        write_language_folder(
            imported.model, imported.info.model_copy(update=facts), folder, "int8" if int8 else "float32"
        )
        return family

    def quantise_decoder(scratch: Path) -> None:
        if int8 and imported.info.head == "attention":
            quantise_graph(scratch / STEP_GRAPH, scratch / STEP_GRAPH)

    info = imported.info.model_copy(update=facts)
    precision: Literal["int8", "float32"] = "int8" if int8 else "float32"
    write_model_folder(imported.model, info, folder, extras=quantise_decoder, precision=precision)
    return family
