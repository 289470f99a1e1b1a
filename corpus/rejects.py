"""Rows that could not be used, kept with where they stood and why."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from ..storage.checks import NOTHING
from ..storage.errors import RowError
from ..storage.parquet import edit_parquet, parquet_bytes, read_note
from ..storage.tables import Row, normalize_header
from ..storage.tables.values import parse_id
from ..storage.workspace import Workspace
from .erasure import Eraser, Erasure
from .kind import Kind
from .meme_fields import MEME_FIELDS, TEXT_FIELDS
from .memes import Corpus

_REMOVED = "it is unusable, and its meme has been removed"
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_CAUSES_TOLD = 5
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt])+")


@dataclass(frozen=True)
class Reject:
    file: str
    line: int | None
    reason: str
    row: str
    """The row's content, as JSON."""

    @classmethod
    def of(cls, file: str, row: Row, reason: str) -> "Reject":
        return cls(file, row.line, reason, json.dumps(row.cells, ensure_ascii=False))

    @property
    def cause(self) -> str:
        """The reason without the values that it quotes."""
        return _QUOTED.sub("...", self.reason)

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


@dataclass(frozen=True)
class Naming:
    """How a table's rows name their memes. It is stored with its rejects, so that a meme's rows can be found."""

    id_prefix: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The headers that the user chose, by field."""

    def cell(self, cells: Mapping[str, Any], name: str) -> str:
        """Returns a field's text, or "" if the row has none."""
        by_header = {normalize_header(header): value for header, value in cells.items()}
        for header in (self.columns.get(name), *MEME_FIELDS[name]):
            if header and normalize_header(header) in by_header:
                return _text(by_header[normalize_header(header)])
        return ""

    def meme_id(self, cells: Mapping[str, Any]) -> str | None:
        typed = self.cell(cells, "meme_id").strip()
        with suppress(RowError):
            return self.id_prefix + parse_id(typed) if typed else None
        return None


class Rejects(Kind):
    name = "rejected rows"
    patterns = (
        "rejected/import-{digest}.parquet",
        "rejected/labels-{word}.parquet",
        "rejected/bws-{word}.parquet",
        "rejected/embed-{word}.parquet",
        "rejected/scrape-{word}.parquet",
        "rejected/fetch.parquet",
    )
    remedy = NOTHING
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        for key in self.keys(eraser.workspace):
            naming = Naming(**read_note(eraser.workspace, key) or {})
            edit_parquet(eraser.workspace, key, partial(_without_erased, eraser.erasure, naming))


REJECTS = Rejects()


def keep_rejects(workspace: Workspace, name: str, rejects: Sequence[Reject], naming: Naming | None = None) -> list[str]:
    """Stores the rejects in place of any earlier ones of that name, and returns lines that tell of them."""
    key = f"rejected/{name}.parquet"
    if not rejects:
        workspace.delete(key)
        return []
    naming = naming or Naming()
    rejects = _without_content_of_removed(workspace, rejects, naming)
    rows = pa.Table.from_pylist([asdict(reject) for reject in rejects])
    workspace.write(key, parquet_bytes(rows, asdict(naming)))
    return [*_lines_by_cause(rejects), f"All {len(rejects):,} are kept with their reasons in {workspace.url_of(key)}"]


def count_causes(rejects: Sequence[Reject]) -> dict[str, int]:
    """Counts the rejects by their cause, in the order in which those first occur."""
    return dict(Counter(reject.cause for reject in rejects))


def _lines_by_cause(rejects: Sequence[Reject]) -> list[str]:
    first = {reject.cause: reject for reject in reversed(rejects)}
    lines = []
    for cause, count in count_causes(rejects).items():
        lines.append(f"{first[cause]} ({count:,} rows have this cause)" if count > 1 else str(first[cause]))
    if len(lines) <= _CAUSES_TOLD:
        return lines
    return [*lines[:_CAUSES_TOLD], f"There are {len(lines) - _CAUSES_TOLD:,} more causes."]


def _without_content_of_removed(workspace: Workspace, rejects: Sequence[Reject], naming: Naming) -> Sequence[Reject]:
    """An erased meme's text must not come back in a row that could not be used."""
    removed = set(Corpus(workspace).amendments.removed.to_pylist())
    if not removed:
        return rejects
    return [
        replace(each, reason=_REMOVED, row="{}") if naming.meme_id(json.loads(each.row)) in removed else each
        for each in rejects
    ]


def _without_erased(erasure: Erasure, naming: Naming, rejects: pa.Table) -> pa.Table:
    if "row" not in rejects.column_names:  # embed keeps only ids and reasons
        return rejects
    stays = [not _is_erased(erasure, naming, json.loads(row)) for row in rejects["row"].to_pylist()]
    return rejects.filter(pa.array(stays, pa.bool_()))


def _is_erased(erasure: Erasure, naming: Naming, cells: Mapping[str, Any]) -> bool:
    """Tells whether a row is a removed meme's, or has an erased caption. A short one may be another meme's too."""
    meme_id = naming.meme_id(cells)
    if meme_id in erasure.ids or erasure.captions.are_in(_text(list(cells.values()))):
        return True
    if meme_id is not None and meme_id not in erasure.reworded:
        return False
    texts = {name: naming.cell(cells, name) for name in TEXT_FIELDS}
    forms = [[texts["boxes"]], [texts["caption"]], [texts["upper"], texts["lower"]]]
    # A line that is not valid JSON is kept whole, as the row's text.
    is_broken_json = texts["caption"].startswith("{")
    return any(map(erasure.captions.include, forms)) or (
        is_broken_json and erasure.captions.are_quoted_in(texts["caption"])
    )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if value is None:
        return ""
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), str(value))  # a cell may hold JSON
