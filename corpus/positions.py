"""Where on each template its text boxes go, as users have supplied it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace
from .erasure import Eraser
from .kind import Kind

ANY_TEMPLATE = "*"
_KEY = "positions/boxes.parquet"

Style = Literal["outlined", "plain"]
"""White capitals with a black edge, or black letters as they were typed."""


class Position(NamedTuple):
    """One box's rectangle, in shares of the picture's width and height, from its top left corner."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0
    """Degrees, clockwise about the rectangle's middle."""
    style: Style = "outlined"


Positions = Mapping[str, Sequence[Position]]
"""By the id of a template's image, or `ANY_TEMPLATE`: the position of each box, in order."""

TOP_AND_BOTTOM = (Position(0, 0, 1, 0.25), Position(0, 0.75, 1, 0.25))


class PositionTable(Kind):
    name = "positions"
    patterns = (_KEY,)
    remedy = "delete it, and run memetrics positions again"

    def erase(self, eraser: Eraser) -> None:
        """It holds rectangles by an image's hash, and no content."""


POSITIONS = PositionTable()


def read_positions(workspace: Workspace) -> Positions:
    positions: dict[str, list[Position]] = {}
    with suppress(FileNotFoundError):
        for row in read_parquet(workspace, _KEY).to_pylist():
            own = positions.setdefault(row.pop("template_id"), [])
            if row["x"] is not None:
                own.append(Position(**row))
    return positions


def write_positions(workspace: Workspace, positions: Positions) -> None:
    empty = [dict.fromkeys(Position._fields)]
    rows = [
        {"template_id": template} | row
        for template, own in positions.items()
        for row in [each._asdict() for each in own] or empty
    ]
    workspace.write(_KEY, parquet_bytes(pa.Table.from_pylist(rows)))


def positions_on(positions: Positions, template_id: str | None) -> Sequence[Position]:
    return positions.get(template_id or "", positions.get(ANY_TEMPLATE, ()))


def positions_for(positions: Positions, meme: Mapping[str, Any]) -> Sequence[Position]:
    """Returns where to write a meme's boxes. Unless the user has said otherwise, two go at the top and the bottom.

    A lone box gets no position, since it may be the caption of a cartoon, which belongs beneath.
    """
    is_placed = meme["template_id"] in positions or ANY_TEMPLATE in positions
    if not is_placed and len(meme["boxes"] or ()) == len(TOP_AND_BOTTOM):
        return TOP_AND_BOTTOM
    return positions_on(positions, meme["template_id"])
