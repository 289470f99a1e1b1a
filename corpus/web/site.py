"""What a site is: where its lists start, and how to read their pages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from selectolax.lexbor import LexborHTMLParser, LexborNode

from .client import join

Item = TypeVar("Item")
Meme = dict[str, Any]


class Page:
    def __init__(self, url: str, html: str) -> None:
        self.url = url
        self.tree = LexborHTMLParser(html)

    def link(self, node: LexborNode | None, *attributes: str) -> str | None:
        """Returns the absolute URL in the first of these attributes that the node has."""
        value = next(filter(None, map(node.attributes.get, attributes)), None) if node else None
        return value and join(self.url, value)


def text_of(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""


@dataclass(frozen=True)
class TemplateLink:
    name: str
    url: str
    """The first page of its memes."""
    image_url: str | None


@dataclass(frozen=True)
class Listing(Generic[Item]):
    """What one page lists, by a key that is the same if an item comes up again."""

    items: dict[str, Item]
    next_url: str | None


class Site(ABC):
    """A site to scrape. Its parsers raise `MarkupError` for a page that has nothing on it and should have."""

    home: ClassVar[str]
    templates_per_page: ClassVar[int]
    memes_per_page: ClassVar[int]
    guesses_next_page: ClassVar[bool] = False
    """If so, the list ends at a page that is not there, or at any page without cards after a short one."""

    def __init__(self, base_url: str | None = None) -> None:
        self.base_url = (base_url or self.home).rstrip("/")

    @abstractmethod
    def templates_url(self) -> str: ...

    @abstractmethod
    def templates(self, page: Page) -> Listing[TemplateLink]: ...

    @abstractmethod
    def memes(self, template: TemplateLink, page: Page) -> Listing[Meme]: ...
