"""Where a server listens, who may use it, and its limits."""

import ipaddress
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from lookalike import UsageError

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 100_000_000
PUBLIC_RATE = 100
_SHORTEST_TOKEN, _FEWEST_CHARACTERS = 24, 8
_PUBLIC_URL = re.compile(
    r"https?://([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(/[\w~-][\w.~-]*)*/?", re.IGNORECASE | re.ASCII
)


@dataclass(frozen=True)
class Settings:
    """The defaults are those of a server for its owner alone. Unsafe ones raise `UsageError`."""

    host: str = LOOPBACK
    public_url: str | None = None
    token: str | None = field(default=None, repr=False)
    """By default a new one at each start."""
    write_token: str | None = field(default=None, repr=False)
    originals: bool = False
    rate_limit: int | None = None
    """Requests a second from one address, or 0 for any number. By default only a public server has a limit."""
    max_body_bytes: int = MAX_BODY_BYTES
    workers: int | None = 1
    """The most processes that search, or None for one a core. With 1, only the server's own does."""
    synonyms: Path | None = None
    """The file that serves a search that brings no synonyms of its own."""
    window: str | None = None

    def __post_init__(self) -> None:
        if self.public_url is not None and not _PUBLIC_URL.fullmatch(self.public_url):
            raise UsageError(
                "Write --public-url like https://example.org/pictures/, with only letters, digits and -._~ in its path."
            )
        if self.is_public and not self.token:
            raise UsageError(
                "A server that others can reach needs LOOKALIKE_TOKEN; make one with `openssl rand -hex 24`."
            )
        for name, token in (("LOOKALIKE_TOKEN", self.token), ("LOOKALIKE_WRITE_TOKEN", self.write_token)):
            if token and not re.fullmatch("[!-~]+", token):
                raise UsageError(f"{name} may hold only ASCII letters, digits and signs, and no space.")
            if token and self.is_public and not _is_strong(token):
                raise UsageError(
                    f"{name} is too easy to guess: it needs {_SHORTEST_TOKEN} random characters; "
                    "make one with `openssl rand -hex 24`."
                )
        if self.write_token and self.write_token == self.token:
            raise UsageError("LOOKALIKE_WRITE_TOKEN must differ from LOOKALIKE_TOKEN, or all could write.")

    @cached_property
    def is_public(self) -> bool:
        """Whether others than the owner can reach it. Behind a proxy they can, wherever it listens."""
        try:
            return bool(self.public_url) or not ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return bool(self.public_url) or self.host.lower() != "localhost"

    @property
    def is_service(self) -> bool:
        """Whether others depend on it, so that it keeps a log, and finishes their requests before it stops."""
        return self.is_public or bool(self.write_token)

    @property
    def gives_copies(self) -> bool:
        """Whether a visitor may have pictures at full size or in bulk, and compare files with the indexed ones."""
        return self.originals or not self.is_public

    @property
    def rate(self) -> int:
        return PUBLIC_RATE * self.is_public if self.rate_limit is None else self.rate_limit

    @cached_property
    def origin(self) -> str | None:
        """That of the public URL, as a browser spells it."""
        if not self.public_url:
            return None
        url = urlsplit(self.public_url.lower())
        return f"{url.scheme}://{url.netloc}".removesuffix(":443" if url.scheme == "https" else ":80")

    @cached_property
    def sub_path(self) -> str:
        """Such as /pictures, or empty."""
        return urlsplit(self.public_url or "").path.rstrip("/")


def _is_strong(token: str) -> bool:
    """Chance cannot be told from a text, but a short, dull or repeating one is surely guessable."""
    repeats = re.search(r"(.{8}).*\1", token)
    return len(token) >= _SHORTEST_TOKEN and len(set(token)) >= _FEWEST_CHARACTERS and not repeats
