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

from ..corpus.labels import class_names, read_labels
from ..corpus.memes import Corpus
from ..corpus.sets import select_memes, within
from ..corpus.splits import in_splits, split_names, splits_meant
from ..storage.errors import InputError, RowError, naming_extras, suggest
from ..storage.workspace import Workspace
from .cache import Cache, Sample, unknown_ids
from .held_back import ids_copied_from_training, ids_of_test_split
from .likeness import as_directions, nearest_memes, with_distances
from .overview import overview_html, overview_text
from .recipes import Recipe
from .selection import Selection, arrays_of, describe
from .store.layout import ROOT, Vectors

if TYPE_CHECKING:
    from PIL.Image import Image


def open_features(
    url: str | Path, storage_options: Mapping[str, Any] | None = None, cache: str | Path | None = None
) -> "Features":
    """Opens a workspace's features, read-only. Vectors are read when they are asked for.

    The result is a snapshot: open it again to see memes that were embedded since.

    Args:
        url: The workspace's folder or fsspec URL.
        storage_options: Options for its file system, such as S3's `endpoint_url`.
        cache: A folder on this machine that keeps a copy of each shard that is read.

    >>> open_features("my-memes")
    Features of 24 memes at ...
    """
    return Features(
        Workspace(str(url).rstrip("/").removesuffix(f"/{ROOT}"), storage_options), Workspace(cache) if cache else None
    )


