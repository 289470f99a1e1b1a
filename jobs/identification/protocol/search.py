"""Where look-alikes come from. A search only proposes images; what they share is always judged here."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

from ....analysis.memetics.retrieval import ImageIndex, Signature
from ....features.descriptions.store import Stored, read_signatures
from ....storage.workspace import Workspace, digest, json_bytes

_BUILDING = threading.Lock()


class Search(Protocol):
    """Proposes look-alikes. It is sent to the workers, so it must be small."""

    @property
    def name(self) -> str:
        """A name that changes when the answers might."""

    def shortlist(self, image: str, signature: Signature, length: int) -> list[Stored]:
        """Returns the images most like this one. Asked for more, it gives more if it has them."""


@dataclass(frozen=True)
class LocalSearch:
    """Searches among described images. Each worker indexes them once."""

    workspace: Workspace = field(compare=False)
    name: str

    @classmethod
    def among(cls, workspace: Workspace, images: Iterable[Stored]) -> "LocalSearch":
        listing = [[stored.key, stored.row, stored.image] for stored in sorted(images)]
        name = digest(listing)
        workspace.create(_listing_key(name), json_bytes(listing))
        return cls(workspace, name)

    def shortlist(self, image: str, signature: Signature, length: int) -> list[Stored]:
        with _BUILDING:
            images, index = _indexed(self)
            return [images[place] for place in index.shortlist(signature, length)]


@dataclass(frozen=True)
class ListedSearch:
    """Proposes a given list for each image, such as what the web service named."""

    results: Mapping[str, list[Stored]]

    @property
    def name(self) -> str:
        return digest({image: [[each.key, each.row] for each in found] for image, found in self.results.items()})

    def shortlist(self, image: str, signature: Signature, length: int) -> list[Stored]:
        return self.results[image]


def _listing_key(name: str) -> str:
    return f"comparisons/{name}/images.json"


@lru_cache(maxsize=1)
def _indexed(search: LocalSearch) -> tuple[list[Stored], ImageIndex]:
    listing = search.workspace.read_json(_listing_key(search.name), list[tuple[str, int, str]])
    images = [Stored(*fields) for fields in listing]
    return images, ImageIndex(read_signatures(search.workspace, images))
