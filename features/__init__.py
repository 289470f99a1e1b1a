"""Cached embeddings. `open_features` reads them without torch and without a cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..storage.errors import MemetricsError, MissingVectorsError

if TYPE_CHECKING:
    from ..analysis.learning.folds import TemplateFolds
    from ..analysis.learning.heads.classifier import HeadClassifier
    from .encoders.custom import CustomEncoder
    from .reader import Features, open_features
    from .selection import Selection

__all__ = [
    "CustomEncoder",
    "Features",
    "HeadClassifier",
    "MemetricsError",
    "MissingVectorsError",
    "Selection",
    "TemplateFolds",
    "open_features",
]
_MODULES = {
    "CustomEncoder": ".encoders.custom",
    "HeadClassifier": "..analysis.learning.heads.classifier",
    "TemplateFolds": "..analysis.learning.folds",
}


def __getattr__(name: str) -> Any:
    """Imports a name on first use: the reader's libraries take a second, and `memetrics --help` needs none."""
    if name in __all__:
        return getattr(import_module(_MODULES.get(name, ".reader"), __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
