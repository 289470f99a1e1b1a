"""imgflip.com."""

import re

from selectolax.lexbor import LexborNode
from yarl import URL

from ..schema import tidy_boxes
from .failures import MarkupError
from .site import Listing, Meme, Page, Site, TemplateLink, text_of

_BY_POPULARITY = {"sort": "top-all-time"}
_ALT_TAIL = re.compile(r"(?:(?:^| \| )image tagged in [^|]*)?(?:(?:^| ?\| )made w/ [^|]*)?$")


class Imgflip(Site):
    home = "https://imgflip.com"
    templates_per_page = 40
    memes_per_page = 14

    def templates_url(self) -> str:
        return str(URL(f"{self.base_url}/memetemplates").with_query(_BY_POPULARITY | {"page": "1"}))

    def templates(self, page: Page) -> Listing[TemplateLink]:
        templates = {}
        for box in page.tree.css(".mt-box"):
            title = box.css_first('.mt-title a[href*="/meme/"]')
            url = page.link(title, "href")
            if url:
                thumbnail = page.link(box.css_first("img"), "data-src", "src")
                templates[url] = TemplateLink(text_of(title), url, thumbnail and thumbnail.replace("/4/", "/"))
        next_url = page.link(page.tree.css_first("a.pager-next"), "href")
        if not page.tree.css_first(".mt-box") or not (templates or page.tree.css_first(".mt-box video")):
            raise MarkupError("templates")
        return Listing(templates, next_url and str(URL(next_url).update_query(_BY_POPULARITY)))

    def memes(self, template: TemplateLink, page: Page) -> Listing[Meme]:
        blank = page.link(page.tree.css_first('a.meme-link[href*="/memetemplate/"] img'), "src")
        cards = page.tree.css(".base-unit")
        memes = {
            meme["meme_id"]: meme | {"template": template.name, "template_url": blank or template.image_url}
            for meme in filter(None, (_read_card(page, card) for card in cards))
        }
        if not memes and not (any(map(_is_video_or_hidden, cards)) or _says_it_is_empty(page)):
            raise MarkupError("memes")
        return Listing(memes, page.link(page.tree.css_first("a.pager-next"), "href"))


def _read_card(page: Page, card: LexborNode) -> Meme | None:
    image = card.css_first("div.base-img[data-src]") or card.css_first("img.base-img")
    post = page.link(card.css_first('a[href*="/i/"]'), "href")
    if image is None or post is None:
        return None
    alt = image.attributes.get("data-alt") or image.attributes.get("alt")
    copy = card.css_first("noscript img") if alt is None else None
    if copy:
        alt = copy.attributes.get("alt")
    if alt is None:
        return None
    title = text_of(card.css_first(".base-unit-title"))
    counts = text_of(card.css_first(".base-view-count"))
    views = _count(counts, "view")
    return {
        "meme_id": post.partition("?")[0].rstrip("/").rpartition("/")[2],
        "boxes": boxes_in_alt(alt, title),
        "rendered_url": page.link(image, "data-src", "src"),
        "views": views,
        "votes": _count(counts, "upvote") or (None if views is None else 0),  # the site leaves "0 upvotes" out
        "title": title or None,
    }


def boxes_in_alt(alt: str, title: str) -> list[str] | None:
    """Reads `title | box; box | image tagged in … | made w/ …`, where any part can be missing."""
    text = _ALT_TAIL.sub("", " ".join(alt.split()))
    if title and f"{text} | ".startswith(f"{title} | "):  # known from the heading, as it may hold a pipe
        text = text[len(title) + 3 :]
    elif " | " in text:
        text = text.partition(" | ")[2]
    return tidy_boxes(box.strip() for box in text.removeprefix("| ").split("; "))


def _count(text: str, noun: str) -> int | None:
    match = re.search(rf"(\d[\d,]{{0,20}}) {noun}s?\b", text)
    return int(match[1].replace(",", "")) if match else None


def _is_video_or_hidden(card: LexborNode) -> bool:
    return bool(card.css_first("video") or re.search("nsfw|hidden", card.html or "", re.IGNORECASE))


def _says_it_is_empty(page: Page) -> bool:
    column = page.tree.css_first("#base-left")
    return column is not None and column.css_first("img, [data-src], a.pager-next, .base-unit") is None
