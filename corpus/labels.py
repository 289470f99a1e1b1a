"""Classes, scores and splits by meme id, kept under a name."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import DamagedError, InputError, suggest
from ..storage.parquet import parquet_bytes, read_note, read_parquet, table_digest
from ..storage.workspace import Workspace
from .memes import Corpus, without
from .schema import GENERATED
from .sets import names_in, within, write_set
from .template_links import grouped_memes

LABELS = pa.schema({"meme_id": pa.string(), "label": pa.int16(), "score": pa.float64()})
YES_OR_NO = ("0", "1")


def write_labels(
    workspace: Workspace, name: str, labels: pa.Table, *, classes: Sequence[str] = YES_OR_NO, simulated: bool = False
) -> None:
    """Stores the labels, and a set of the same name with the memes that have a class.

    A `label` is a place in `classes`. The table may also have a `weight` and a `split`, and rows with only that.
    """
    write_set(workspace, name, labels.filter(pc.is_valid(labels["label"]))["meme_id"])
    workspace.write(f"labels/{name}.parquet", parquet_bytes(labels, {"simulated": simulated, "classes": classes}))


def delete_labels(workspace: Workspace, name: str) -> None:
    """Deletes the labels and their set, if there are any."""
    if workspace.exists(f"labels/{name}.parquet"):
        workspace.delete(f"sets/{name}.parquet")
        workspace.delete(f"labels/{name}.parquet")


def class_names(workspace: Workspace, name: str) -> list[str]:
    """Returns the name of each class, in the order of their numbers."""
    return list((read_note(workspace, f"labels/{name}.parquet") or {}).get("classes", YES_OR_NO))


def are_simulated(workspace: Workspace, name: str) -> bool:
    """Tells whether the labels come from simulated annotators."""
    return bool((read_note(workspace, f"labels/{name}.parquet") or {}).get("simulated"))


def read_labels(workspace: Workspace, name: str) -> pa.Table:
    """Returns the labels, less those of memes that have been removed."""
    try:
        labels = read_parquet(workspace, f"labels/{name}.parquet")
    except FileNotFoundError:
        raise InputError(
            f"There are no labels named {name!r}. {suggest(name, names_in(workspace, 'labels'))} "
            "Add some with `memetrics labels FILE --name NAME`."
        ) from None
    return without(labels, Corpus(workspace).gone())


def labels_digest(workspace: Workspace, name: str) -> str:
    """Returns a digest that changes when the labels do, and not when the same ones are added again."""
    labels, classes = read_labels(workspace, name), class_names(workspace, name)
    columns = labels.select([each for each in (*LABELS.names, "split", "weight") if each in labels.column_names])
    return table_digest(columns.sort_by("meme_id"), *([] if classes == list(YES_OR_NO) else classes))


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
    if (rows := pc.index_in(labels["meme_id"], memes["meme_id"])).null_count:
        raise DamagedError(f"The corpus has lost {rows.null_count:,} memes of {name!r}. Run `memetrics verify`.")
    return labels.append_column("group", memes["group"].take(rows)).append_column(
        GENERATED, memes[GENERATED].take(rows)
    )
