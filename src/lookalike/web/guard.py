"""Middleware that checks every request, and sets the security headers of every reply."""

import hmac
import ipaddress
import re
import secrets
from typing import Literal

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .limits import BodyLimit, RateLimit
from .replies import refusal
from .settings import Settings

OWNERS = "/api/own"
"""Where the routes are that change the owner's things, or name a file."""
ITEMS = "/api/items"
"""Where those are that change keyed pictures."""

Role = Literal["stranger", "reader", "writer"]

_HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::([0-9]{1,5}))?")
_OWN_PATH = re.compile(r"/(?:api/|static/|view/|(?:healthz|metrics|openapi\.json|)$)")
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
_NO_LASTING_TOKEN = "The token is missing or wrong; the server's owner can give it to you."
_COOKIE_SECONDS = 24 * 60 * 60


def view_of(token: str) -> str:
    """The secret path, below the page's, at which its cookie counts."""
    return f"view/{_derived(token, 'view')}"


def _derived(token: str, purpose: str) -> str:
    return hmac.digest(token.encode(), purpose.encode(), "sha256")[:16].hex()


class Guard:
    """Checks the token, which the page sends in a header.

    An <img> can send only a cookie, and browsers send a cookie to all the ports of its host. So ours holds for a
    secret path alone, which no other server can make a browser ask for. Nor is that path, as found in a log or
    a copied address, of any use without the cookie.

    The `ticket` is for a browser's command line, which other users can see: it leads to the token once.
    """

    def __init__(
        self, app: ASGIApp, settings: Settings, token: str, ticket: str | None, has_owner: bool
    ) -> None:
        self.app, self._settings, self._token, self._ticket = app, settings, token, ticket
        self._has_owner, self._view, self._cookie = has_owner, f"/{view_of(token)}", _derived(token, "cookie")
        self._rate, self._bodies = RateLimit(settings.rate), BodyLimit(settings.max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request, sub_path = HTTPConnection(scope), self._settings.sub_path
        if sub_path and scope["path"].startswith(sub_path) and _OWN_PATH.match(scope["path"], len(sub_path)):
            scope["path"] = scope["path"].removeprefix(sub_path)  # A proxy may have done so already.
        if in_view := scope["method"] == "GET" and _same(scope["path"][: len(self._view)], self._view):
            scope["path"] = scope["path"].removeprefix(self._view)
        role = scope["role"] = self._role(request, in_view)
        refused = self._refusal(request, role)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if not refused and role != "stranger" and (cookie := self._cookie_for(request)):
                    headers.append("Set-Cookie", cookie)
            await send(message)

        with self._bodies.counting(receive) as counted:
            await (refused or self.app)(scope, counted, send_with_headers)

    def _role(self, request: HTTPConnection, in_view: bool) -> Role:
        bearer, write_token = _bearer(request), self._settings.write_token
        if bearer is not None:
            if write_token and _same(bearer, write_token):
                return "writer"
            is_reader = _same(bearer, self._token)
        elif "token" in request.query_params:
            is_reader = _same(request.query_params["token"], self._token)
        elif in_view:
            is_foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
            is_reader = not is_foreign and _same(request.cookies.get("lookalike", ""), self._cookie)
        else:
            offered = request.cookies.get(f"lookalike-{_port(request)}", "")
            is_reader = self._is_owners_program(request) and _same(offered, self._cookie)
        return "reader" if is_reader else "stranger"

    def _is_owners_program(self, request: HTTPConnection) -> bool:
        """A browser names the asking site in every request to loopback."""
        return not (self._settings.is_public or "sec-fetch-site" in request.headers or _wants_page(request))

    def _cookie_for(self, request: HTTPConnection) -> str | None:
        path, flags = request.scope["path"], "HttpOnly; SameSite=Strict"
        if path == "/api/info":
            where = f"Path={self._settings.sub_path}{self._view}/; Max-Age={_COOKIE_SECONDS}"
            secure = "; Secure" if (self._settings.origin or "").startswith("https:") else ""
            return f"lookalike={self._cookie}; {where}; {flags}{secure}"
        if path == "/" and self._is_owners_program(
            request
        ):  # Unlike browsers, Python's cookie jar heeds Port.
            return f"lookalike-{_port(request)}={self._cookie}; Path=/; Port={_port(request)}; {flags}"
        return None

    def _refusal(self, request: HTTPConnection, role: Role) -> Response | None:
        path, settings = request.scope["path"], self._settings
        if path == "/healthz" and settings.is_public:  # A probe may know the server by any name.
            return None
        # Strangers are counted apart, so that they cannot use up the share of a team at the same address.
        if not self._rate.allows((request.client and request.client.host, role)):
            return refusal(429, f"The limit is {settings.rate:,} requests a second; ask again in a moment.")
        if cause := self._foreignness(request):
            return refusal(403, cause)
        if path == settings.sub_path and not _OWN_PATH.match(path):
            return RedirectResponse(f"{path}/?{request.url.query}".removesuffix("?"), 308)
        if self._ticket and _same(request.query_params.get("ticket", ""), self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}", 303)
        # The page's own files say nothing of the index, and a reload has no way to send the token.
        is_open = path == "/healthz" or path.startswith("/static/") or (path == "/" and _wants_page(request))
        if role == "stranger" and not is_open:
            return refusal(401, _NO_LASTING_TOKEN if settings.token else _NO_TOKEN)
        if cause := self._trespass(request, role):
            return refusal(403, cause)
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > self._bodies.most:
            return refusal(413, self._bodies.too_large)
        return None

    def _foreignness(self, request: HTTPConnection) -> str | None:
        host, settings = request.headers.get("host", "").lower(), self._settings
        origins = (
            [f"http://{host}", settings.origin or f"https://{host}"]
            if settings.is_public
            else [f"http://{host}"]
        )
        if not self._is_known(host):
            return "The Host must be 127.0.0.1, localhost, or that of `lookalike serve --public-url`."
        if request.headers.get("origin", origins[0]).lower() not in origins:
            return "Pages from another Origin may not use this server."
        return None

    def _is_known(self, host: str) -> bool:
        """Any port, since a tunnel may change it; no other name, since a stranger's can be made to point here."""
        name, settings = _name(host), self._settings
        try:
            return ipaddress.ip_address(name).is_loopback or settings.is_public
        except ValueError:
            if settings.origin:
                return name in ("localhost", settings.host.lower(), _name(settings.origin.partition("//")[2]))
            return name == "localhost" or settings.is_public

    def _trespass(self, request: HTTPConnection, role: Role) -> str | None:
        path = f"{request.scope['path']}/"
        if path.startswith(f"{OWNERS}/"):
            if not self._has_owner:
                return "`lookalike serve` only reads; `lookalike open` can change things."
            if "origin" not in request.headers or not _same(_bearer(request) or "", self._token):
                return "Only the app's own page may do that; open the address that it printed."
        if path.startswith(f"{ITEMS}/") and role != "writer":
            if not self._settings.write_token:
                return "This server only reads; `lookalike serve` writes if it has LOOKALIKE_WRITE_TOKEN."
            return "That needs the write token, as a bearer header."
        return None


def _name(host: str) -> str:
    match = _HOST.fullmatch(host)
    return match[1] or match[2] if match else ""


def _port(request: HTTPConnection) -> str:
    match = _HOST.fullmatch(request.headers.get("host", ""))
    return (match and match[3]) or "80"


def _wants_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


def _bearer(request: HTTPConnection) -> str | None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else None
