"""Middleware that checks every request, and sets the security headers of every reply."""

import hashlib
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .replies import refusal

MAX_BODY_BYTES = 100_000_000
TOO_LARGE = f"The upload is larger than the limit of {MAX_BODY_BYTES // 10**6} MB; send a smaller copy."

OWNERS = "/api/own"
"""Where the routes are that change something, or name a file."""

# Any port, since a tunnel may change it; no other name, since a stranger's can be made to point here.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


_NO_TOKEN = (
    "The token is missing or wrong; open the address that `lookalike open` or `lookalike serve` printed. "
    "It is new at each start."
)
_NO_TOKEN_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Lookalike</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,"><body style="font: 16px/1.5 system-ui; max-width: 30em; margin: 20vh auto; padding: 1em">
<h1>This address lacks its token</h1><p>Open the whole address that <code>lookalike open</code> or
<code>lookalike serve</code> printed in the terminal. It ends in <code>?token=…</code>, and is new at each start."""
_NO_TOKEN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


class Guard:
    """Checks the token. The cookie only lets its holder read, as browsers send it to other local servers too.

    The `ticket` is for a browser's command line, which other users can see: it leads to the token once.
    """

    def __init__(self, app: ASGIApp, token: str, ticket: str | None, has_owner: bool) -> None:
        self.app, self._token, self._ticket, self._has_owner = app, token, ticket, has_owner
        self._cookie = hashlib.sha256(token.encode()).hexdigest()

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
                    cookie = f"{_cookie_name(request)}={self._cookie}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await (refused or self.app)(scope, _limited(receive), send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "The Host must be 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "Pages from another Origin may not use this server.")
        if self._ticket and _same(request.query_params.get("ticket", ""), self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}", 303)
        offered = _offered_token(request)
        if not (_same(offered, self._token) or _same(offered, self._cookie)):
            if request.scope["path"] == "/" and "text/html" in request.headers.get("accept", ""):
                return HTMLResponse(_NO_TOKEN_PAGE, 401, {"Content-Security-Policy": _NO_TOKEN_POLICY})
            return refusal(401, _NO_TOKEN)
        if request.scope["path"].startswith(f"{OWNERS}/"):
            if not self._has_owner:
                return refusal(403, "`lookalike serve` only reads; `lookalike open` can change things.")
            if "origin" not in request.headers or not _same(_bearer(request) or "", self._token):
                return refusal(403, "Only the app's own page may do that; open the address that it printed.")
        length = request.headers.get("content-length", "")
        return refusal(413, TOO_LARGE) if length.isdecimal() and int(length) > MAX_BODY_BYTES else None


def _cookie_name(request: HTTPConnection) -> str:
    """The cookie's name, which has the port in it, as browsers share cookies between a host's ports."""
    host = _LOOPBACK.fullmatch(request.headers["host"])
    return f"lookalike-{(host and host[1]) or 80}"


def _same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


def _bearer(request: HTTPConnection) -> str | None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else None


def _offered_token(request: HTTPConnection) -> str:
    if (bearer := _bearer(request)) is not None:
        return bearer
    if "token" in request.query_params:
        return request.query_params["token"]
    # A page on another port gets the cookie sent along too, and no Origin with an <img>.
    foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return "" if foreign and request.scope["path"] != "/" else request.cookies.get(_cookie_name(request), "")


def _limited(receive: Receive) -> Receive:
    """The body, cut off past the limit. A chunked one states no length, so it is counted as it comes."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return counting
