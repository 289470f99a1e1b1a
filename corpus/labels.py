"""Classes, scores and splits by meme id, kept under a name."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import DamagedError, InputError, suggest
from ..storage.parquet import edit_parquet, parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace
from .erasure import Eraser
from .kind import Kind
from .memes import Corpus, without
from .schema import GENERATED
from .sets import SETS, within, write_set
from .template_links import grouped_memes

LABELS = pa.schema({"meme_id": pa.string(), "label": pa.int16(), "score": pa.float64()})
YES_OR_NO = ("0", "1")
ANSWERS = "answers"
"""The column with the number of people who answered, in labels that several gave."""
SHARE = "share_"
"""Starts the name of the column with a class's share of those answers. The class's number follows."""


class LabelTables(Kind):
    name = "labels"
    patterns = ("labels/{name}.parquet",)
    remedy = "run the labels or bws analyze command that made it"
    removed_with = ("labels",)

    def erase(self, eraser: Eraser) -> None:
        """Labels from a study have the words that its annotators marked."""
        for key in self.keys(eraser.workspace):
            edit_parquet(eraser.workspace, key, lambda rows: eraser.erasure.blank_cells(rows, ["anchors"]))

    def members(self, workspace: Workspace, name: str) -> pa.ChunkedArray:
        return read_parquet(workspace, self.key(name), ["meme_id"])["meme_id"]


LABEL_TABLES = LabelTables()


def write_labels(
    workspace: Workspace, name: str, labels: pa.Table, *, classes: Sequence[str] = YES_OR_NO, simulated: bool = False
) -> None:
    """Stores the labels, and a set of the same name with the memes that have a class.

    A `label` is a place in `classes`. The table may also have a `weight`, a `split`, `ANSWERS` and shares.
    """
    write_set(workspace, name, labels.filter(pc.is_valid(labels["label"]))["meme_id"])
    workspace.write(LABEL_TABLES.key(name), parquet_bytes(labels, {"simulated": simulated, "classes": classes}))


def delete_labels(workspace: Workspace, name: str) -> None:
    """Deletes the labels and their set, if there are any."""
    if workspace.exists(LABEL_TABLES.key(name)):
        SETS.delete(workspace, name)
        LABEL_TABLES.delete(workspace, name)


def class_names(workspace: Workspace, name: str) -> list[str]:
    """Returns the name of each class, in the order of their numbers."""
    return list((read_note(workspace, LABEL_TABLES.key(name)) or {}).get("classes", YES_OR_NO))


def share_columns(names: Sequence[str]) -> list[str]:
    return [name for name in names if name.startswith(SHARE)]


def are_simulated(workspace: Workspace, name: str) -> bool:
    """Tells whether the labels come from simulated annotators."""
    return bool((read_note(workspace, LABEL_TABLES.key(name)) or {}).get("simulated"))


def read_labels(workspace: Workspace, name: str) -> pa.Table:
    """Returns the labels, less those of memes that have been removed."""
    try:
        labels = read_parquet(workspace, LABEL_TABLES.key(name))
    except FileNotFoundError:
        raise InputError(
            f"There are no labels named {name!r}. {suggest(name, LABEL_TABLES.names(workspace))} "
            "Add some with `memetrics labels FILE --name NAME`."
        ) from None
    return without(labels, Corpus(workspace).gone())


def labelled_memes(
    workspace: Workspace, name: str, set_name: str | None = None, *, unclassified: bool = False
) -> pa.Table:
    """Returns the memes that have a class, sorted by id, with their labels, `group` and `GENERATED`.

    With `unclassified`, those that have only a score are included.
    """
    labels = within(workspace, set_name, read_labels(workspace, name)).sort_by("meme_id")
    has_class = pc.field("label").is_valid()
    labels = labels.filter(has_class | pc.field("score").is_valid() if unclassified else has_class)
    memes = grouped_memes(Corpus(workspace), [GENERATED])
    rows = pc.index_in(labels["meme_id"], memes["meme_id"])
    if rows.null_count:
        raise DamagedError(f"The corpus has lost {rows.null_count:,} memes of {name!r}. Run `memetrics verify`.")
    labels = labels.append_column("group", memes["group"].take(rows))
    return labels.append_column(GENERATED, memes[GENERATED].take(rows))
