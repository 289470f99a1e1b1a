"""What a cache holds, as text and as HTML."""

from dataclasses import dataclass
from html import escape

from ..corpus.labels import read_labels
from ..corpus.memes import Corpus
from ..corpus.sets import names_in, read_set
from ..storage.workspace import Workspace
from .cache import Cache
from .recipes import available_blocks

_HEADERS = ("Encoder", "Coverage", "Vectors", "Weights")
_CELL = "text-align:left;padding:0.2em 1em 0.2em 0"


@dataclass(frozen=True)
class Overview:
    title: str
    encoders: list[tuple[str, str, str, str]]
    lists: dict[str, str]

    @classmethod
    def of(cls, cache: Cache) -> "Overview":
        workspace = cache.workspace
        memes = len(Corpus(workspace).read([]))
        encoders = [
            (
                name,
                f"{len(published):,} memes ({len(published) / max(memes, 1):.0%})",
                f"{published.embedding.width} per {' and '.join(published.embedding.views)}",
                published.embedding.source + " (UNTRAINED weights)" * published.embedding.untrained,
            )
            for name, published in cache.published.items()
        ]
        lists = {
            "Blocks": sorted(available_blocks(cache.embeddings)),
            "Sets": [f"{name} ({len(read_set(workspace, name)):,})" for name in names_in(workspace, "sets")],
            "Labels": [_counted(workspace, name) for name in names_in(workspace, "labels")],
        }
        joined = {name: ", ".join(values) or "none" for name, values in lists.items()}
        return cls(f"Features of {memes:,} memes at {workspace.url}", encoders, joined)

    def text(self) -> str:
        encoders = ["  {}: {}, {}, from {}".format(*row) for row in self.encoders]
        return "\n".join(
            [self.title, "Encoders:", *encoders, *(f"{name}: {text}" for name, text in self.lists.items())]
        )

    def html(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f'<{tag} style="{_CELL}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

        table = "".join([row("th", _HEADERS), *(row("td", cells) for cells in self.encoders)])
        lists = "".join(f"<p><b>{name}:</b> {escape(text)}</p>" for name, text in self.lists.items())
        return f"<div><p><b>{escape(self.title)}</b></p><table>{table}</table>{lists}</div>"


def _counted(workspace: Workspace, name: str) -> str:
    labels = read_labels(workspace, name)
    classes, scores = (len(labels) - labels[column].null_count for column in ("label", "score"))
    return f"{name} ({classes:,} with a class, {scores:,} with a score)"
