"""What a filter kept, and why it dropped the rest, as stored in `filters/`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind
from ..corpus.sets import SETS, read_set, write_set
from ..features.inputs import as_note, inputs_in
from ..storage.parquet import parquet_bytes, read_note
from ..storage.workspace import Workspace, digest
from .summary import Summary


@dataclass(frozen=True)
class FilterSummary(Summary):
    name: str
    memes: int
    kept: int
    templates: int
    dropped: dict[str, int]
    """By reason, in the order applied. A meme counts under the first that drops it."""

    def funnel(self) -> dict[str, int]:
        """Returns the memes left at the start, and after each reason."""
        left = self.memes - np.cumsum([0, *self.dropped.values()])
        return dict(zip(["all memes", *self.dropped], left.tolist(), strict=True))

    def __str__(self) -> str:
        lines = [
            f"{left:>10,}  {stage}" + (f" (-{self.dropped[stage]:,})" if stage in self.dropped else "")
            for stage, left in self.funnel().items()
        ]
        return "\n".join([*lines, f"The set {self.name!r} has {self.kept:,} memes on {self.templates:,} templates."])


class Filters(Kind):
    name = "filter"
    patterns = ("filters/{name}.parquet",)
    remedy = "run memetrics filter again"
    is_dispensable = True
    renewed_by = "filter"
    removed_with = ("set",)

    def erase(self, eraser: Eraser) -> None:
        """They hold ids and reasons, and no content."""

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, self.key(name)))


FILTERS = Filters()


def save_filter(
    workspace: Workspace, summary: FilterSummary, job: str, inputs: list[Input], kept: pa.Table, dropped: pa.Table
) -> None:
    """Stores the set, and each dropped meme's `reason`. `job` is a digest of all that decided them."""
    write_set(workspace, summary.name, kept["meme_id"])
    note = {
        "inputs": job,
        "made_from": as_note(inputs),
        "kept": digest(kept["meme_id"].to_pylist()),
        "summary": summary.as_dict(),
    }
    workspace.write(FILTERS.key(summary.name), parquet_bytes(dropped, note))


def finished_filter(workspace: Workspace, name: str, job: str, inputs: list[Input]) -> FilterSummary | None:
    """Returns the stored summary, if the same job made it from the same inputs, and its set is as it left it."""
    note = read_note(workspace, FILTERS.key(name))
    if not (note and note["inputs"] == job and inputs_in(note) == inputs and workspace.exists(SETS.key(name))):
        return None
    return FilterSummary(**note["summary"]) if note["kept"] == digest(read_set(workspace, name).to_pylist()) else None


def read_filters(workspace: Workspace) -> list[FilterSummary]:
    return [FilterSummary(**read_note(workspace, key)["summary"]) for key in FILTERS.keys(workspace)]
