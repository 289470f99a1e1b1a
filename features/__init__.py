"""Cached embeddings. `open_features` reads them without torch and without a cluster."""

from ..storage.errors import MemetricsError, MissingVectorsError
from .reader import Features, open_features

__all__ = ["Features", "MemetricsError", "MissingVectorsError", "open_features"]
