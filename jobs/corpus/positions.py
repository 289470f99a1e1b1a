"""positions: say where the text boxes of templates go."""

from collections.abc import Callable
from dataclasses import dataclass

from ...corpus.images import load_image
from ...corpus.memes import Corpus
from ...corpus.position_files import Unit, read_position_file
from ...corpus.positions import ANY_TEMPLATE, Position, read_positions, write_positions
from ...results.summary import Summary
from ...storage.errors import InputError, RowError, quoted, some_of, suggest
from ...storage.tables import Dialect, normalize_header
from ...storage.workspace import Workspace
from ..run import Run, WorkspaceLike
from .settings import PositionsSettings


@dataclass(frozen=True)
class PositionsSummary(Summary):
    templates: int
    boxes: int
    unit: Unit
    unknown: list[str]
    """The names in the table that no template with an image has."""

    def __str__(self) -> str:
        unknown = f"\nPassed over {some_of(self.unknown)}: no such template has an image here." * bool(self.unknown)
        return f"Placed {self.boxes:,} boxes on {self.templates:,} templates, read as {self.unit}.{unknown}"


def add_positions(workspace: WorkspaceLike, settings: PositionsSettings) -> PositionsSummary:
    """Stores the positions of the templates that a table names. Other templates keep theirs.

    >>> add_positions("my-memes", PositionsSettings(file="positions.csv")).boxes
    2
    """
    with Run("positions", workspace, settings) as run:
        images_of, names = _template_finder(run.workspace)
        dialect = Dialect(settings.encoding, settings.decimal)
        typed, unit = read_position_file(settings.file, settings.columns, settings.unit, dialect)
        placed: dict[str, list[Position]] = {}
        for name, boxes in typed.items():
            for image in images_of(name):
                own = [box.in_shares(_whole(run.workspace, image, name, unit)) for box in boxes]
                if placed.setdefault(image, own) != own:
                    raise InputError(
                        f"{quoted(name)} has the picture of an earlier template, and other boxes. Keep one."
                    )
        unknown = [name for name in typed if not images_of(name)]
        if not placed:
            raise InputError(f"No template with an image is named {some_of(unknown)}. {suggest(unknown[0], names)}")
        run.take_turn("positions")
        write_positions(run.workspace, {**read_positions(run.workspace), **placed})
        return run.finish(PositionsSummary(len(placed), sum(map(len, placed.values())), unit, unknown))


def _template_finder(workspace: Workspace) -> tuple[Callable[[str], list[str]], set[str]]:
    """Returns a function from a template's name or hash to its images' ids, and the names."""
    memes = Corpus(workspace).require_memes().read(["template", "template_id"])
    exact: dict[str, list[str]] = {ANY_TEMPLATE: [ANY_TEMPLATE]}
    spellings: dict[str, set[str]] = {}
    for name, image in zip(
        *memes.group_by(["template", "template_id"]).aggregate([]).to_pydict().values(), strict=True
    ):
        if image:
            exact[image] = [image]
            if name and name != image:
                exact.setdefault(name, []).append(image)
                spellings.setdefault(normalize_header(name), set()).add(name)

    def images_of(name: str) -> list[str]:
        alike = spellings.get(normalize_header(name), set())
        return exact.get(name) or (exact[min(alike)] if len(alike) == 1 else [])

    return images_of, set().union(*spellings.values())


def _whole(workspace: Workspace, image: str, name: str, unit: Unit) -> tuple[float, float]:
    """Returns the picture's width and height in the table's unit."""
    if unit != "pixels":
        return (1, 1) if unit == "shares" else (100, 100)
    if image == ANY_TEMPLATE:
        raise InputError(f"Templates differ in size, so give the rows for {ANY_TEMPLATE} in a table of shares.")
    try:
        return load_image(workspace, image).size
    except RowError as error:
        raise InputError(f"The template {quoted(name)} cannot be measured: {error}.") from None
