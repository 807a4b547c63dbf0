"""`lipread models`."""

import textwrap

import typer

from lipread.models.importers import CAVEAT

app = typer.Typer()


@app.command()
def models() -> None:
    """List the models that can be loaded by name, and those that are cached."""
    from lipread.runtime.folder import read_info
    from lipread.zoo.cache import cache_folder
    from lipread.zoo.locating import (
        BUNDLED,
        DEFAULT_MODEL,
        HUB_PREFIX,
        LIPS_MODEL,
        SPEECH_MODEL,
        bundled_models,
    )
    from lipread.zoo.releases import RELEASES

    about = f"Each utterance with {LIPS_MODEL} where that is sure, and any other voice with {SPEECH_MODEL}."
    _show(f"--model {DEFAULT_MODEL}", "the default", about)
    for name in bundled_models():
        info = read_info(BUNDLED / name)
        _show(f"--model {name}", "bundled", f"Reads {info.domain or 'speech'}. Licence: {info.licence}")
    for release in RELEASES:
        status = (
            "cached" if release.folder.is_dir() else f"not cached: a {release.size / 1e6:,.0f} MB download"
        )
        about = f"{release.summary} {release.terms}"
        _show(f"--{release.kind} {release.name}", status, about)
    print(f"A folder can be loaded too, or a Hugging Face repository as {HUB_PREFIX}owner/name.")
    print(f"The cache is {cache_folder()}\n")
    print(textwrap.fill(CAVEAT, 100))


def _show(option: str, status: str, about: str) -> None:
    print(f"{option:<32}{status}")
    print(textwrap.fill(about, 100, initial_indent="    ", subsequent_indent="    "), end="\n\n")
