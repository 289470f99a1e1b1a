"""Cached embeddings. `open_features` reads them without torch and without a cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..storage.errors import MemetricsError, MissingVectorsError

if TYPE_CHECKING:
    from .reader import Features, open_features

__all__ = ["Features", "MemetricsError", "MissingVectorsError", "open_features"]


def __getattr__(name: str) -> Any:
    """The reader's libraries take a second to import, and `memetrics --help` needs none of them."""
    if name in __all__:
        return getattr(import_module(".reader", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
