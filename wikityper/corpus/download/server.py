"""HTTP requests to one site, over one connection, with retries that honour Retry-After."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from time import sleep
from typing import TypeVar
from urllib.parse import quote

import httpx

from wikityper.common.errors import InputError
from wikityper.common.progress import note

RETRY_DELAYS = (1, 2, 5, 10)  # in seconds; the count starts anew when bytes arrive
MAX_RETRY_AFTER = 15 * 60
TIMEOUT = httpx.Timeout(60, connect=15)
_TRANSIENT = {408, 429, 500, 502, 503, 504}
_ADVICE = {
    401: "; write a user name and password into the mirror's address",
    403: "; Wikimedia asks who is calling: --set download.contact=YOUR_EMAIL",
}
_ADVICE[429] = _ADVICE[403]

T = TypeVar("T")


class DownloadError(InputError):
    """The site does not give what it is asked for. `status` is its answer, if it gave one."""

    def __init__(self, cause: str, address: str | None = None, status: int | None = None):
        super().__init__(cause, address)
        self.args, self.status = (cause, address, status), status

    @property
    def missing(self) -> bool:
        return self.status in (404, 410)


class Server:
    def __init__(self, address: str, contact: str = ""):
        url = _parse(address)
        self._base = str(url.copy_with(userinfo=b"")).rstrip("/")
        about = "; ".join(filter(None, ["a bot that types Wikipedia's articles", contact]))
        agent = f"wikityper/{version('wikityper')} ({about}) httpx/{httpx.__version__}"
        self._client = httpx.Client(
            auth=(url.username, url.password) if url.userinfo else None,
            headers={"User-Agent": agent},
            timeout=TIMEOUT,
            follow_redirects=True,
        )

    def close(self) -> None:
        self._client.close()

    def address(self, path: str = "") -> str:
        """Without credentials, so fit for a message."""
        return f"{self._base}/{quote(path, safe='/=')}"

    def get(
        self,
        path: str,
        receive: Callable[[httpx.Response], T],
        headers: Callable[[], Mapping[str, str]] = dict,
        received: Callable[[], int] = int,
    ) -> T:
        """Pass a successful response to `receive`, and return its result.

        `received` counts the bytes so far: whenever it has grown, the retries start anew.
        """
        address, delays, furthest = self.address(path), iter(RETRY_DELAYS), received()
        while True:
            status, asked = None, 0.0
            try:
                with self._client.stream("GET", address, headers=headers()) as response:
                    if response.is_success:
                        return receive(response)
                    status, asked = response.status_code, _retry_after(response)
                answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
                cause = f"the site answers {answer}{_ADVICE.get(status, '')}"
            except (httpx.RequestError, httpx.InvalidURL) as error:
                cause = f"the site cannot be reached ({str(error) or type(error).__name__})"
            if received() > furthest:
                delays, furthest = iter(RETRY_DELAYS), received()
            delay = next(delays, None) if status is None or status in _TRANSIENT else None
            if asked > MAX_RETRY_AFTER:
                cause = f"the site asks for a pause of {asked / 60:,.0f} minutes; run again then"
                raise DownloadError(cause, address)
            if delay is None:
                raise DownloadError(cause, address, status)
            if asked > max(RETRY_DELAYS):
                note(f"{self._base} asks for a pause of {asked:.0f} s.")
            sleep(max(delay, asked))

    def read(self, path: str, max_bytes: int) -> bytes:
        """A small file. A larger one is refused as if the site had answered 413."""

        def receive(response: httpx.Response) -> bytes:
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > max_bytes:
                    cause = f"the answer is larger than the limit of {max_bytes:,} bytes"
                    raise DownloadError(cause, self.address(path), 413)
            return bytes(content)

        return self.get(path, receive)


def _parse(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address.strip())
        # These marks after the host are the rest of a password, or a token.
        stray = any(mark in url.raw_path for mark in (b"@", b"?")) or url.fragment
        if url.scheme in ("http", "https") and url.host and not stray:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError(
        "a mirror's address is https://HOST/PATH or https://USER:PASSWORD@HOST/PATH, "
        "with any /, ? or # in the password percent-encoded"
    )


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds those or a date."""
    value = response.headers.get("Retry-After", "").strip()
    try:
        if value.isdecimal():
            return float(value)
        moment = parsedate_to_datetime(value)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return 0.0
