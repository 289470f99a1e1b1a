"""How a crawl's pages and downloads are stored. It imports no web library until it has to search a page."""

import gzip
import html
import zlib
from collections.abc import Sequence
from contextlib import suppress

from ...storage.workspace import Workspace, digest, read_mark
from ..erasure import Eraser, Erasure
from ..kind import Kind


class ArchivedPages(Kind):
    name = "archived page"
    patterns = ("crawls/{name}/pages/{digest}.html.gz",)
    remedy = None  # a damaged one is fetched again

    def erase(self, eraser: Eraser) -> None:
        if eraser.erasure.captions:
            eraser.delete_where(_shows_a_caption, self.keys(eraser.workspace))


class Downloads(Kind):
    """What each image's URL gave: the image's id, or the problem."""

    name = "download"
    patterns = ("crawls/{name}/images/{digest}.json",)
    remedy = None  # a damaged one is fetched again

    def erase(self, eraser: Eraser) -> None:
        if eraser.erasure.images:
            eraser.delete_where_an_image_is_named(self.keys(eraser.workspace))


PAGES = ArchivedPages()
DOWNLOADS = Downloads()


def page_key(crawl: str, url: str) -> str:
    return PAGES.patterns[0].format(name=crawl, digest=digest(url))


def download_key(crawl: str, url: str) -> str:
    return DOWNLOADS.patterns[0].format(name=crawl, digest=digest(url))


def packed_page(url: str, markup: str) -> bytes:
    return gzip.compress(f"<!-- {url} -->\n{markup}".encode(), 6, mtime=0)


def unpacked_page(packed: bytes) -> tuple[str, str] | None:
    """Returns an archived page's URL and markup, or None if it is empty or damaged."""
    with suppress(EOFError, gzip.BadGzipFile, zlib.error):
        comment, _, markup = gzip.decompress(packed).decode().partition("\n")
        if comment:
            return comment.removeprefix("<!-- ").removesuffix(" -->"), markup
    return None


def downloaded_images(workspace: Workspace, keys: Sequence[str]) -> list[str]:
    """Returns the ids of the images that these downloads gave."""
    outcomes = workspace.concurrently(lambda key: read_mark(workspace, key, dict[str, str]), keys)
    return [outcome["image_id"] for outcome in outcomes if outcome and "image_id" in outcome]


def _shows_a_caption(workspace: Workspace, key: str, erasure: Erasure) -> bool:
    """Tells whether a page lists a meme with one of the captions, or has a long one anywhere."""
    from . import sites
    from .failures import MarkupError
    from .site import Page, TemplateLink

    stored = unpacked_page(workspace.read(key))
    if stored is None:
        return True
    page = Page(*stored)
    for name in sites.SITES:
        with suppress(MarkupError):
            listed = sites.site_named(name).memes(TemplateLink("", page.url, None), page).items.values()
            if any(erasure.captions.include(meme["boxes"]) for meme in listed):
                return True
    return erasure.captions.are_in(html.unescape(page.tree.html or ""))
