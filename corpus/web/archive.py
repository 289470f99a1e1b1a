"""What a crawl has fetched, kept in the workspace so that nothing is fetched twice."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from w3lib.encoding import html_to_unicode

from ...storage.errors import RowError
from ...storage.workspace import Workspace, json_bytes, read_mark
from ..images import is_web_page, store_image
from .archive_files import download_key, packed_page, page_key, unpacked_page
from .client import WebClient
from .failures import GoneError, MarkupError, OutageError
from .site import Page

MAX_PAGE_BYTES = 8 * 2**20
MAX_IMAGE_BYTES = 32 * 2**20

Parsed = TypeVar("Parsed")


class Archive:
    def __init__(self, workspace: Workspace, crawl: str, client: WebClient) -> None:
        self._workspace = workspace
        self._crawl = crawl
        self._client = client

    async def page(self, url: str, parse: Callable[[Page], Parsed]) -> Parsed:
        """Returns the parsed page. The site is asked only if no copy is stored, or the copy makes no sense."""
        key = page_key(self._crawl, url)
        earlier = await asyncio.to_thread(self._workspace.read_if_present, key)
        stored = unpacked_page(earlier or b"")
        if stored:
            with suppress(MarkupError):  # it may be a maintenance notice that has since gone
                return parse(Page(*stored))
        response = await self._client.get(url, MAX_PAGE_BYTES)
        _, html = html_to_unicode(response.content_type, response.body)
        await asyncio.to_thread(self._workspace.write, key, packed_page(str(response.url), html))
        return parse(Page(str(response.url), html))

    async def image(self, url: str) -> str:
        """Returns the id of the image at a URL, downloading it into the workspace the first time."""
        key = download_key(self._crawl, url)
        outcome = await asyncio.to_thread(read_mark, self._workspace, key, dict[str, str])
        if not outcome:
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
