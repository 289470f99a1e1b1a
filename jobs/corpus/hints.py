"""What `import` suggests doing next. Each hint ends in a command that can be pasted."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.label_files import likely_columns
from ...storage.tables.nested import parse_nested
from ..options import command_line
from .settings import ImportSettings, LabelsSettings

_OWN_IMAGE_SHARE = 0.9


def finished_hints(workspace: str, settings: ImportSettings, entries: pa.Table) -> list[str]:
    """Suggests `--finished` if the images would be templates of one meme each, or no encoder would be shown them."""
    if settings.finished:
        return []
    command = command_line("import", settings.model_copy(update={"finished": True}), workspace)
    blanks = pc.coalesce(entries["_template_file"], entries["template_url"], entries["template_id"])
    without_blanks = blanks.null_count == len(entries)
    if without_blanks and pc.count(entries["rendered_id"]).as_py() and pc.count(entries["boxes"]).as_py():
        return [f"These memes have no blank template. For encoders to be shown their whole images, run: {command}"]
    distinct = pc.count_distinct(blanks.filter(pc.is_null(entries["rendered_id"]))).as_py()
    if distinct < max(2, _OWN_IMAGE_SHARE * len(entries)):
        return []
    return [f"Nearly every row has its own image, taken as a blank template. If they are whole memes, run: {command}"]


def label_hints(workspace: str, settings: ImportSettings, further: Mapping[str, str]) -> list[str]:
    """`further` has a cell of each further column."""
    hints = []
    for header, field in likely_columns(list(further)).items():
        column = f"{header}.0" if isinstance(parse_nested(further[header]), list) else header
        hints.append(f"To use {column!r} as {field}s: {_labels(workspace, settings, f'{field}s', {field: column})}")
    return hints


def class_hints(workspace: str, settings: ImportSettings) -> list[str]:
    return [f"To use the folders as classes: {_labels(workspace, settings, 'classes', {})}"]


def _labels(workspace: str, settings: ImportSettings, name: str, columns: dict[str, str]) -> str:
    shared = settings.model_dump(include={"id_prefix", "encoding", "decimal"})
    labels = LabelsSettings(file=settings.source, name=name, columns=settings.columns | columns, **shared)
    return command_line("labels", labels, workspace)
