"""The analyst's way into a workspace."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..analysis.humor.context import unit
from ..corpus.labels import labelled_memes
from ..corpus.memes import Corpus
from ..corpus.sets import select_memes, within
from ..storage.errors import InputError, RowError, naming_extras, suggest
from ..storage.workspace import Workspace
from .cache import Cache, Sample, unknown_ids
from .overview import overview_html, overview_text
from .recipes import Recipe
from .selection import Selection, arrays_of, describe
from .store.layout import ROOT, Vectors

if TYPE_CHECKING:
    from PIL.Image import Image

_SEARCHED_AT_ONCE = 100_000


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
        self._cache = Cache(workspace, cache)

    def ids(self, set: str | None = None) -> list[str]:
        """The ids of a set's memes, or of all memes."""
        return list(select_memes(self._cache.workspace, set, [])["meme_id"].to_pylist())

    def matrix(self, recipe: str, ids: Iterable[str]) -> Vectors:
        """One float32 row per id, in the order asked. Raises `MissingVectorsError` if any id has none."""
        return Recipe.parse(recipe, self._cache.embeddings).matrix(Sample(self._cache, _as_array(ids)))

    def dataset(
        self, recipe: str, labels: str, set: str | None = None, *, drop_missing: bool = False
    ) -> tuple[Vectors, NDArray[np.int64], NDArray[np.str_]]:
        """Features, classes and template groups of the labelled memes, sorted by id."""
        chosen = self.select(set, labels=labels)
        return arrays_of(chosen.drop_missing(recipe) if drop_missing else chosen, recipe)

    def select(
        self,
        set: str | None = None,
        *,
        ids: Iterable[str] | None = None,
        template: str | Iterable[str] | None = None,
        labels: str | None = None,
        label: int | None = None,
        unclassified: bool = False,
    ) -> Selection:
        """The memes that meet every condition given. A template is a name or a hash.

        With `labels`, those are the memes that have a class, and with `unclassified` also those that have only a score.
        """
        if labels is None and (label is not None or unclassified):
            raise InputError("`label` and `unclassified` need the labels' name: select(labels=NAME, ...).")
        workspace = self._cache.workspace
        memes = within(workspace, set, self._cache.memes).sort_by("meme_id")
        if labels is not None:
            labelled = labelled_memes(workspace, labels, set, unclassified=unclassified)
            memes = self._cache.memes_of(labelled["meme_id"])
            for name in labelled.drop_columns(["meme_id", "group", "boxes"]).column_names:
                memes = memes.append_column(name, labelled[name])
        if label is not None:
            if label not in (0, 1):
                raise InputError(f"`label` is 0 or 1, not {label!r}.")
            memes = memes.filter(pc.equal(memes["label"], int(label)))
        if ids is not None:
            memes = memes.filter(pc.is_in(memes["meme_id"], self._cache.memes_of(_as_array(ids))["meme_id"]))
        if template is not None:
            wanted = self._known_templates([template] if isinstance(template, str) else list(template))
            memes = memes.filter(pc.or_(pc.is_in(memes["template"], wanted), pc.is_in(memes["template_id"], wanted)))
        return Selection(self._cache, memes, labels)

    @naming_extras()
    def picture(self, meme: str) -> "Image":
        """The finished image, or else the captions drawn on the template. This needs the `jobs` extra."""
        from ..corpus.drawing import meme_image, memes_by_id

        workspace = self._cache.workspace
        if not (found := memes_by_id(workspace, _as_array([meme]).to_pylist())):
            Corpus(workspace).require_memes()
            raise unknown_ids(workspace, [meme])
        try:
            return meme_image(workspace, found[meme])
        except RowError as error:
            raise InputError(f"The meme {meme!r} cannot be shown: {error}.") from None

    @naming_extras()
    def nearest(
        self, recipe: str, *, meme: str | None = None, text: str | None = None, count: int = 10, set: str | None = None
    ) -> pd.DataFrame:
        """Of the memes that have the recipe's vectors, those most like a meme or a text, with their `cosine`.

        Where the recipe has several parts, that is the mean of their cosines, so each has the same say.
        A text is embedded in this process, which needs the `models` extra.
        """
        if (meme is None) == (text is None):
            raise InputError("Give either meme=ID or text=TEXT.")
        if count < 1:
            raise InputError(f"`count` is 1 or more, not {count}.")
        parsed = Recipe.parse(recipe, self._cache.embeddings)
        if meme is not None:
            query = parsed.parts(Sample(self._cache, _as_array([meme])))
        else:
            from .typed import TypedSample

            query = parsed.parts(TypedSample(self._cache, parsed.embeddings, [str(text)], None))
        ids = within(self._cache.workspace, set, self._cache.memes).sort_by("group")["meme_id"].combine_chunks()
        ids = ids.filter(parsed.covers(self._cache, ids) & np.asarray(pc.not_equal(ids, meme or "")))
        cosines = np.empty(len(ids), np.float32)
        for start in range(0, len(ids), _SEARCHED_AT_ONCE):
            rows = slice(start, start + _SEARCHED_AT_ONCE)
            parts = zip(parsed.parts(Sample(self._cache, ids[rows])), query, strict=True)
            cosines[rows] = np.mean([unit(theirs) @ unit(ours[0]) for theirs, ours in parts], axis=0)
        best = np.argsort(-cosines, kind="stable")[:count]
        found = describe(self._cache.memes_of(ids.take(best)))
        return found[["template", "caption"]].assign(cosine=cosines[best])

    def _known_templates(self, wanted: list[str]) -> pa.Array:
        names, hashes = (
            pc.unique(self._cache.memes[key]).drop_null().to_pylist() for key in ("template", "template_id")
        )
        for name in {*wanted} - {*names, *hashes}:
            raise InputError(f"There is no template {name!r}. {suggest(name, names)}")
        return pa.array(wanted, pa.string())

    def __repr__(self) -> str:
        return overview_text(self._cache)

    def _repr_html_(self) -> str:
        return overview_html(self._cache)


def _as_array(ids: Iterable[str]) -> pa.Array:
    with suppress(pa.ArrowException):
        if not isinstance(ids, str) and not (array := pa.array(list(ids), pa.string())).null_count:
            return array
    raise InputError(
        "Ids are strings, and several come in a list: '007' is not 7. With pandas, read them with dtype=str."
    )
