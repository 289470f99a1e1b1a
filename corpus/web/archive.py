"""What a crawl has fetched, kept in the workspace so that nothing is fetched twice."""

import asyncio
import gzip
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from w3lib.encoding import html_to_unicode

from ...storage.errors import RowError
from ...storage.workspace import Workspace, digest, json_bytes, read_mark
from ..images import is_web_page, store_image
from .client import WebClient
from .failures import GoneError, MarkupError, OutageError
from .site import Page

MAX_PAGE_BYTES = 8 * 2**20
MAX_IMAGE_BYTES = 32 * 2**20

Parsed = TypeVar("Parsed")


class Archive:
    def __init__(self, workspace: Workspace, crawl: str, client: WebClient) -> None:
        self._workspace = workspace
        self._folder = f"crawls/{crawl}"
        self._client = client

    async def page(self, url: str, parse: Callable[[Page], Parsed]) -> Parsed:
        """Returns the parsed page. The site is asked only if no copy is stored, or the copy makes no sense."""
        key = f"{self._folder}/pages/{digest(url)}.html.gz"
        earlier = await asyncio.to_thread(self._workspace.read_if_present, key)
        if stored := stored_page(earlier or b""):
            with suppress(MarkupError):  # it may be a maintenance notice that has since gone
                return parse(stored)
        response = await self._client.get(url, MAX_PAGE_BYTES)
        _, html = html_to_unicode(response.content_type, response.body)
        packed = gzip.compress(f"<!-- {response.url} -->\n{html}".encode(), 6, mtime=0)
        await asyncio.to_thread(self._workspace.write, key, packed)
        return parse(_unpack(packed))

    async def image(self, url: str) -> str:
        """Returns the id of the image at a URL, downloading it into the workspace the first time."""
        key = f"{self._folder}/images/{digest(url)}.json"
        if not (outcome := await asyncio.to_thread(read_mark, self._workspace, key, dict[str, str])):
            outcome = {"url": url} | await self._download(url)
            await asyncio.to_thread(self._workspace.write, key, json_bytes(outcome))
        if "problem" in outcome:
            raise GoneError(outcome["problem"])
        return str(outcome["image_id"])

    async def _download(self, url: str) -> dict[str, str]:
        try:
            body = (await self._client.get(url, MAX_IMAGE_BYTES)).body
            if not body or is_web_page(body):
                raise OutageError("the server sent a page, or nothing, in place of the image")
            return {"image_id": await asyncio.to_thread(store_image, self._workspace, body)}
        except (GoneError, RowError) as error:
            return {"problem": str(error)}


def stored_page(packed: bytes) -> Page | None:
    """Returns an archived page, or None if it is damaged."""
    with suppress(EOFError, gzip.BadGzipFile, zlib.error):
        return _unpack(packed) if packed else None
    return None


def _unpack(packed: bytes) -> Page:
    comment, _, html = gzip.decompress(packed).decode().partition("\n")
    return Page(comment.removeprefix("<!-- ").removesuffix(" -->"), html)
