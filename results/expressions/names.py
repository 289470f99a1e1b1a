"""What each name in an expression stands for. Only what is named is read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.memetics.verdicts import VERDICTS
from ...corpus.labels import ANSWERS, LABEL_TABLES, SHARE, class_names, read_labels, share_columns
from ...corpus.schema import FINISHED, GENERATED, MEME, captions, lowers, making_way, uppers
from ...corpus.sets import SETS, read_set, within
from ...corpus.splits import split_names
from ...features.cache import Cache
from ...features.inputs import CONTENT, Present
from ...features.predictions import PREDICTIONS, read_model_predictions, why_refused
from ...storage.errors import InputError, quoted, some_of, suggest
from ...storage.parquet import column_names, read_parquet
from ...storage.workspace import Workspace
from ..leakage import have_leaked, read_leaks
from ..verdict_tables import VERDICT_TABLES
from .parsing import owner_and_field

_OF_BOXES = {"caption": captions, "upper": uppers, "lower": lowers}
_KINDS = {"labels": LABEL_TABLES, "verdicts": VERDICT_TABLES, "predictions": PREDICTIONS, "sets": SETS}
_FIELDS = {
    "labels": ["label", "score", "weight", "split", "leaked", ANSWERS, "share"],
    "verdicts": ["verdict", "family", "confidence"],
    "predictions": ["class", "probability"],
}
_OF_VERDICTS = ("meme_id", *_FIELDS["verdicts"], "corrected_from")
_SOURCES = {
    "labels": "Labels come from `memetrics labels FILE --name NAME`.",
    "verdicts": "Verdicts come from `memetrics identify`.",
    "predictions": "Predictions come from the commands predict, evaluate and ask.",
    "sets": "`memetrics status` lists the sets.",
}


@dataclass(frozen=True)
class Column:
    values: pa.ChunkedArray
    """One for each meme."""
    choices: Sequence[str] = ()
    """All that a value can be, where that is known."""
    labels: str | None = None
    """For the bare name of a set that labels made, their name."""


class Names:
    """The names of one workspace, for the memes of a set or for all. It reads the `wanted` columns, or else all."""

    def __init__(self, workspace: Workspace, set_name: str | None = None, wanted: Iterable[str] | None = None) -> None:
        self._workspace = workspace
        self.present = Present(Cache(workspace))
        self._fields = cache(self._read_fields)
        self._field_names = cache(self._read_field_names)
        self._rows = cache(self._find_rows)
        self.column = cache(self._column)
        corpus = self.present.cache.corpus.require_memes()
        own = {name: name for name in MEME.names if name != FINISHED}
        own |= {"finished": FINISHED, **dict.fromkeys(_OF_BOXES, "boxes")}
        further = making_way(corpus.further_columns(), own)
        self._stored = own | further | {GENERATED: GENERATED}
        self.further = list(further)
        self.owners = {word: kind.names(workspace) for word, kind in _KINDS.items()}
        asked = self._stored if wanted is None else wanted
        spelt = filter(None, (_spelt(name, self._stored) for name in asked))
        memes = corpus.read([self._stored[name] for name in spelt])
        memes = within(workspace, set_name, memes)
        self.memes = memes.combine_chunks() if wanted is None else memes  # from which single rows come quickly
        self.ids = self.memes["meme_id"]

    @cached_property
    def refusals(self) -> dict[str, str]:
        """By model: why its predictions cannot be used."""
        refusals = {model: why_refused(self.present, model) for model in self.owners["predictions"]}
        return {model: refusal for model, refusal in refusals.items() if refusal}

    def fields(self, kind: str) -> list[str]:
        """Returns the full name of each field of all `labels`, `verdicts` or `predictions` that can be used."""
        return [
            f"{kind}.{owner}.{field}"
            for owner in self.owners[kind]
            if kind != "predictions" or owner not in self.refusals
            for field in self._field_names(kind, owner)
            if field != "leaked" or read_leaks(self._workspace, owner) is not None
        ]

    def __iter__(self) -> Iterator[str]:
        """Yields each part of a name that users have chosen themselves."""
        fields = (self._field_names("predictions", model) for model in self.owners["predictions"])
        return chain(self._stored, *self.owners.values(), *fields)

    def _column(self, typed: str) -> Column | None:
        """Returns what a name stands for, or None if it is bare and unknown."""
        name = _spelt(typed, self._stored)
        if name:
            values = self.memes[self._stored[name]]
            values = _OF_BOXES[name](values) if name in _OF_BOXES else values
            return Column(values.fill_null(False) if pa.types.is_boolean(values.type) else values)
        kind, dot, rest = (self._in_full(typed) or "").partition(".")
        if not dot:
            return None
        column = self._owned(kind.lower(), rest)
        is_bare_set = kind == "sets" and not typed.lower().startswith("sets.")
        return replace(column, labels=rest) if is_bare_set and rest in self.owners["labels"] else column

    def suggestion(self, typed: str) -> str:
        fields = [field for kind, names in _FIELDS.items() if self.owners[kind] for field in names]
        if "." in typed:
            return f"Before a dot stands the kind of thing. {suggest(typed.partition('.')[0], _KINDS)}"
        return suggest(typed, [*self._stored, *fields, *self.owners["sets"]])

    def _in_full(self, typed: str) -> str | None:
        if "." in typed and typed.partition(".")[0].lower() in _KINDS:
            return typed
        set_name = _spelt(typed, self.owners["sets"])
        meanings = [f"sets.{set_name}"] if set_name else []
        for kind, fields in _FIELDS.items():
            owners = self.owners[kind] if typed.lower().partition("_")[0] in fields else []
            for owner in owners:
                field = _spelt(typed, self._field_names(kind, owner))
                if field:
                    meanings.append(f"{kind}.{owner}.{field}")
        if len(meanings) > 1:
            raise InputError(f"{typed!r} could mean {some_of(meanings)}. Write one of them in full.")
        return meanings[0] if meanings else None

    def _owned(self, kind: str, rest: str) -> Column:
        owners = self.owners[kind]
        typed, field = owner_and_field(kind, rest)
        owner = _spelt(typed, owners)
        if not owner:
            raise InputError(f"There is no {kind}.{typed}. {suggest(typed, owners)} {_SOURCES[kind]}")
        if kind == "sets":
            return Column(pc.is_in(self.ids, read_set(self._workspace, owner)))
        table = self._fields(kind, owner)
        name = _spelt(field, table.column_names[1:])
        if not name:
            raise InputError(f"{kind}.{owner} has no field {field!r}. {suggest(field, table.column_names[1:])}")
        values = self._leaked(owner, table["meme_id"]) if name == "leaked" else table[name]
        return Column(values.take(self._rows(kind, owner)), self._choices(owner, name, table))

    def _find_rows(self, kind: str, owner: str) -> pa.ChunkedArray:
        return pc.index_in(self.ids, self._fields(kind, owner)["meme_id"].combine_chunks())

    def _read_field_names(self, kind: str, owner: str) -> list[str]:
        if kind == "predictions":  # stale ones are refused only when they are used
            stored = column_names(self._workspace, PREDICTIONS.key(owner))
            return [name for name in stored if name not in ("meme_id", CONTENT)]
        return list(self._fields(kind, owner).column_names[1:])

    def _read_fields(self, kind: str, owner: str) -> pa.Table:
        """Returns `meme_id`, then the fields that these labels, verdicts or predictions have."""
        if kind == "predictions":
            table = read_model_predictions(self.present, owner)
            return table.select(["meme_id", *(name for name in table.column_names if name != "meme_id")])
        if kind == "verdicts":
            return _with_authors(read_parquet(self._workspace, VERDICT_TABLES.key(owner), _OF_VERDICTS))
        labels = read_labels(self._workspace, owner)
        classes = pa.array(class_names(self._workspace, owner), pa.string())
        fields = {"meme_id": labels["meme_id"], "label": pc.take(classes, labels["label"])}
        if labels["score"].null_count < len(labels):
            fields["score"] = labels["score"]
        fields |= {name: labels[name] for name in ("weight", ANSWERS) if name in labels.column_names}
        for name, column in zip(classes.to_pylist(), share_columns(labels.column_names), strict=False):
            fields[SHARE + name] = labels[column]
        if split_names(labels):
            fields |= {"split": labels["split"], "leaked": pa.nulls(len(labels))}  # `_leaked` reads it on demand
        return pa.table(fields)

    def _leaked(self, labels: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
        flags = have_leaked(self._workspace, labels, ids)
        if flags is None:
            raise InputError(
                f"These splits have not been searched for leaks. Run `memetrics leakage --labels {labels}`."
            )
        return flags

    def _choices(self, owner: str, field: str, table: pa.Table) -> Sequence[str]:
        if field == "label":
            return class_names(self._workspace, owner)
        if field == "split":
            return split_names(table)
        if field == "class":
            named = [name.removeprefix("probability_") for name in table.column_names if "probability_" in name]
            seen = named or pc.unique(table["class"]).to_pylist()
            return seen if len(seen) > 1 else ()  # a model's other class is not known until it is predicted
        return VERDICTS if field in ("verdict", "machine", "person") else ()


def _with_authors(verdicts: pa.Table) -> pa.Table:
    """Tells the `machine`'s verdict from a `person`'s."""
    counting, replaced = (verdicts[name].cast(pa.string()) for name in ("verdict", "corrected_from"))
    verdicts = verdicts.drop_columns("corrected_from").append_column("machine", pc.coalesce(replaced, counting))
    return verdicts.append_column("person", pc.if_else(pc.is_valid(replaced), counting, None))


def values_by_id(workspace: Workspace, name: str, labels: str | None = None) -> "pd.Series[str]":
    """Returns each meme's value of a name, as text. A field that several labels have is that of `labels`."""
    names = Names(workspace, None, [name])
    try:
        column = names.column(name)
    except InputError:
        if not labels or name not in ("label", "split", "leaked"):
            raise
        column = names.column(f"labels.{labels}.{name}")
    if column is None or pa.types.is_nested(column.values.type):
        raise InputError(f"There is no column {quoted(name)} with one value a meme. {names.suggestion(name)}")
    nothing = "(people)" if name.casefold() == GENERATED else "(none)"
    return pd.Series(column.values.cast(pa.string()).fill_null(nothing).to_pandas().array, names.ids.to_pandas())


def _spelt(typed: str, known: Iterable[str]) -> str | None:
    """Returns the name as it is stored. As in SQL, case does not matter, unless it tells two names apart."""
    alike = [name for name in known if name.casefold() == typed.casefold()]
    if typed in alike:
        return typed
    return alike[0] if len(alike) == 1 else None
