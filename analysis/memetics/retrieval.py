"""Shortlists from nearest-neighbour indexes, so that no step compares all pairs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from .mirroring import mirrored_descriptors

_WIDTH = 128
_VECTORS_AT_ONCE = 50_000
_CELLS_PER_HALF = 256
_EXACT_BELOW = 20_000
_CODES_PER_SEARCH = 1000
_NEIGHBOURS = 10
_NEAR = 0.16 * 512**2


@dataclass(frozen=True)
class Signature:
    """What an image is looked up by."""

    crops: NDArray[np.float32]
    """Vectors of the whole picture and of its panels."""
    descriptors: NDArray[np.uint8]


class ImageIndex:
    """Finds like images by their crops, and small superimposed elements, which no crop isolates, by local features."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self._crops: Any = None
        self._features: Any = None
        crop_counts = []
        feature_counts = []
        waiting = []
        for signature in signatures:
            self._crops = self._crops or faiss.IndexHNSWFlat(signature.crops.shape[1], 16)
            self._crops.add(signature.crops)
            crop_counts.append(len(signature.crops))
            feature_counts.append(len(signature.descriptors))
            waiting.append(signature.descriptors)
            if sum(map(len, waiting)) >= _VECTORS_AT_ONCE:
                self._add_features(np.concatenate(waiting))
                waiting = []
        self._add_features(np.concatenate([np.empty((0, _WIDTH), np.uint8), *waiting]))
        self._crop_ends = np.cumsum(crop_counts)
        self._feature_ends = np.cumsum(feature_counts)

    def _add_features(self, descriptors: NDArray[np.uint8]) -> None:
        vectors = descriptors.astype(np.float32)
        if self._features is None and len(vectors) < _EXACT_BELOW:
            self._features = faiss.IndexFlatL2(_WIDTH)
        elif self._features is None:
            # An inverted multi-index: 65,536 cells for the price of 512, and a cap on the work of one search.
            self._features = faiss.index_factory(_WIDTH, f"IMI2x{_CELLS_PER_HALF.bit_length() - 1},SQ4")
            self._features.train(vectors[:: len(vectors) // 12_000])
            self._features.nprobe = 24
            self._features.max_codes = _CODES_PER_SEARCH
        self._features.add(vectors)

    def shortlist(self, signature: Signature, length: int) -> list[int]:
        """Returns the numbers of the likest images by either measure, mirrored or not, the image's own among them."""
        return list(dict.fromkeys([*self._by_crops(signature, length), *self._by_features(signature, length)]))

    def _by_crops(self, signature: Signature, length: int) -> list[int]:
        self._crops.hnsw.efSearch = 4 * length + 32
        distances, rows = self._crops.search(signature.crops, 2 * length)
        nearest_first = rows[rows >= 0][np.argsort(distances[rows >= 0], kind="stable")]
        return list(dict.fromkeys(np.searchsorted(self._crop_ends, nearest_first, "right").tolist()))[:length]

    def _by_features(self, signature: Signature, length: int) -> list[int]:
        """Looks up the features both ways round. The crops need no such help, as DINOv2 hardly tells the two apart."""
        if not len(signature.descriptors):
            return []
        straight = self._votes(signature.descriptors, length)
        either = straight | self._votes(mirrored_descriptors(signature.descriptors), length)
        # Mirrored images are rare, so they must outvote a straight one to be listed, and they push none off the list.
        return [image for votes in (straight, either) for image, _ in votes.most_common(length)]

    def _votes(self, descriptors: NDArray[np.uint8], length: int) -> Counter[int]:
        distances, rows = self._features.search(descriptors.astype(np.float32), max(_NEIGHBOURS, length))
        # A neighbour counts by how much nearer it is than the last, so a feature that everything has counts little.
        weights = np.minimum(distances[:, -1:], _NEAR) - distances + 0.05 * np.maximum(_NEAR - distances, 0)
        counted = (rows >= 0) & (weights > 0)
        images = np.searchsorted(self._feature_ends, rows[counted], "right")
        _, first = np.unique(np.nonzero(counted)[0] * len(self._feature_ends) + images, return_index=True)
        votes: Counter[int] = Counter()
        for image, weight in zip(images[first].tolist(), weights[counted][first].tolist(), strict=True):
            votes[image] += weight
        return votes
