"""Verdicts as they are stored: the machine's in `identifications/`, and people's in `corrections/`."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.memetics.verdicts import MEMES
from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind
from ..corpus.sets import write_set
from ..features.inputs import as_note, inputs_in
from ..storage.parquet import edit_parquet, parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace

CORRECTIONS_KEY = "corrections/verdicts.parquet"


class VerdictTables(Kind):
    name = "verdicts"
    patterns = ("identifications/{name}.parquet",)
    remedy = "run memetrics remove --set with its name, and memetrics identify again"
    renewed_by = "identify"
    removed_with = ("set",)

    def erase(self, eraser: Eraser) -> None:
        erasure = eraser.erasure

        def without_text(verdicts: pa.Table) -> pa.Table:
            return erasure.blank_cells(erasure.without_removed(verdicts), ["text", "novel"])

        for key in self.keys(eraser.workspace):
            edit_parquet(eraser.workspace, key, without_text)

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, self.key(name)))

    def members(self, workspace: Workspace, name: str) -> pa.ChunkedArray:
        return read_parquet(workspace, self.key(name), ["meme_id"])["meme_id"]


VERDICT_TABLES = VerdictTables()


class PeoplesVerdicts(Kind):
    name = "corrections"
    patterns = (CORRECTIONS_KEY,)
    remedy = "restore it from a backup, or else delete it and give --corrections again"
    may_precede_workspace = True  # without a workspace, identify keeps them beside its output

    def erase(self, eraser: Eraser) -> None:
        images = pa.array(list(eraser.erasure.images), pa.string())

        def others(rows: pa.Table) -> pa.Table:
            return eraser.erasure.without_removed(rows.filter(pc.invert(pc.is_in(rows["image_id"], images))))

        for key in self.keys(eraser.workspace):
            edit_parquet(eraser.workspace, key, others)


PEOPLES_VERDICTS = PeoplesVerdicts()


def save_verdicts(workspace: Workspace, name: str, rows: list[dict[str, Any]], inputs: list[Input]) -> str:
    """Stores the rows of the workspace's verdicts, and the set of those that are memes. Returns the table's key."""
    table = pa.Table.from_pylist(rows).rename_columns({"file": "meme_id"})
    workspace.write(VERDICT_TABLES.key(name), parquet_bytes(table, {"made_from": as_note(inputs)}))
    write_set(workspace, name, table["meme_id"].filter([row["verdict"] in MEMES for row in rows]))
    return VERDICT_TABLES.key(name)
