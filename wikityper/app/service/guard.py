"""Access control: checks the token, and blocks requests that other sites make from a browser."""

import ipaddress
import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REPORT = "/report.html"
_PUBLIC = re.compile(r"/|/health|/openapi\.json|/static/[\w-]+\.\w+")  # these hold no data
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
# The report's script and style are inline, so it runs in a sandbox, as a site of its own.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """ASGI middleware. A link cannot send the token, so `?report_key` opens just the report."""

    def __init__(self, app: ASGIApp, token: str, report_key: str):
        self._app, self._token, self._report_key = app, token.encode(), report_key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        policy = _REPORT_POLICY if scope["path"] == REPORT else _PAGE_POLICY

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [*_HEADERS, (b"content-security-policy", policy.encode())]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        # DNS rebinding: another site can point its name at 127.0.0.1 to pass as the same origin.
        if not self._token and not _is_loopback(headers.get("host", "")):
            return _refuse(403, "without a token, ask for localhost or 127.0.0.1 by that name")
        if _PUBLIC.fullmatch(scope["path"]):
            return None
        if _is_from_another_site(headers):
            return _refuse(403, "requests from other sites are refused")
        if self._token and not self._is_authorised(scope, headers):
            cause = "send the token in the header `Authorization: Bearer TOKEN`"
            return _refuse(401, cause, {"WWW-Authenticate": "Bearer"})
        # Against CSRF: a browser posts JSON to another site only after a CORS preflight.
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and media_type != "application/json":
            return _refuse(415, "send JSON, with the header `Content-Type: application/json`")
        return None

    def _is_authorised(self, scope: Scope, headers: Headers) -> bool:
        if scope["path"] == REPORT and secrets.compare_digest(
            scope["query_string"], self._report_key
        ):
            return True
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode(), self._token)
        return matches and scheme.lower() == "bearer"


def _is_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]").lower()
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers set these headers themselves. Other programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _refuse(status: int, cause: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": cause}, status, headers)
