"""The marks that say what became of each shard."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ...storage.errors import DamagedError
from ...storage.workspace import Workspace
from .layout import Axis


@dataclass(frozen=True)
class Mark:
    """The mark of a finished shard. Rows are given by their offset in it."""

    sha256: str | None
    """None if no row has a vector, as then there is no object."""
    failed: dict[str, str]
    truncated: list[int]
    precision: str


def read_marks(workspace: Workspace, axis: Axis, shards: Sequence[int]) -> list[Mark | None]:
    try:
        stored = workspace.read_many([axis.mark_key(shard) for shard in shards])
        return [None if data is None else Mark(**json.loads(data)) for data in stored]
    except (ValueError, TypeError):
        raise DamagedError.at(workspace.url_of(axis.ledger)) from None
