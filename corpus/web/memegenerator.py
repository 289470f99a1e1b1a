"""memegenerator.net, the humor paper's site, or an archive of it."""

import re
from contextlib import suppress

from selectolax.lexbor import LexborNode

from ...storage.errors import RowError
from ...storage.tables.numbers import parse_count
from ..schema import content_id, tidy_boxes
from .failures import MarkupError, UnknownCardsError
from .site import Listing, Meme, Page, Site, TemplateLink, text_of

_TEXTS = (".optimized-instance-text0", ".optimized-instance-text1")
# The site's markups over the years. One may lie inside another, so the outer ones come first.
_CARDS = ("single-generator-body", "gallery-img", "char-img")


class MemeGenerator(Site):
    home = "https://memegenerator.net"
    templates_per_page = 15
    memes_per_page = 15
    guesses_next_page = True

    def templates_url(self) -> str:
        return f"{self.base_url}/memes/popular/alltime/page/1"

    def templates(self, page: Page) -> Listing[TemplateLink]:
        templates = {}
        for card in _cards(page, "a[href]"):
            # An archive rewrites links, so only their last part is trusted.
            name = (page.link(card.css_first("a"), "href") or "").rstrip("/").rpartition("/")[2]
            if name:
                url = f"{self.base_url}/{name}/images/popular/alltime/page/1"
                templates[name] = TemplateLink(name, url, page.link(card.css_first("img"), "data-src", "src"))
        return Listing(templates, _next_url(page, f"{self.base_url}/memes", bool(templates), "templates"))

    def memes(self, template: TemplateLink, page: Page) -> Listing[Meme]:
        cards = _cards(page, ", ".join(_TEXTS))
        memes = {meme["meme_id"]: meme for meme in (_read_card(page, template, card) for card in cards)}
        return Listing(memes, _next_url(page, f"{self.base_url}/{template.name}/images", bool(memes), "memes"))


def _cards(page: Page, content: str) -> list[LexborNode]:
    """Returns the cards with this content, in the markup that has most."""
    return max(([card for card in page.tree.css(f".{name}") if card.css_first(content)] for name in _CARDS), key=len)


def _votes(card: LexborNode) -> int | None:
    score = re.search(r"-?\d[\d,.]*[kKM]?\b", text_of(card.css_first('div[class*="score"]')))
    with suppress(RowError):
        return parse_count(score[0] if score else "", "votes")
    return None


def _read_card(page: Page, template: TemplateLink, card: LexborNode) -> Meme:
    boxes = tidy_boxes(text_of(card.css_first(selector)) for selector in _TEXTS)  # each may stand twice
    instance = re.search(r"/instance/(\d+)", page.link(card.css_first('a[href*="/instance/"]'), "href") or "")
    image = page.link(card.css_first("img"), "data-src", "src")
    return {
        "meme_id": instance[1] if instance else content_id(template.name, boxes, None),
        "template": template.name,
        "template_url": template.image_url,
        "boxes": boxes,
        "rendered_url": image if instance and image and instance[1] in image else None,
        "votes": _votes(card),
    }


def _next_url(page: Page, prefix: str, has_items: bool, expected: str) -> str | None:
    """Pages are numbered, and the list ends at the site's first empty one."""
    match = re.search(r"/page/(\d+)/?$", page.url)
    number = int(match[1]) if match else 1
    if has_items:
        return f"{prefix}/popular/alltime/page/{number + 1}"
    expected += f" in a known markup ({', '.join(_CARDS)})"
    if page.tree.css_first(", ".join([*_TEXTS, 'a[href*="/instance/"] img'])):
        raise UnknownCardsError(expected)
    has_unread_cards = page.tree.css_first(", ".join(f".{name}" for name in _CARDS))
    # An error notice has no cards either. The site's own pages link to its lists.
    is_the_sites_own = page.tree.css_first('h1 a, a[href*="/popular"]')
    if number == 1 or has_unread_cards or not is_the_sites_own:
        raise MarkupError(expected)
    return None
