"""Held-out memes that have a copy or a relative among the training memes, as stored in `leakage/`."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind, Scope
from ..corpus.labels import LABEL_TABLES, class_names, read_labels
from ..corpus.splits import in_splits, with_role
from ..features.cache import Cache
from ..features.inputs import Present, as_note, inputs_in
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace, digest

PAIRS = pa.schema(
    {
        "meme_id": pa.string(),
        "training_id": pa.string(),
        "split": pa.string(),
        "kind": pa.string(),
        "mirrored": pa.bool_(),
        "strength": pa.float64(),
        "share": pa.float64(),
        "region": pa.list_(pa.float64()),
        "training_region": pa.list_(pa.float64()),
    }
)
"""A meme's nearest pair comes first, and that is a `copy` if it has one."""


@dataclass(frozen=True)
class SplitLeaks:
    memes: int
    unusable: int
    """Those that could not be compared. Whether they have leaked is unknown."""
    leaked: int
    copies: int
    relatives: int
    """The leaked memes that have no copy."""
    labelled: int
    """The leaked memes that have a class, and whose nearest training meme has one."""
    same_class: int
    same_class_by_chance: float
    """What `same_class` would be on average, were each paired with a random training meme."""

    @property
    def compared(self) -> int:
        return self.memes - self.unusable

    def __str__(self) -> str:
        if not self.compared:
            return f"none of its {self.memes:,} memes could be compared."
        text = f"{self.leaked:,} of {self.compared:,} memes leaked ({self.leaked / self.compared:.1%})"
        if self.leaked:
            text += f": {self.copies:,} with a copy in training, {self.relatives:,} with only a relative"
        if self.labelled:
            text += (
                f". {self.same_class:,} of {self.labelled:,} have the class of their nearest training meme "
                f"({self.same_class_by_chance:,.1f} by chance)"
            )
        if self.unusable:
            text += f". Another {self.unusable:,} could not be compared, and are unknown"
        return f"{text}."


def held_out_splits(labels: pa.Table) -> list[str]:
    return [*with_role(labels, "validation"), *with_role(labels, "test")]


class Leakage(Kind):
    name = "leakage"
    patterns = ("leakage/{name}.parquet",)
    remedy = "run memetrics leakage again"
    is_dispensable = True
    renewed_by = "leakage"
    removed_with = ("labels",)

    def erase(self, eraser: Eraser) -> None:
        """It holds pairs of ids, and no content."""

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, self.key(name)))


LEAKAGE = Leakage()


def record_leakage_inputs(workspace: Workspace, labels: str) -> list[Input]:
    """Returns what a search of these labels' splits rests on. Call it before the search."""
    scope = Scope(LABEL_TABLES.key(labels))
    inputs = [Input("splits", labels, scope), Input("memes", scope=scope), Input("content", scope=scope)]
    return Present(Cache(workspace)).record(inputs)


def save_leaks(
    workspace: Workspace,
    labels: pa.Table,
    name: str,
    pairs: pa.Table,
    inputs: list[Input],
    unusable: Sequence[str] = (),
) -> None:
    """Stores the `PAIRS` that were found in these labels' splits, and the ids of the memes that were not compared."""
    note = {"splits": _splits_digest(labels), "unusable": unusable, "made_from": as_note(inputs)}
    workspace.write(LEAKAGE.key(name), parquet_bytes(pairs, note))


def read_leaks(workspace: Workspace, labels: str) -> pa.Table | None:
    """Returns a row for each pair of a held-out `meme_id` and a `training_id`, with its `split` and `kind`.

    Pairs hold for all labels with the same splits. It returns None if `leakage` has not run on those, or their
    memes have changed since.
    """
    key = _find(workspace, labels)
    return read_parquet(workspace, key) if key else None


def read_unusable(workspace: Workspace, labels: str) -> list[str]:
    """Returns the ids of the memes that `leakage` could not compare."""
    key = _find(workspace, labels)
    return list(read_note(workspace, key).get("unusable", [])) if key else []


