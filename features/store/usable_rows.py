"""Which rows of a ledger may be used today: those that are finished, and whose meme still has that input."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.memes import Corpus, Versions
from ...corpus.schema import as_shown
from ..views import VIEW_COLUMNS, meme_inputs
from .layout import Axis
from .ledger import DONE, Ledger


def against_corpus(corpus: Corpus, axis: Axis, rows: pa.Table) -> tuple[NDArray[np.bool_], pa.Table]:
    """Flags the meme rows that no removal or correction has outdated. Also returns them with today's `picture`."""
    amended = corpus.amendments.ids
    is_amended = np.asarray(pc.is_in(rows["id"], amended)) if len(amended) else np.zeros(len(rows), bool)
    if not is_amended.any():
        return ~is_amended, rows
    today = meme_inputs(axis.view, as_shown(corpus.look_up(rows["id"].filter(is_amended), VIEW_COLUMNS)))
    today = today.take(pc.index_in(rows["id"], today["id"]))
    is_same = np.asarray(pc.equal(today["input_hash"], rows["input_hash"]).fill_null(False))
    if axis.embedding.templates:
        pictures = pc.if_else(is_same, today["picture"], rows["picture"])
        rows = rows.set_column(rows.column_names.index("picture"), "picture", pictures)
    return is_same | ~is_amended, rows


@dataclass(frozen=True)
class Readiness:
    is_ready: NDArray[np.bool_]
    template_rows: NDArray[np.int64]
    """-1 where there is none."""
    waits: bool = False
    """Whether a row lacks only its template's vector."""


def readiness_of(ledger: Ledger, corpus: Corpus, rows: pa.Table, added: Versions) -> Readiness:
    """Tells which of some meme rows can be read, and where their templates' vectors are."""
    is_current, rows = against_corpus(corpus, ledger.embedding.rows, rows)
    is_ready = is_current & (rows["state"].to_numpy() == DONE)
    templates = ledger.embedding.templates
    if not templates:
        return Readiness(is_ready, np.full(len(rows), -1))
    pictures = pc.unique(rows["picture"].filter(is_current)).drop_null()
    found = ledger.outcomes(templates, pa.table({"id": pictures}), added)
    places = np.where(is_current, pc.index_in(rows["picture"], pictures).fill_null(-1), -1)
    template_rows = np.append(np.where(found.state == DONE, found.row, -1), -1)[places]
    return Readiness(is_ready & (template_rows >= 0), template_rows, bool((found.state != DONE).any()))
