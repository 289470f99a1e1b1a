"""Shortlists from nearest-neighbour indexes, so that no step compares all pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from .mirroring import mirrored_descriptors

_WIDTH = 128
_FEATURES_INDEXED = 400
_FEATURES_ASKED = 200
_VECTORS_AT_ONCE = 50_000
_CELLS_PER_HALF = 128
_EXACT_BELOW = 20_000
_CODES_PER_SEARCH = 300
_NEIGHBOURS = 10
_NEAR = 0.16 * 512**2
# Below both of these, comparing two images has next to no chance of finding anything.
_LEAST_COSINE = 0.7
_LEAST_VOTES = 0.25 * 512**2

Ranking = NDArray[np.void]
"""An index's likest images by each measure. Rankings of several indexes can be joined."""
_RANKED = np.dtype([("measure", np.int8), ("image", np.int32), ("score", np.float32)])
_BY_VECTOR, _BY_FEATURES, _BY_MIRRORED_FEATURES = range(3)


@dataclass(frozen=True)
class Signature:
    """What an image is looked up by."""

    vector: NDArray[np.float32]
    descriptors: NDArray[np.uint8]


class ImageIndex:
    """Finds like images by their vectors, and those that share a panel or a small element by local features."""

    def __init__(self, numbers: Sequence[int], signatures: Iterable[Signature]) -> None:
        """Indexes the images that go by these numbers."""
        self._numbers = np.array(numbers, np.int32)
        self._features: Any = None
        vectors = []
        feature_counts = []
        waiting = []
        for signature in signatures:
            vectors.append(signature.vector)
            waiting.append(signature.descriptors[:_FEATURES_INDEXED])
            feature_counts.append(len(waiting[-1]))
            if sum(map(len, waiting)) >= _VECTORS_AT_ONCE:
                self._add_features(np.concatenate(waiting))
                waiting = []
        self._add_features(np.concatenate([np.empty((0, _WIDTH), np.uint8), *waiting]))
        self._vectors = np.stack(vectors)
        self._feature_owners = np.repeat(self._numbers, feature_counts)

    def _add_features(self, descriptors: NDArray[np.uint8]) -> None:
        vectors = descriptors.astype(np.float32)
        if self._features is None and len(vectors) < _EXACT_BELOW:
            self._features = faiss.IndexFlatL2(_WIDTH)
        elif self._features is None:
            # An inverted multi-index: 16,384 cells for the price of 256, and a cap on the work of one search.
            self._features = faiss.index_factory(_WIDTH, f"IMI2x{_CELLS_PER_HALF.bit_length() - 1},SQ4")
            self._features.train(vectors[:: len(vectors) // 6000])
            self._features.nprobe = 8
            self._features.max_codes = _CODES_PER_SEARCH
        self._features.add(vectors)

    def rank(self, signature: Signature, length: int) -> Ranking:
        """Ranks the likest images by each measure, the image's own among them."""
        descriptors = signature.descriptors[:_FEATURES_ASKED]
        scores = {
            _BY_VECTOR: self._by_vector(signature.vector, length),  # DINOv2 hardly tells mirror images apart
            _BY_FEATURES: self._by_features(descriptors, length),
            _BY_MIRRORED_FEATURES: self._by_features(mirrored_descriptors(descriptors), length),
        }
        return np.array([(measure, *pair) for measure, pairs in scores.items() for pair in pairs], _RANKED)

    def _by_vector(self, vector: NDArray[np.float32], length: int) -> Iterable[tuple[int, float]]:
        return _best(self._numbers, self._vectors @ vector, length, _LEAST_COSINE)

    def _by_features(self, descriptors: NDArray[np.uint8], length: int) -> Iterable[tuple[int, float]]:
        """Lets each feature vote for the images that have a like one."""
        distances, rows = self._features.search(descriptors.astype(np.float32), max(_NEIGHBOURS, length))
        # A neighbour counts by how much nearer it is than the last, so a feature that everything has counts little.
        weights = np.minimum(distances[:, -1:], _NEAR) - distances + 0.05 * np.maximum(_NEAR - distances, 0)
        counted = (rows >= 0) & (weights > 0)
        images, chosen = np.unique(self._feature_owners[rows[counted]], return_inverse=True)
        _, once_a_feature = np.unique(np.nonzero(counted)[0] * len(images) + chosen, return_index=True)
        votes = np.bincount(chosen[once_a_feature], weights[counted][once_a_feature], len(images))
        return _best(images, votes, length, _LEAST_VOTES)


def _best(images: NDArray[np.int32], scores: NDArray[Any], count: int, least: float) -> Iterable[tuple[int, float]]:
    [enough] = np.nonzero(scores >= least)
    best = enough[np.argsort(-scores[enough], kind="stable")[:count]]
    return zip(images[best], scores[best], strict=True)


def shortlist_of(rankings: Sequence[Ranking], length: int) -> list[int]:
    """Returns the likest images by either measure, from what one or more indexes said."""
    ranked = np.concatenate(rankings)
    ranked = ranked[np.argsort(-ranked["score"], kind="stable")]

    def best(*measures: int) -> list[int]:
        return list(dict.fromkeys(ranked["image"][np.isin(ranked["measure"], measures)].tolist()))[:length]

    # Mirrored images are rare, so they must outvote a straight one to be listed, and they push none off the list.
    return list(dict.fromkeys([*best(_BY_VECTOR), *best(_BY_FEATURES), *best(_BY_FEATURES, _BY_MIRRORED_FEATURES)]))
