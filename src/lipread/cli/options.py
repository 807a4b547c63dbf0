"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Option("--data", help="Prepared data.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")]
BeamSize = Annotated[
    int | None,
    typer.Option(
        "--beam-size", help="Width of the search; 1 is greedy. Under a grammar the search is exact."
    ),
]
Lm = Annotated[
    str | None,
    typer.Option("--lm", help="A language model, in place of the grammar: an ARPA file, a folder or a name."),
]
LmWeight = Annotated[float | None, typer.Option("--lm-weight", help="Default: the model's, usually 0.5.")]
GrammarFile = Annotated[Path | None, typer.Option("--grammar", help="A grammar, in place of the model's.")]
NoGrammar = Annotated[bool, typer.Option("--no-grammar", help="Read freely, without the model's grammar.")]
MinConfidence = Annotated[
    float | None,
    typer.Option("--min-confidence", help="Segments below this are unsure. Default: the model's."),
]
Device = Annotated[str, typer.Option("--device", help="cpu, cuda, cuda:N or mps.")]
Threads = Annotated[
    int | None, typer.Option("--threads", min=1, help="For the network. Default: every core.")
]
