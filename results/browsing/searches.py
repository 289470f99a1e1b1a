"""A search: which memes are shown, and in what order. It is the query of a page's address, and nothing more."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from urllib.parse import urlencode

WORDS = "words"


@dataclass(frozen=True)
class Search:
    set: str = ""
    filters: tuple[tuple[str, str], ...] = ()
    """Fields, each with the value that it must have."""
    where: str = ""
    q: str = ""
    """What was typed into the search."""
    like: str = ""
    """The id of a meme to compare with."""
    picture: str = ""
    """The hash of an image to compare with."""
    by: str = ""
    """`WORDS`, or the name of the space to compare in."""
    sort: str = ""
    order: str = ""
    """`ascending`, or else the highest come first."""

    @classmethod
    def parse(cls, query: Iterable[tuple[str, str]]) -> "Search":
        """Reads an address's parameters. One that is not a setting of a search is a filter."""
        given = {name: value for name, value in query if value.strip() and name != "page"}
        own = {each.name: given.pop(each.name) for each in fields(cls) if each.name in given.keys() - {"filters"}}
        search = cls(filters=tuple(given.items()), **own)
        # A search by likeness has an order of its own: the nearest come first.
        return replace(search, sort="", order="") if search.is_by_likeness else search

    @property
    def query(self) -> str:
        own = [(each.name, getattr(self, each.name)) for each in fields(self) if each.name != "filters"]
        return urlencode([*self.filters, *((name, value) for name, value in own if value)], safe="/:")

    @property
    def words(self) -> str:
        """What was typed, if captions must have those words. It is empty in a search by meaning."""
        return self.q if self.by in ("", WORDS) or self.like or self.picture else ""

    @property
    def is_by_likeness(self) -> bool:
        return bool(self.like or self.picture or (self.q and self.by not in ("", WORDS)))
