"""What a cache holds, as text and as HTML."""

from collections.abc import Sequence
from html import escape

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.labels import LABEL_TABLES, class_names, read_labels
from ..corpus.sets import SETS, read_set
from ..corpus.splits import split_names
from ..storage.workspace import Workspace
from .cache import Cache
from .columns import count_each
from .recipes import available_blocks

_HEADERS = ("Encoder", "Coverage", "Vectors", "Weights")
_MOST_LISTED = 12
_CELL = "text-align:left;padding:0.2em 1em 0.2em 0"


def overview_text(cache: Cache) -> str:
    title, embeddings, lists = _contents(cache)
    lines = ["  {}: {}, {}, from {}".format(*row) for row in embeddings]
    return "\n".join([title, "Encoders:", *lines, *(f"{name}: {text}" for name, text in lists.items())])


def overview_html(cache: Cache) -> str:
    def row(tag: str, cells: tuple[str, ...]) -> str:
        return "<tr>" + "".join(f'<{tag} style="{_CELL}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    title, embeddings, lists = _contents(cache)
    table = "".join([row("th", _HEADERS), *(row("td", cells) for cells in embeddings)])
    paragraphs = "".join(f"<p><b>{name}:</b> {escape(text)}</p>" for name, text in lists.items())
    return f"<div><p><b>{escape(title)}</b></p><table>{table}</table>{paragraphs}</div>"


def _contents(cache: Cache) -> tuple[str, list[tuple[str, str, str, str]], dict[str, str]]:
    """Returns a title, a row for each embedding, and the lists of blocks, sets and labels."""
    workspace = cache.workspace
    memes = len(cache.corpus.read([]))
    embeddings = [
        (
            name,
            f"{len(index):,} memes ({len(index) / max(memes, 1):.0%})",
            f"{index.embedding.width} per {' and '.join(index.embedding.views)}",
            index.embedding.source + (" (UNTRAINED weights)" if index.embedding.untrained else ""),
        )
        for name, index in cache.indexes.items()
    ]
    lists = {
        "Blocks": sorted(available_blocks(cache.embeddings)),
        "Sets": [f"{name} ({len(read_set(workspace, name)):,})" for name in SETS.names(workspace)],
        "Labels": [_counted(workspace, name) for name in LABEL_TABLES.names(workspace)],
    }
    joined = {name: ", ".join(values) or "none" for name, values in lists.items()}
    return f"Features of {memes:,} memes at {workspace.url}", embeddings, joined


def _counted(workspace: Workspace, name: str) -> str:
    labels = read_labels(workspace, name)
    classes, scores = (len(labels) - labels[column].null_count for column in ("label", "score"))
    names = class_names(workspace, name)
    parts = [f"{classes:,} with a class, {scores:,} with a score"]
    parts.append(f"classes {_listed(pc.take(pa.array(names, pa.string()), labels['label']), names)}")
    splits = split_names(labels)
    if splits:
        parts.append(f"splits {_listed(labels['split'], splits)}")
    return f"{name} ({'; '.join(parts)})"


def _listed(values: pa.ChunkedArray, names: Sequence[str]) -> str:
    counts = [f"{name!r}: {count:,}" for name, count in count_each(values, names).items()]
    more = f" and {len(counts) - _MOST_LISTED:,} more" if len(counts) > _MOST_LISTED else ""
    return ", ".join(counts[:_MOST_LISTED]) + more
