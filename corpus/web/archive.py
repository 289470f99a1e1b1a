"""What a crawl has fetched, kept in the workspace so that nothing is fetched twice."""

import asyncio
import gzip
import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ...storage.errors import RowError
from ...storage.workspace import Workspace, digest, json_bytes
from ..images import is_web_page, store_image
from .client import Response, WebClient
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
        if stored := await self._read(key):
            with suppress(MarkupError):  # it may be a maintenance notice that has since gone
                return parse(_unpack(stored))
        response = await self._client.get(url, MAX_PAGE_BYTES)
        packed = gzip.compress(f"<!-- {response.url} -->\n{_text(response)}".encode(), 6, mtime=0)
        await asyncio.to_thread(self._workspace.write, key, packed)
        return parse(_unpack(packed))

    async def image(self, url: str) -> str:
        """Returns the id of the image at a URL, downloading it into the workspace the first time."""
        key = f"{self._folder}/images/{digest(url)}.json"
        if stored := await self._read(key):
            outcome = json.loads(stored)
        else:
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

    async def _read(self, key: str) -> bytes | None:
        return await asyncio.to_thread(self._workspace.read_if_present, key)


def _text(response: Response) -> str:
    try:
        return response.body.decode(response.charset or "utf-8", "replace")
    except LookupError:
        return response.body.decode("utf-8", "replace")


def _unpack(packed: bytes) -> Page:
    comment, _, html = gzip.decompress(packed).decode().partition("\n")
    return Page(comment.removeprefix("<!-- ").removesuffix(" -->"), html)
