"""The one HTTP client: it obeys robots.txt and the rate limit, backs off, and caps what it takes."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from importlib.metadata import version
from typing import Protocol

import aiohttp
from protego import Protego
from yarl import URL

from .failures import FetchError, GoneError, OutageError, RefusedError
from .guard import PrivateAddressError, public_socket, web_url

AGENT = "memetrics"
CONNECTIONS = 8
_REDIRECTS = 5
_LONGEST_WAIT = 300
_ROBOTS_BYTES = 2**20


@dataclass(frozen=True)
class Manners:
    """How one run behaves towards servers."""

    run_id: str
    rate: float
    timeout: float
    retries: int
    contact: str | None = None
    allow_private: bool = False
    trusted_url: str | None = None
    """An address that the user gave. Its origin may be private."""


class Pacer(Protocol):
    def try_turn(self, host: str, interval: float) -> float:
        """Takes the host's turn and returns 0, or returns the seconds until it is free."""

    def hold(self, host: str, seconds: float) -> None:
        """Keeps everyone away from the host for a while."""


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    body: bytes = b""
    content_type: str | None = None
    location: str | None = None
    retry_after: str | None = None


@asynccontextmanager
async def web_client(manners: Manners, pacer: Pacer) -> AsyncIterator["WebClient"]:
    about = "; ".join(filter(None, ["research crawler", manners.contact]))

    def session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=connector,
            headers={"User-Agent": f"{AGENT}/{version('memetrics')} ({about})"},
            timeout=aiohttp.ClientTimeout(total=manners.timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async with (
        session(aiohttp.TCPConnector()) as trusting,
        session(aiohttp.TCPConnector(socket_factory=public_socket)) as guarded,
    ):
        yield WebClient(manners, pacer, trusting, guarded)


class WebClient:
    def __init__(
        self, manners: Manners, pacer: Pacer, trusting: aiohttp.ClientSession, guarded: aiohttp.ClientSession
    ) -> None:
        self._manners = manners
        self._pacer = pacer
        self._trusting = trusting
        self._guarded = guarded
        self._trusted = URL(manners.trusted_url).origin() if manners.trusted_url else None
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._rules = _robots_of_run(manners.run_id)
        self._unreadable_rules: dict[URL, FetchError] = {}

    async def get(self, address: str, max_bytes: int, *, check_robots: bool = True) -> Response:
        """Returns a 200 response, or raises a `FetchError`. Every redirect is judged like the first URL."""
        url = web_url(address)
        for _ in range(_REDIRECTS + 1):
            interval = 1 / self._manners.rate
            if check_robots:
                rules = await self._robots(url.origin())
                if not rules.can_fetch(str(url), AGENT):
                    raise RefusedError("robots.txt forbids it")
                interval = max(interval, rules.crawl_delay(AGENT) or 0)
            response = await self._persist(url, interval, max_bytes)
            if response.status == 200:
                return response
            if response.status in (401, 403) and check_robots:  # often a ban that will lift
                raise OutageError(f"the server refused it (HTTP {response.status})")
            if not (300 <= response.status < 400 and response.location):
                raise GoneError(f"HTTP {response.status}")
            url = web_url(join(str(url), response.location))
        raise GoneError("it redirects too often")

    async def _robots(self, origin: URL) -> Protego:
        """Returns a site's rules. By RFC 9309, a missing file allows everything, and an unreachable one nothing."""
        async with self._locks[origin]:
            if origin in self._unreadable_rules:
                raise self._unreadable_rules[origin]
            if origin not in self._rules:
                try:
                    body = (await self.get(str(origin / "robots.txt"), _ROBOTS_BYTES, check_robots=False)).body
                except GoneError:
                    body = b""
                except FetchError as error:
                    self._unreadable_rules[origin] = error
                    raise
                self._rules[origin] = Protego.parse(body.decode("utf-8-sig", "replace"))
            return self._rules[origin]

    async def _persist(self, url: URL, interval: float, max_bytes: int) -> Response:
        host = str(url.host)
        for attempt in range(self._manners.retries + 1):
            if attempt:
                await asyncio.sleep(min(60, 2 ** (attempt - 1)) * random.uniform(0.5, 1))
            try:
                async with self._connections:
                    await self._wait_for_turn(host, interval)
                    response = await self._request(url, max_bytes)
            except (aiohttp.ClientError, TimeoutError) as error:
                if isinstance(getattr(error, "os_error", None), PrivateAddressError):
                    raise RefusedError("its address is private; to fetch it, use --allow-private") from None
                cause = f"no whole answer came ({type(error).__name__})"
                continue
            if response.status < 500 and response.status not in (408, 429):
                return response
            cause = f"HTTP {response.status}"
            pause = retry_after_seconds(response.retry_after)
            if pause:
                await asyncio.to_thread(self._pacer.hold, host, pause)
        raise OutageError(cause)

    async def _wait_for_turn(self, host: str, interval: float) -> None:
        async with self._locks[host]:  # one asker per task is enough
            while wait := await asyncio.to_thread(self._pacer.try_turn, host, interval):
                if wait > max(_LONGEST_WAIT, interval):
                    raise OutageError("the server asked us to stay away for more than five minutes")
                await asyncio.sleep(wait)

    async def _request(self, url: URL, max_bytes: int) -> Response:
        session = self._trusting if self._manners.allow_private or url.origin() == self._trusted else self._guarded
        try:
            reply = await session.get(url, allow_redirects=False)
        except (aiohttp.InvalidURL, UnicodeError):
            raise RefusedError("it is not a valid URL") from None
        async with reply:
            if reply.status != 200:
                headers = reply.headers
                return Response(
                    url, reply.status, location=headers.get("Location"), retry_after=headers.get("Retry-After")
                )
            body = bytearray()
            async for chunk in reply.content.iter_chunked(2**16):  # counted after decompression
                body += chunk
                if len(body) > max_bytes:
                    raise RefusedError(f"it is larger than {max_bytes // 2**20} MiB")
            return Response(url, reply.status, bytes(body), reply.headers.get("Content-Type"))


@lru_cache(maxsize=4)
def _robots_of_run(run_id: str) -> dict[URL, Protego]:
    """Returns the rules that a worker's tasks share, so that each worker asks each host once a run."""
    return {}


def join(base: str, link: str) -> str:
    """Returns a link as an absolute URL. One that is malformed is left for the client to refuse."""
    try:
        return str(URL(base).join(URL(link.strip())))
    except ValueError:
        return link


def retry_after_seconds(header: str | None) -> float:
    if header and header.strip().isdecimal():
        return float(header)
    try:
        moment = parsedate_to_datetime(header or "")
    except ValueError:
        return 0
    return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
