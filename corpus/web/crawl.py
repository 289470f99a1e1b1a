"""Walks a site's lists. A failure ends one list, and what came before it is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Generic

from .archive import Archive
from .failures import FetchError, GoneError, MarkupError
from .site import Item, Listing, Meme, Page, Site, TemplateLink

# A pager that goes round in circles, or serves its last page for ever, adds nothing new.
_BARREN_PAGES = 5


@dataclass(frozen=True)
class Failure:
    url: str
    reason: str
    is_temporary: bool

    @classmethod
    def of(cls, url: str, error: FetchError) -> "Failure":
        return cls(url, str(error), error.is_temporary)


@dataclass(frozen=True)
class Walk(Generic[Item]):
    items: list[Item]
    failure: Failure | None


async def list_templates(archive: Archive, site: Site, limit: int) -> Walk[TemplateLink]:
    return await _walk(archive, site, site.templates_url(), site.templates, limit, site.templates_per_page)


async def list_memes(archive: Archive, site: Site, template: TemplateLink, limit: int) -> Walk[Meme]:
    return await _walk(archive, site, template.url, partial(site.memes, template), limit, site.memes_per_page)


async def _walk(
    archive: Archive, site: Site, first_url: str, parse: Callable[[Page], Listing[Item]], limit: int, per_page: int
) -> Walk[Item]:
    items: dict[str, Item] = {}
    url: str | None = first_url
    failure = None
    barren = 0
    was_short = False
    while url and len(items) < limit and barren < _BARREN_PAGES:
        try:
            listing = await archive.page(url, parse)
        except FetchError as error:
            looks_like_the_end = isinstance(error, GoneError) or (was_short and type(error) is MarkupError)
            if not (site.guesses_next_page and items and looks_like_the_end):
                failure = Failure.of(url, error)
            break
        fresh = {key: item for key, item in listing.items.items() if key not in items}
        barren = 0 if fresh else barren + 1
        items |= fresh
        url = listing.next_url
        was_short = len(listing.items) < per_page
    return Walk(list(islice(items.values(), limit)), failure)
