"""The analyst's way into a workspace."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..corpus.labels import labelled_memes
from ..corpus.memes import Corpus
from ..corpus.sets import names_in, read_set, select_memes
from ..storage.errors import InputError, MissingVectorsError, some_of
from ..storage.workspace import Workspace
from .recipes import FeatureBlock, parse_recipe
from .store.layout import ROOT, Vectors
from .store.published import open_published


def open_features(
    url: str | Path, storage_options: Mapping[str, Any] | None = None, cache: str | Path | None = None
) -> "Features":
    """Opens a workspace's features, read-only. Vectors are read when they are asked for.

    The result is a snapshot: open it again to see memes that were embedded since. With `cache`, a folder
    on this machine keeps a copy of each shard that is read.
    """
    return Features(
        Workspace(str(url).rstrip("/").removesuffix(f"/{ROOT}"), storage_options), Workspace(cache) if cache else None
    )


class Features:
    """The vectors, sets and labels of one workspace. Get one from `open_features`."""

    def __init__(self, workspace: Workspace, cache: Workspace | None = None) -> None:
        workspace.check()
        self._workspace = workspace
        self._published = open_published(workspace, cache)
        self._groups = {name: published.group for name, published in self._published.items()}

    def ids(self, set: str | None = None) -> list[str]:
        """The ids of a set's memes, or of all memes."""
        return list(select_memes(self._workspace, set, [])["meme_id"].to_pylist())

    def matrix(self, recipe: str, ids: Iterable[str]) -> Vectors:
        """One float32 row per id, in the order asked. Raises `MissingVectorsError` if any id has none."""
        wanted = _as_array(ids)
        parts = [part for block in parse_recipe(recipe, self._groups) for part in self._read(block, wanted)]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def dataset(
        self, recipe: str, labels: str, set: str | None = None
    ) -> tuple[Vectors, NDArray[np.int64], NDArray[np.str_]]:
        """Features, classes and template groups of the labelled memes, sorted by id."""
        memes = labelled_memes(self._workspace, labels, set)
        x = self.matrix(recipe, memes["meme_id"].to_pylist())
        return x, np.array(memes["label"], dtype=np.int64), np.array(memes["group"].to_pylist(), dtype=str)

    def _read(self, block: FeatureBlock, ids: pa.Array) -> list[Vectors]:
        published = self._published[block.group]
        command = f"{published.group.command} -w {self._workspace.url}"
        rows = published.rows_of(ids)
        _require(ids, rows < 0, block.group, f"If they are in this workspace, `{command}` fills them or says why not.")
        parts = [published.vectors(view, rows) for view in block.views]
        for part in parts:
            advice = f"A shard is lost or damaged: run `memetrics verify --repair`, then `{command}`."
            _require(ids, np.isnan(part[:, 0]), block.group, advice)
        return [parts[0] - parts[1]] if block.subtract else parts

    def __repr__(self) -> str:
        workspace = self._workspace
        memes = len(Corpus(workspace).read([]))
        lines = [f"Features of {memes:,} memes at {workspace.url}", "Encoders:"]
        for name, published in self._published.items():
            group = published.group
            lines.append(
                f"  {name}: {len(published):,} memes ({len(published) / max(memes, 1):.0%}), "
                f"{group.width} per {' and '.join(group.views)}, from {group.source}"
                + (" (UNTRAINED weights)" if group.untrained else "")
            )
        sets = [f"{name} ({len(read_set(workspace, name)):,})" for name in names_in(workspace, "sets")]
        lines.append(f"Sets: {', '.join(sets) or 'none'}")
        lines.append(f"Labels: {', '.join(names_in(workspace, 'labels')) or 'none'}")
        return "\n".join(lines)


def _as_array(ids: Iterable[str]) -> pa.Array:
    with suppress(pa.ArrowException):
        if not isinstance(ids, str) and not (array := pa.array(list(ids), pa.string())).null_count:
            return array
    raise InputError("Give the ids as a list of strings: '007' is not 7. With pandas, read them with dtype=str.")


def _require(ids: pa.Array, missing: NDArray[np.bool_], group: str, advice: str) -> None:
    if missing.any():
        named = some_of(ids.filter(missing).to_pylist())
        raise MissingVectorsError(f"{missing.sum():,} of {len(ids):,} memes have no {group} vector: {named}. {advice}")
