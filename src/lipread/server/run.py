"""Listening on a socket."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from lipread.errors import LipreadError
from lipread.server.app import create_app
from lipread.server.live import MAX_MESSAGE_BYTES
from lipread.server.service import Service
from lipread.server.settings import parse_address


def serve(service: Service, certificate: Path | None, announce: Callable[[str], None]) -> None:
    """Run until interrupted. `announce` is given the page's address once connections are accepted."""
    config = uvicorn.Config(
        create_app(service),
        log_level="warning",
        ssl_certfile=certificate,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=30,
    )
    try:
        config.load()
    except OSError as error:
        raise LipreadError(f"{certificate}: not a PEM file with a certificate and its private key") from error
    with _listen(service.settings.host, service.settings.port) as listener:
        announce(_address(service.settings.host, listener.getsockname()[1], secure=certificate is not None))
        _Server(config).run([listener])


class _Server(uvicorn.Server):
    """It stops in order on a hang-up too, and does not wait for files to be read to their ends."""

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # Under nohup the signal is ignored, and must stay so.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        super().run(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A request whose client is gone stops its work.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise LipreadError(f"cannot listen on {host} port {port}: {reason}") from error


def _address(host: str, port: int, secure: bool) -> str:
    address = parse_address(host)
    name = "localhost" if address and address.is_unspecified else f"[{host}]" if ":" in host else host
    return f"{'https' if secure else 'http'}://{name}:{port}"
