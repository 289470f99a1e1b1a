"""What the storage layer and `compact` keep for themselves."""

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.workspace import MARKER

UNFINISHED_ERASURE = "removed/erasure-unfinished.json"


class Bookkeeping(Kind):
    name = "bookkeeping"
    patterns = (MARKER, UNFINISHED_ERASURE, "leases/{word}/{word}.json")
    remedy = None  # the marker is checked before all else, and a damaged lease counts as free

    def erase(self, eraser: Eraser) -> None:
        """It holds nothing of any meme."""


BOOKKEEPING = Bookkeeping()