class Features:
    """The vectors, sets and labels of one workspace. Get one from `open_features`."""

    def __init__(self, workspace: Workspace, cache: Workspace | None = None) -> None:
        self._cache = Cache(workspace, cache)

    def ids(self, set: str | None = None) -> list[str]:
        """Returns the memes' ids.

        Args:
            set: The name of a set. Without one, all memes count.

        >>> len(features.ids())
        24
        """
        return list(select_memes(self._cache.workspace, set, [])["meme_id"].to_pylist())

    def matrix(self, recipe: str, ids: Iterable[str]) -> Vectors:
        """Returns one float32 row per id, in the order asked. Raises `MissingVectorsError` if any id has none.

        Args:
            recipe: Blocks joined by `+`, such as `minilm+plain`. `print(features)` lists the blocks.
            ids: The memes' ids, as strings.

        >>> features.matrix("minilm", ["m0-0", "m5-3"]).shape
        (2, ...)
        """
        return Recipe.parse(recipe, self._cache.embeddings).matrix(Sample(self._cache, _as_array(ids)))

    def dataset(
        self,
        recipe: str,
        labels: str,
        set: str | None = None,
        *,
        split: str | Iterable[str] | None = None,
        with_copies: bool = False,
        drop_missing: bool = False,
        with_generated: bool = False,
    ) -> tuple[Vectors, NDArray[np.int64], NDArray[np.str_]]:
        """Returns the features, classes and groups of the labelled memes, sorted by id.

        A group is a template with its twins, or a meme that has none. Copies are always in one group.

        Args:
            recipe: Blocks joined by `+`.
            labels: The name of the labels.
            set: The name of a set to keep to.
            split: One or more of the labels' splits, by name or by role. The default is all but a test split.
            with_copies: Keep the held-out memes that have a copy in training, as an official figure does.
            drop_missing: Leave out memes that lack a vector, with a warning, instead of raising.
            with_generated: Also take the memes that a language model wrote.

        >>> x, y, groups = features.dataset("minilm", "humor")
        >>> x.ndim, y.ndim, groups.ndim
        (2, 1, 1)
        """
        chosen = self.select(set, labels=labels, split=split)
        held_back = [] if with_generated else list(self._cache.authors.index)
        if split is None:
            held_back += ids_of_test_split(self._cache.workspace, labels)
        elif not with_copies:
            held_back += ids_copied_from_training(self._cache.workspace, labels, chosen.ids)
        if held_back:
            chosen = self.select(ids=pd.Index(chosen.ids).difference(held_back), labels=labels)
        return arrays_of(chosen.drop_missing(recipe) if drop_missing else chosen, recipe)

    def select(
        self,
        set: str | None = None,
        *,
        where: str | None = None,
        ids: Iterable[str] | None = None,
        template: str | Iterable[str] | None = None,
        labels: str | None = None,
        label: int | str | None = None,
        split: str | Iterable[str] | None = None,
        unclassified: bool = False,
    ) -> Selection:
        """Returns the memes that meet every condition given.

        Args:
            set: The name of a set.
            where: An SQL condition, as `memetrics set --where` takes.
            ids: The memes' ids. An unknown one raises.
            template: One or more templates, by name or hash.
            labels: The name of labels in which a meme must have a class.
            label: The class that it must have there, by name or by number.
            split: One or more of their splits, by name or by role: `train`, `validation` or `test`.
            unclassified: Also take the memes that have only a score in `labels`, or only a place in `split`.

        >>> features.select(template=["t0", "t1"])
        Selection of 8 memes on 2 templates
        >>> features.select(where="template = 't0' AND labels.humor.label = '1'")
        Selection of 2 memes on 1 templates
        """
        if labels is None and (label is not None or split is not None or unclassified):
            raise InputError("`label`, `split` and `unclassified` need the labels' name: select(labels=NAME, ...).")
        workspace = self._cache.workspace
        memes = self._cache.memes if labels is None else self._labelled(labels, label, split, unclassified)
        memes = within(workspace, set, memes).sort_by("meme_id")
        if where is not None:
            from ..results.expressions.evaluation import matching_memes

            memes = memes.filter(pc.is_in(memes["meme_id"], matching_memes(workspace, where, set).ids))
        if ids is not None:
            memes = memes.filter(pc.is_in(memes["meme_id"], self._cache.memes_of(_as_array(ids))["meme_id"]))
        if template is not None:
            wanted = self._known_templates([template] if isinstance(template, str) else list(template))
            memes = memes.filter(pc.or_(pc.is_in(memes["template"], wanted), pc.is_in(memes["template_id"], wanted)))
        return Selection(self._cache, memes, labels)

    @naming_extras()
    def picture(self, meme: str) -> "Image":
        """Returns the finished image, or else the template drawn with its caption. This needs the `jobs` extra.

        Args:
            meme: The meme's id.

        >>> features.picture("m0-0").mode
        'RGB'
        """
        from ..corpus.drawing import meme_drawing
        from ..corpus.shown import memes_by_id

        workspace = self._cache.workspace
        found = memes_by_id(workspace, _as_array([meme]).to_pylist())
        if not found:
            Corpus(workspace).require_memes()
            raise unknown_ids(workspace, [meme])
        try:
            return meme_drawing(workspace, found[meme], None).image
        except RowError as error:
            raise InputError(f"The meme {meme!r} cannot be shown: {error}.") from None

    @naming_extras()
    def nearest(
        self, recipe: str, *, meme: str | None = None, text: str | None = None, count: int = 10, set: str | None = None
    ) -> pd.DataFrame:
        """Returns the memes most like a meme or a text, of those that have the recipe's vectors.

        Args:
            recipe: Blocks joined by `+`. Over several parts, `cosine` is the mean, so each has the same say.
            meme: The id of the meme to compare with.
            text: A caption to compare with instead. It is embedded in this process, which needs the `models` extra.
            count: How many memes to return.
            set: The name of a set to search.

        >>> list(features.nearest("minilm", meme="m0-0", count=3).columns)
        ['template', 'caption', 'cosine']
        """
        if (meme is None) == (text is None):
            raise InputError("Give either meme=ID or text=TEXT.")
        parsed = with_distances(recipe, self._cache)
        if meme is not None:
            query = parsed.parts(Sample(self._cache, _as_array([meme])))
        else:
            from .typed import TypedSample

            query = parsed.parts(TypedSample(self._cache, parsed.embeddings, [str(text)], None))
        nearest = nearest_memes(self._cache, parsed, as_directions(query), [meme or ""], count, set)
        found = describe(self._cache.memes_of(_as_array(nearest["neighbour"])))
        found = found[["template", "caption"]].assign(cosine=nearest["cosine"].to_numpy())
        authors = self._cache.authors
        return found.join(authors) if len(authors) else found

    def _labelled(
        self, name: str, label: int | str | None, split: str | Iterable[str] | None, unclassified: bool
    ) -> pa.Table:
        """Returns the memes that `select` takes from these labels, with the labels' columns and `class_name`."""
        rows = read_labels(self._cache.workspace, name)
        classes = class_names(self._cache.workspace, name)
        if split is not None:
            if not split_names(rows):
                raise InputError(f"The labels {name!r} have no splits, so leave `split` out.")
            typed = [split] if isinstance(split, str) else split
            rows = rows.filter(in_splits(rows, [meant for each in typed for meant in splits_meant(rows, each)]))
        if label is not None:
            rows = rows.filter(pc.field("label") == _class_number(label, classes))
        if not unclassified:
            rows = rows.filter(pc.field("label").is_valid())
        elif split is None:
            rows = rows.filter(pc.field("label").is_valid() | pc.field("score").is_valid())
        memes = self._cache.memes_of(rows["meme_id"])
        for column in rows.drop_columns("meme_id").column_names:
            memes = memes.append_column(column, rows[column])
        return memes.append_column("class_name", pc.take(pa.array(classes, pa.string()), rows["label"]))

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


def _class_number(label: int | str, classes: list[str]) -> int:
    if isinstance(label, str) and label in classes:
        return classes.index(label)
    if label not in range(len(classes)):
        raise InputError(f"There is no class {label!r}. {suggest(str(label), classes)}")
    if str(label) in classes and classes[int(label)] != str(label):
        raise InputError(f"Class number {label} is {classes[int(label)]!r}, not '{label}'. Give the name, as a string.")
    return int(label)


def _as_array(ids: Iterable[str]) -> pa.Array:
    with suppress(pa.ArrowException):
        if not isinstance(ids, str):
            array = pa.array(list(ids), pa.string())
            if not array.null_count:
                return array
    raise InputError(
        "Ids are strings, and several come in a list: '007' is not 7. With pandas, read them with dtype=str."
    )
