"""Reads a user's table of box positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from ..storage.errors import InputError, RowError, quoted, some_of
from ..storage.tables import Dialect, Row, open_table
from ..storage.tables.numbers import DecimalMark, parse_count, parse_number
from ..storage.tables.values import parse_id
from .positions import Position, Style

Unit = Literal["shares", "percent", "pixels"]

_EDGES = ("x", "y", "width", "height")
_NUMBERS = (*_EDGES, "angle")
_FIELDS = {
    "template": ("template", "template_name", "template_id", "name"),
    "box": ("box", "box_number"),
    "x": ("x", "left"),
    "y": ("y", "top"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "angle": ("angle", "rotation"),
    "style": ("style",),
}
_STYLES: dict[str, Style] = {style: style for style in get_args(Style)}
_ROUNDING = 0.01


@dataclass(frozen=True)
class TypedBox:
    """A row of the table."""

    where: str
    number: int | None
    position: Position
    """In the table's unit."""

    def in_shares(self, whole: tuple[float, float]) -> Position:
        """Returns the position on a picture that is this wide and high in the table's unit."""
        if max(self.position[:4]) <= 1 < max(whole):
            raise InputError(f"{self.where}: this box is in shares, and the table is not. Use one unit.")
        x, y, width, height = (edge / side for edge, side in zip(self.position[:4], whole * 2, strict=True))
        if min(x, y) < 0 or min(width, height, 1 - x, 1 - y) <= 0 or max(x + width, y + height) > 1 + _ROUNDING:
            raise InputError(
                f"{self.where}: the box does not lie on its picture, which is {whole[0]:g} by {whole[1]:g}. Give "
                "its top left corner and its size, and check --unit."
            )
        return self.position._replace(x=x, y=y, width=min(width, 1 - x), height=min(height, 1 - y))


def read_position_file(
    url: str, columns: Mapping[str, str], unit: Unit | None, dialect: Dialect
) -> tuple[dict[str, list[TypedBox]], Unit]:
    """Returns each template's boxes in order, and their unit. A template whose row has no numbers gets none."""
    table = open_table(url, _FIELDS, columns, dialect=dialect)
    missing = [field for field in ("template", *_EDGES) if field not in table.columns]
    if missing:
        raise InputError(f"{url} lacks {some_of(missing)}, and has {some_of(table.headers, 12)}. Use --column.")
    numbers = [_without_unit(cell) for field in _NUMBERS for cell in table.sampled(table.columns.get(field))]
    mark = table.decimal_mark([numbers])  # which share their unit, and so count as one column
    templates: dict[str, list[TypedBox]] = {}
    in_percent = set()
    for row in table.rows:
        cells = table.cells(row)
        where = f"{url}, line {row.line}"
        try:
            boxes = templates.setdefault(_template(row, cells), [])
            if any(cells[edge] for edge in _EDGES):
                boxes.append(TypedBox(where, parse_count(cells.get("box", ""), "box"), _position(cells, mark)))
        except RowError as error:
            raise InputError(f"{where}: {error}. Mend it.") from None
        in_percent |= {cells[edge].endswith("%") for edge in _EDGES if cells[edge].strip("0.,")}
    if not templates:
        raise InputError(f"{url} has no rows. Give one for each box of a template.")
    if True in in_percent and (False in in_percent or unit not in (None, "percent")):
        raise InputError(f"Some numbers in {url} are in percent, and others or --unit are not. Use one unit.")
    largest = max((edge for boxes in templates.values() for box in boxes for edge in box.position[:4]), default=0)
    unit = unit or ("percent" if True in in_percent else _unit_up_to(largest, url))
    return {template: _in_order(boxes) for template, boxes in templates.items()}, unit


def _template(row: Row, cells: Mapping[str, str]) -> str:
    if row.problem or not cells["template"]:
        raise RowError(row.problem or "it names no template")
    return parse_id(cells["template"])


def _without_unit(cell: str) -> str:
    return cell[:-1].strip() if cell.endswith(("%", "°")) else cell


def _position(cells: Mapping[str, str], mark: DecimalMark | None) -> Position:
    numbers = {field: parse_number(_without_unit(cells.get(field, "")), field, mark) for field in _NUMBERS}
    missing = [edge for edge in _EDGES if numbers[edge] is None]
    if missing:
        raise RowError(f"{missing[0]} is empty")
    style = cells.get("style", "").casefold() or "outlined"
    if style not in _STYLES:
        raise RowError(f"{quoted(style)} is not {' or '.join(_STYLES)}")
    x, y, width, height, angle = (number or 0.0 for number in numbers.values())
    return Position(x, y, width, height, angle, _STYLES[style])


def _unit_up_to(largest: float, url: str) -> Unit:
    if 1 < largest <= 100:
        raise InputError(f"The numbers in {url} could be percent or pixels. Say which with --unit.")
    return "shares" if largest <= 1 else "pixels"


def _in_order(boxes: Sequence[TypedBox]) -> list[TypedBox]:
    if all(box.number is None for box in boxes):
        return list(boxes)
    ordered = sorted(boxes, key=lambda box: box.number or 0)
    for expected, box in enumerate(ordered, 0 if ordered[0].number == 0 else 1):
        if box.number != expected:
            raise InputError(f"{box.where}: this should be box {expected}. Number each template's boxes 1, 2, 3.")
    return ordered
