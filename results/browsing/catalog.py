"""Every meme as a row, with all that the workspace knows of it. What is worked out once is kept."""

from bisect import bisect_left
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.labels import are_simulated
from ...corpus.positions import positions_for, read_positions
from ...features.predictions import doubts_about
from ...storage.errors import InputError, quoted, suggest
from ...storage.workspace import Workspace
from ..expressions.evaluation import as_numbers
from ..expressions.names import Column, Names
from .answers import find_answers

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

SHUFFLED = "shuffled"
_CATEGORIES = ("label", "split", "verdict", "class")
_TEMPLATES_LISTED = 300
_SAMPLED = 1000


class Catalog:
    """The workspace as it stood when this object was made. A field is a name that `set --where` knows, or an answer."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.names = Names(workspace)
        self.positions = read_positions(workspace)
        self.memes = self.names.memes
        self.ids = self.names.ids
        self.owned = [name for kind in ("labels", "verdicts", "predictions") for name in self.names.fields(kind)]
        """The fields of all labels, verdicts and models."""
        self.simulated = [name for name in self.names.owners["labels"] if are_simulated(workspace, name)]
        self.doubts = {model: self._doubts(model) for model in self.names.owners["predictions"]}
        """By model: what to say wherever its predictions show, or would."""
        self.answers = {each.name: each for each in find_answers(workspace, self.names)}
        self._by_id = np.asarray(pc.sort_indices(self.ids))
        self.field = cache(self._field)
        self._coded = cache(self._code)
        self.order = lru_cache(16)(self._order)
        for name in (*self.owned, *self.sets.values()):  # now, so that all are of one moment
            self.field(name)

    def _doubts(self, model: str) -> list[str]:
        refusal = self.names.refusals.get(model)
        return [refusal] if refusal else doubts_about(self.names.present, model)

    def __len__(self) -> int:
        return len(self.ids)

    def row_of(self, meme_id: str) -> int:
        place = bisect_left(self._by_id, meme_id, key=lambda row: self.ids[row].as_py())
        if place == len(self) or self.ids[self._by_id[place]].as_py() != meme_id:
            raise InputError(f"There is no meme {quoted(meme_id)}. It may have been removed.")
        return int(self._by_id[place])

    def memes_at(self, rows: Rows | list[int]) -> list[dict[str, Any]]:
        """Returns these memes with every stored column, ready to be drawn."""
        memes = self.memes.take(pa.array(rows, pa.int64())).to_pylist()
        return [meme | {"positions": positions_for(self.positions, meme)} for meme in memes]

    def _field(self, name: str) -> Column:
        owner, _, part = name.partition(":")
        column = self.answers[owner].column(part) if owner in self.answers else self.names.column(name)
        if column is None:
            raise InputError(f"There is no name {quoted(name)}. {self.names.suggestion(name)}")
        if pa.types.is_nested(column.values.type):
            raise InputError(f"{name} has several values for a meme. Use caption, upper or lower.")
        return Column(pa.chunked_array([column.values.combine_chunks()]), column.choices)

    def _code(self, name: str) -> tuple[NDArray[np.int32], pa.Array]:
        coded = self.field(name).values.cast(pa.string()).combine_chunks().dictionary_encode()
        return np.asarray(coded.indices.fill_null(-1)), coded.dictionary

    def having(self, name: str, value: str) -> Mask:
        """Flags the memes whose field has this value. A value that it cannot have raises."""
        codes, values = self._coded(name)
        value = value.lower() if pa.types.is_boolean(self.field(name).values.type) else value
        code = values.index(value).as_py()
        if code >= 0:
            return np.asarray(codes == code)
        choices = self.field(name).choices
        if value not in choices:
            raise InputError(f"{name} is never {quoted(value)}. {suggest(value, choices or values[:5000].to_pylist())}")
        return np.zeros(len(self), bool)

    def _order(self, name: str, is_ascending: bool) -> Rows:
        """Returns all rows in the order of a field. Those without a value come last."""
        if name == SHUFFLED:
            return np.random.default_rng(0).permutation(len(self))
        values = self.field(name).values
        numbers = as_numbers(values) if pa.types.is_string(values.type) else None
        order = "ascending" if is_ascending else "descending"
        return np.asarray(pc.array_sort_indices(values if numbers is None else numbers, order), np.intp)

    @cached_property
    def sets(self) -> dict[str, str]:
        """By name, the field that tells whether a meme is in each set."""
        return {name: f"sets.{name}" for name in self.names.owners["sets"]}

    @cached_property
    def categories(self) -> list[str]:
        """The fields to offer as filters."""
        return [name for name in self.owned if name.rpartition(".")[2] in _CATEGORIES and self.field(name).choices]

    @cached_property
    def scores(self) -> list[str]:
        """The fields to offer as orders."""

        def is_score(values: pa.ChunkedArray) -> bool:
            some = values.drop_null()[:_SAMPLED]
            if not len(some):
                return False
            is_text = pa.types.is_string(values.type)
            return as_numbers(some) is not None if is_text else not pa.types.is_boolean(values.type)

        own = [name for name in ("votes", "views", *self.names.further) if is_score(self.field(name).values)]
        owned = [name for name in self.owned if pa.types.is_floating(self.field(name).values.type)]
        return own + owned + [name for each in self.answers.values() for name in each.scores]

    @cached_property
    def templates(self) -> list[str]:
        """The names of the commonest templates."""
        codes, names = self._coded("template")
        commonest = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:_TEMPLATES_LISTED]
        return sorted(names.take(commonest).to_pylist())
