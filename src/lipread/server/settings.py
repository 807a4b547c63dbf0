"""Where the server listens, and its limits."""

import ipaddress
import re
from dataclasses import dataclass, field

from lipread.errors import LipreadError

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(:\d+)?")


@dataclass(frozen=True)
class ServerSettings:
    """What `lipread serve` was asked for. It refuses settings that would let strangers in."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    # Other names by which clients know this server, such as a proxy's.
    allowed_hosts: tuple[str, ...] = ()
    # Other sites whose pages may use it, such as a front end on another port.
    allowed_origins: tuple[str, ...] = ()
    # Files that are read at once, and that may be arriving or waiting besides.
    workers: int = 1
    queue: int = 16
    streams: int = 4
    max_upload_megabytes: int = 200
    max_minutes: float = 60
    # A client that sends nothing for this long gives up its place.
    idle_seconds: float = 30

    def __post_init__(self) -> None:
        if self.token is None and (self.allowed_hosts or not is_loopback(self.host)):
            name = ", ".join(self.allowed_hosts) or self.host
            raise LipreadError(f"other machines could reach {name}, so it needs --token (or LIPREAD_TOKEN)")
        for origin in self.allowed_origins:
            if not _ORIGIN.fullmatch(origin):
                raise LipreadError(f"{origin}: not an origin, which is written like http://localhost:5173")
            if self.token is None:
                raise LipreadError(
                    f"pages of {origin} could use the server, so it needs --token (or LIPREAD_TOKEN)"
                )
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise LipreadError("a token is one or more ASCII letters, digits or signs, with no spaces")


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host."""
    address = parse_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """A host's IP address, or None if it is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
