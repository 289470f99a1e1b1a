"""What `import` suggests doing next. Each hint ends in a command that can be pasted."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.label_files import likely_columns
from ...storage.errors import InputError
from ...storage.tables.nested import parse_nested
from ..options import command_line
from .settings import ImportSettings, LabelsSettings


def finished_or_blanks(workspace: str, settings: ImportSettings) -> InputError:
    """Returns the question for a source in which nearly every row has its own image."""
    finished = command_line("import", settings.model_copy(update={"finished": True}), workspace)
    blanks = command_line("import", settings.model_copy(update={"blanks": True}), workspace)
    return InputError(
        "Nearly every row has its own image, so nothing shows what the images are.\n"
        f"If they are whole memes, with the captions on them: {finished}\n"
        f"If they are blank templates: {blanks}"
    )


def finished_hints(workspace: str, settings: ImportSettings, entries: pa.Table) -> list[str]:
    """Suggests `--finished` if no encoder would be shown the images, or if the few of them are all different."""
    if settings.finished or settings.blanks:
        return []
    command = command_line("import", settings.model_copy(update={"finished": True}), workspace)
    blanks = pc.coalesce(entries["_template_file"], entries["template_url"], entries["template_id"])
    without_blanks = blanks.null_count == len(entries)
    if without_blanks and pc.count(entries["rendered_id"]).as_py() and pc.count(entries["boxes"]).as_py():
        return [f"These memes have no blank template. For encoders to be shown their whole images, run: {command}"]
    if pc.count_distinct(blanks.filter(pc.is_null(entries["rendered_id"]))).as_py() < max(2, len(entries)):
        return []
    return [f"Every row has its own image, taken as a blank template. If they are whole memes, run: {command}"]


def label_hints(workspace: str, settings: ImportSettings, further: Mapping[str, str]) -> list[str]:
    """`further` has a cell of each further column."""
    hints = []
    for header, field in likely_columns(list(further)).items():
        listed = parse_nested(further[header])
        if isinstance(listed, list) and len(set(map(str, listed))) < len(listed):
            column = header  # these are people's answers, and the first is no label
        else:
            column = f"{header}.0" if isinstance(listed, list) else header
        hints.append(f"To use {column!r} as {field}s: {_labels(workspace, settings, f'{field}s', {field: column})}")
    return hints


def class_hints(workspace: str, settings: ImportSettings) -> list[str]:
    return [f"To use the folders as classes: {_labels(workspace, settings, 'classes', {})}"]


def _labels(workspace: str, settings: ImportSettings, name: str, columns: dict[str, str]) -> str:
    shared = settings.model_dump(include={"id_prefix", "encoding", "decimal"})
    labels = LabelsSettings(file=settings.source, name=name, columns=settings.columns | columns, **shared)
    return command_line("labels", labels, workspace)