def have_leaked(workspace: Workspace, labels: str, ids: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Flags the leaked memes, with null for one that could not be compared. It returns None as `read_leaks` does."""
    leaks = read_leaks(workspace, labels)
    if leaks is None:
        return None
    is_unknown = pc.is_in(ids, pa.array(read_unusable(workspace, labels), pa.string()))
    return pc.if_else(is_unknown, None, pc.is_in(ids, leaks["meme_id"].combine_chunks().cast(pa.string())))


@dataclass(frozen=True)
class Cleared:
    """What `leakage` found of some scored memes."""

    ids: list[str]
    """Those that were compared, and have not leaked."""
    leaked: int
    unknown: int


def cleared_by_leakage(workspace: Workspace, labels: str, scored: Collection[str]) -> Cleared | None:
    ids = pa.array(scored, pa.string())
    flags = have_leaked(workspace, labels, ids)
    if flags is None:
        return None
    return Cleared(ids.filter(pc.invert(flags)).to_pylist(), pc.sum(flags, min_count=0).as_py(), flags.null_count)


def without_which(leaked: int | None, unknown: int) -> str:
    """Names the figure on the memes that were cleared."""
    name = f"without the {leaked:,} leaked memes"
    return f"{name} and the {unknown:,} that could not be compared" if unknown else name


def nearest_pairs(pairs: pa.Table) -> pa.Table:
    """Returns the first pair of each leaked meme."""
    return pairs.take(np.asarray(pc.index_in(pc.unique(pairs["meme_id"]), pairs["meme_id"])))


def with_classes(workspace: Workspace, labels: str, pairs: pa.Table) -> pa.Table:
    """Adds each pair's `class` and `training_class`, by name. They are not stored, as other labels share the pairs."""
    table = read_labels(workspace, labels)
    names = pa.array(class_names(workspace, labels), pa.string())
    for column, ids in (("class", "meme_id"), ("training_class", "training_id")):
        pairs = pairs.append_column(column, names.take(_labels_of(table, pairs[ids])))
    return pairs


def count_leaks(labels: pa.Table, pairs: pa.Table, unusable: Collection[str]) -> dict[str, SplitLeaks]:
    """Returns the counts for each held-out split."""
    trained = Counter(labels["label"].filter(in_splits(labels, with_role(labels, "train"))).drop_null().to_pylist())
    nearest = nearest_pairs(pairs)
    unusable = set(unusable)
    counts = {}
    for split in held_out_splits(labels):
        ids = labels["meme_id"].filter(in_splits(labels, [split])).to_pylist()
        own = nearest.filter(in_splits(nearest, [split]))
        sides = (_labels_of(labels, own[column]).to_pylist() for column in ("meme_id", "training_id"))
        classes = [pair for pair in zip(*sides, strict=True) if None not in pair]
        copies = own["kind"].to_pylist().count("copy")
        counts[split] = SplitLeaks(
            memes=len(ids),
            unusable=len(unusable.intersection(ids)),
            leaked=len(own),
            copies=copies,
            relatives=len(own) - copies,
            labelled=len(classes),
            same_class=sum(ours == theirs for ours, theirs in classes),
            same_class_by_chance=round(sum(trained[ours] for ours, _ in classes) / max(1, trained.total()), 1),
        )
    return counts


def _labels_of(labels: pa.Table, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return labels["label"].take(pc.index_in(ids, labels["meme_id"]))


def _find(workspace: Workspace, labels: str) -> str | None:
    """Returns the key of pairs that were found in these labels' splits, and their own before any other."""
    own_first = sorted(LEAKAGE.keys(workspace), key=lambda key: key != LEAKAGE.key(labels))
    splits = _splits_digest(read_labels(workspace, labels)) if own_first else None
    for key in own_first:
        note = read_note(workspace, key) or {}
        if note.get("splits") == splits and _has_same_memes(workspace, labels, inputs_in(note)):
            return key
    return None


def _has_same_memes(workspace: Workspace, labels: str, recorded: list[Input]) -> bool:
    """The pairs may have been found for other labels with these splits, which need not be there any more."""
    scope = Scope(LABEL_TABLES.key(labels))
    content = [replace(each, scope=scope) for each in recorded if each.kind == "content"]
    return Present(Cache(workspace)).why_stale(content) is None


def _splits_digest(labels: pa.Table) -> str:
    columns = [name for name in ("meme_id", "split") if name in labels.column_names]
    return digest(labels.select(columns).sort_by("meme_id").to_pydict())
