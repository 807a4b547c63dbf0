"""`lipread serve`."""

from pathlib import Path
from typing import Annotated

import typer

from lipread.cli import options
from lipread.cli.console import say
from lipread.errors import needs_extra
from lipread.server.settings import ServerSettings
from lipread.zoo.loading import load
from lipread.zoo.locating import DEFAULT_MODEL

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs a token.")] = ServerSettings.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = ServerSettings.port,
    token: Annotated[
        str | None, typer.Option(envvar="LIPREAD_TOKEN", help="What clients must send as their API key.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="NAME|DIR", help=f"May be repeated. Default: {DEFAULT_MODEL}."),
    ] = None,
    phrases: Annotated[
        Path | None, typer.Option(metavar="BOOK", help="The phrase book. Default: one among your settings.")
    ] = None,
    min_confidence: options.MinConfidence = None,
    device: options.Device = "cpu",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name for this server, such as a proxy's."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Another site whose pages may use the API. Needs a token."),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(metavar="PEM", help="A certificate and its key in one file, for HTTPS.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Files read at once. Default: one a core.")
    ] = None,
    queue: Annotated[int, typer.Option(min=0, help="Files that may wait.")] = ServerSettings.queue,
    streams: Annotated[int, typer.Option(min=1, help="Live streams at once.")] = ServerSettings.streams,
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest upload.")
    ] = ServerSettings.max_upload_megabytes,
    max_minutes: Annotated[float, typer.Option(min=0, help="The longest file.")] = ServerSettings.max_minutes,
) -> None:
    """Serve the page, an OpenAI-style transcription API and live captions."""
    from lipread.runtime.onnx_session import default_threads

    settings = ServerSettings(
        host,
        port,
        token,
        allowed_hosts=tuple(allow_host or ()),
        allowed_origins=tuple(origin.lower().removesuffix("/") for origin in allow_origin or ()),
        workers=workers or default_threads(),
        queue=queue,
        streams=streams,
        max_upload_megabytes=max_upload,
        max_minutes=max_minutes,
    )
    with needs_extra("serve", "lipread serve"):
        from lipread.server import run
        from lipread.server.phrase_store import PhraseStore
        from lipread.server.service import Service

    book = phrases or Path(typer.get_app_dir("lipread"), "my.phrases")
    store = PhraseStore(book)
    readers = [
        (Path(name).absolute().name, load(name, device=device, threads=1, min_confidence=min_confidence))
        for name in model or [DEFAULT_MODEL]
    ]
    service = Service(readers, store, settings)
    served = f"serving {', '.join(service.readers)} and the phrase book {book}"
    run.serve(service, certificate, lambda address: say(f"{served} at {address}"))
