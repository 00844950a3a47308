"""What every request must pass, and the headers that every reply gets."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .replies import refusal

MAX_BODY_BYTES = 100_000_000
TOO_LARGE = f"The upload is larger than the limit of {MAX_BODY_BYTES // 10**6} MB; send a smaller copy."

# Any port, since a tunnel may change it; no other name, since a stranger's can be made to point here.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        refused = self._refusal(request)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if not refused and scope["path"] == "/":
                    cookie = f"{_cookie_name(request)}={self.token}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await (refused or self.app)(scope, _limited(receive), send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "The Host must be 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "Pages from another Origin may not use this server.")
        if not secrets.compare_digest(_offered_token(request).encode(errors="replace"), self.token.encode()):
            return refusal(
                401, "The token is missing or wrong; open the address that `lookalike serve` printed."
            )
        length = request.headers.get("content-length", "")
        return refusal(413, TOO_LARGE) if length.isdecimal() and int(length) > MAX_BODY_BYTES else None


def _cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between a host's ports, so each server names its own."""
    host = _LOOPBACK.fullmatch(request.headers["host"])
    return f"lookalike-{(host and host[1]) or 80}"


def _offered_token(request: HTTPConnection) -> str:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return bearer.strip()
    if "token" in request.query_params:
        return request.query_params["token"]
    # A page on another port gets the cookie sent along too, and no Origin with an <img>.
    foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return "" if foreign and request.scope["path"] != "/" else request.cookies.get(_cookie_name(request), "")


def _limited(receive: Receive) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return counting
