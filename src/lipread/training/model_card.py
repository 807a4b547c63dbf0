"""A model card, as the Hugging Face Hub shows it: the `README.md` of an exported run."""

import re
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import ModelCardData

from lipread.files import write_text
from lipread.runtime.folder import ModelInfo, read_info
from lipread.runtime.neural_lm import read_language_info
from lipread.training.provenance import Ancestor, Provenance, write_provenance
from lipread.training.recipe import Recipe

CARD_FILE = "README.md"
# The Hub refuses a licence that it does not list, so any other is "other", and is spelt out in the text.
_HUB_LICENCE = re.compile(
    r"apache-2\.0|mit|bsd-[23]-clause|[al]?gpl-3\.0|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0"
)
_READS = {"video": "the lips", "audio": "the sound"}


def write_card(folder: Path, recipe: Recipe, steps: int, provenance: Provenance) -> None:
    """Write a model folder's `README.md`, and the record from which its heirs will credit it."""
    write_provenance(folder, provenance)
    info = read_language_info(folder) if recipe.language_model else read_info(folder)
    licence = info.licence.lower().replace(" ", "-")
    header = ModelCardData(
        library_name="lipread",
        license=licence if _HUB_LICENCE.fullmatch(licence) else "other" if licence else None,
        pipeline_tag=None if recipe.language_model else "automatic-speech-recognition",
        tags=["lipreading", "onnx"],
    )
    facts = [
        *(_network(info) if isinstance(info, ModelInfo) else []),
        ("Tokens", f"{len(info.tokens)} {info.token_kind}"),
        ("Training", f"recipe {recipe.name}, {steps} steps, seed {recipe.seed}"),
        ("Data", "; ".join(provenance.data) or "not recorded"),
        ("Licence", info.licence or "not stated"),
    ]
    scores = [(name, f"{x:.3f}" if name.endswith(" loss") else f"{x:.1%}") for name, x in info.scores.items()]
    option = "--lm" if recipe.language_model else "--model"
    sections = [
        f"---\n{header.to_yaml()}\n---",
        f"# {_text(info.name)}",
        f"A {'language model' if recipe.language_model else 'model'} for lipread. It runs on ONNX Runtime.",
        f"```sh\nlipread transcribe video.mp4 {option} FOLDER    # or {option} hf:OWNER/REPOSITORY\n```",
        _table(("Property", "Value"), facts),
    ]
    if provenance.ancestors:
        sections += [
            "## Ancestors",
            "It holds weights of these models, whose licences and credits apply to it too.",
            _table(("Model", "Gave", "Data", "Licence"), [_ancestor(each) for each in provenance.ancestors]),
        ]
    if scores:
        sections += [
            "## Validation",
            _table(("Split and measure", "Score"), scores),
            "Validation clips guide the choice of a checkpoint, so these are not test scores.",
        ]
    sections += [
        "## Limits",
        "Expect more errors on speakers, words and cameras unlike those of the training data. "
        "Lip reading is not evidence of what someone said.",
    ]
    write_text(folder / CARD_FILE, "\n\n".join(sections) + "\n")


def _network(info: ModelInfo) -> list[tuple[str, str]]:
    names = (*info.streams, *["fusion"] * (len(info.streams) - 1), "backend", "head")
    crop = info.crop
    return [
        ("Reads", (" and " if info.needs_both else " or ").join(_READS[each] for each in info.streams)),
        ("Domain", info.domain or "not stated"),
        ("Architecture", ", ".join(f"{name} {info.architecture[name]['kind']}" for name in names)),
        ("Mouth crops", f"{crop.width}x{crop.height}, {crop.colour}, {info.frame_rate} frames a second"),
    ]


def _ancestor(model: Ancestor) -> tuple[str, ...]:
    gave = (", ".join(model.parts) or "weights") + (f", to {model.heir}" if model.heir else "")
    return model.name, gave, "; ".join(model.data) or "not recorded", model.licence or "not stated"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in [head, ["---"] * len(head), *rows])


def _text(text: str) -> str:
    """On one line, with nothing that Markdown or HTML would act on."""
    return re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", " ".join(text.split()))
