"""What `import` suggests doing next. Each hint ends in a command that can be pasted."""

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.label_files import likely_columns
from ...corpus.schema import MEME
from ...storage.tables.nested import parse_nested
from ..options import command_line
from .settings import ImportSettings, LabelsSettings

_OWN_IMAGE_SHARE = 0.9


def finished_hints(workspace: str, settings: ImportSettings, entries: pa.Table) -> list[str]:
    """Suggests `--finished` if the images would be templates of one meme each."""
    images = pc.coalesce(entries["_template_file"], entries["template_url"]).filter(pc.is_null(entries["rendered_id"]))
    distinct = pc.count_distinct(images).as_py()
    if settings.finished or distinct < max(2, _OWN_IMAGE_SHARE * len(entries)):
        return []
    command = command_line("import", settings.model_copy(update={"finished": True}), workspace)
    return [f"Nearly every row has its own image, taken as a blank template. If they are whole memes, run: {command}"]


def label_hints(workspace: str, settings: ImportSettings, memes: pa.Table) -> list[str]:
    hints = []
    for header, field in likely_columns(memes.column_names[len(MEME) :]).items():
        is_list = any(isinstance(parse_nested(cell), list) for cell in memes[header].drop_null()[:1].to_pylist())
        columns = settings.columns | {field: f"{header}.0" if is_list else header}
        labels = LabelsSettings(file=settings.source, name=f"{field}s", columns=columns, id_prefix=settings.id_prefix)
        hints.append(f"To use {columns[field]!r} as {field}s: {command_line('labels', labels, workspace)}")
    return hints
