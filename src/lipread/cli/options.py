"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Data = Annotated[Path, typer.Option("--data", help="Prepared data.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")]
MinConfidence = Annotated[
    float | None,
    typer.Option("--min-confidence", help="Segments below this are unsure. Default: the model's."),
]
Device = Annotated[str, typer.Option("--device", help="cpu, cuda, cuda:N or mps.")]
Threads = Annotated[
    int | None, typer.Option("--threads", min=1, help="For the network. Default: every core.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]


@dataclass(frozen=True)
class Decoding:
    """How a model's outputs are searched."""

    beam_size: Annotated[
        int | None,
        typer.Option(help="Width of the search; 1 is greedy. Under a grammar the search is exact."),
    ] = None
    lm: Annotated[
        str | None,
        typer.Option(help="A language model, in place of the grammar: an ARPA file, a folder or a name."),
    ] = None
    lm_weight: Annotated[float | None, typer.Option(help="Default: the model's, usually 0.5.")] = None
    grammar: Annotated[Path | None, typer.Option(help="A grammar, in place of the model's.")] = None
    no_grammar: Annotated[
        bool, typer.Option("--no-grammar", help="Read freely, without the model's grammar.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """As `lipread.load` takes them."""
        chosen = {name: getattr(self, name) for name in ("beam_size", "lm", "lm_weight", "grammar")}
        return {**chosen, "use_grammar": not self.no_grammar}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command groups of options: a parameter whose type is a dataclass stands for its fields."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(each.annotation).parameters
        for name, each in parameters.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = parameters[name].annotation(**{field: values.pop(field) for field in fields})
        command(**values)

    flat = [
        field.replace(kind=field.KEYWORD_ONLY)
        for name, each in parameters.items()
        for field in groups.get(name, {name: each}).values()
    ]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return run
