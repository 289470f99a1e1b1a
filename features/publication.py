"""Labelled memes as a data set for others. It holds no image, annotator or vote."""

from importlib.metadata import version

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.humor.folds import grouped_folds
from ..corpus.labels import are_simulated
from ..corpus.memes import Corpus
from ..corpus.schema import captions
from ..storage.errors import InputError
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace

_DATA, _CARD = "memes.parquet", "README.md"
_COLUMNS = {
    "meme_id": "The meme's id",
    "template": "The template's name",
    "template_id": "The SHA-256 of the blank image",
    "caption": "The boxes, joined by spaces",
    "boxes": "The captions, in order",
    "label": "The class: 1 or 0, where there is one",
    "score": "The real-valued score, where there is one",
    "anchors": "The words that annotators found funny, each with its count",
    "fold": "The fold, from 0. No template is in two",
}


def publish_dataset(workspace: Workspace, labels: str, memes: pa.Table, folds: int, target: Workspace) -> None:
    has_class = np.asarray(pc.is_valid(memes["label"]))
    table = memes.append_column("caption", captions(memes["boxes"]))
    table = table.append_column("fold", [grouped_folds(memes["group"].to_numpy(), folds, has_class)])
    table = table.select([name for name in _COLUMNS if name in table.column_names])
    corpus = Corpus(workspace).read(["synthetic"])
    synthetic = pc.sum(corpus["synthetic"].filter(pc.is_in(corpus["meme_id"], memes["meme_id"])), min_count=0).as_py()
    card = [
        f"# {labels}",
        "",
        f"{len(table):,} memes on {len(pc.unique(memes['group'])):,} templates, in {folds} folds. {has_class.sum():,} "
        f"have a class, {pc.sum(table['label']).as_py():,} of them 1. Made with memetrics {version('memetrics')}.",
        *([f"\n**{synthetic:,} of these memes are SYNTHETIC.**"] if synthetic else []),
        *(["\n**The labels come from SIMULATED annotators.**"] if are_simulated(workspace, labels) else []),
        "",
        "| Column of `memes.parquet` | Holds |",
        "|---|---|",
        *(f"| `{name}` | {_COLUMNS[name]} |" for name in table.column_names),
        "",
        "Test on whole folds: memes on one template resemble each other. Captions may be offensive.",
        "",
        "## For the publisher to fill in",
        "",
        "- Where and when the memes were collected:",
        "- Who labelled them, on what instructions and for what pay:",
        "- Licence, and how to cite:",
    ]
    _require_no_other(table, target)
    target.write(_DATA, parquet_bytes(table))
    target.create(_CARD, "\n".join([*card, ""]).encode())  # one that is there may have been filled in


def _require_no_other(table: pa.Table, target: Workspace) -> None:
    """Refuses a folder with another data set, since a card must never stand beside data that it does not describe."""
    is_taken = (
        read_parquet(target, _DATA).to_pydict() != table.to_pydict() if target.exists(_DATA) else target.exists(_CARD)
    )
    if is_taken:
        raise InputError(f"{target.url} holds another {_DATA} or {_CARD}. Publish to a new folder, or remove both.")
