"""Single fits of a cross-validation. Each is kept in `fits/`, under a name that covers all that went into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.learning.folds import NO_CLASS
from ..analysis.learning.heads.network import Fit
from ..analysis.learning.ordering import order_by_template
from ..analysis.learning.predictions import as_columns
from ..corpus.memes import Corpus
from ..corpus.template_links import spelt_out
from ..storage.parquet import parquet_bytes, read_note, read_parquets, table_digest
from ..storage.workspace import Workspace, digest

# Part of every fit's name. Raise it when a block, a head or the split changes, so that old fits are not reused.
_PROTOCOL = 3
_NAMES = ("recipe", "seed", "fold", "shuffled", "share")
_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class FitPlan:
    folder: str
    recipe: str
    fold: int
    """The one that it is tested on. It validates on the next."""
    seed: int = 0
    shuffled: bool = False
    share: float = 1
    """How many of the memes that it could learn from it does."""

    @property
    def key(self) -> str:
        kind = "shuffled" if self.shuffled else "seed" if self.share == 1 else f"share{self.share}-seed"
        return f"{self.folder}/{kind}{self.seed}-fold{self.fold}.parquet"


def design_key(corpus: Corpus, design: pa.Table) -> str:
    """Returns a name for the labelled memes with their folds, which changes when one is corrected."""
    amended = corpus.amendments.table.filter(pc.is_in(corpus.amendments.ids, design["meme_id"]))
    corrections = amended.sort_by("meme_id").select(["meme_id", "corrected"]).drop_null().to_pylist()
    memes = pa.concat_tables(corpus.captions_of(design["meme_id"]))
    boxes = memes["boxes"].take(pc.sort_indices(memes["meme_id"]))
    return f"fits/designs/{table_digest(design, boxes, *corrections)}.parquet"


def fits_folder(design_key: str, features: list[Any], head: list[Any]) -> str:
    return f"fits/{digest(_PROTOCOL, design_key, features, head)}"


def fit_bytes(fit: Fit, ids: pa.ChunkedArray, labels: np.ndarray, probabilities: np.ndarray) -> bytes:
    """Returns a fit as it is stored: its predictions, and what it chose. Memes with `NO_CLASS` are only ordered."""
    predictions = {"meme_id": ids, "label": labels.astype(np.int64), **as_columns(probabilities)}
    return parquet_bytes(pa.table(predictions), {"validation_accuracy": fit.validation_accuracy, "chosen": fit.chosen})


def validation_accuracy(workspace: Workspace, plans: Sequence[FitPlan]) -> float:
    return fmean(read_note(workspace, plan.key)["validation_accuracy"] for plan in plans)


def read_fits(workspace: Workspace, plans: Sequence[FitPlan], design: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns these fits' predictions for the memes tested on their class, and how well each orders each template."""
    predictions, templates = {}, {}
    for fold in {plan.fold for plan in plans}:  # one at a time, since a fit may have predicted millions
        memes = design.filter(pc.field("fold") == fold)
        shuffled_scores = design["score"].take(memes["stand_in"])
        own, at_once = [plan for plan in plans if plan.fold == fold], max(1, _ROWS_AT_ONCE // len(memes))
        for some in (own[start : start + at_once] for start in range(0, len(own), at_once)):
            for plan, table in zip(some, read_parquets(workspace, [plan.key for plan in some]), strict=True):
                rows, names = (
                    pc.index_in(table["meme_id"], memes["meme_id"]),
                    {name: getattr(plan, name) for name in _NAMES},
                )
                table = table.append_column("group", memes["group"].take(rows)).append_column(
                    "score", memes["score"].take(rows)
                )
                predictions[plan] = spelt_out(table.filter(pc.field("label") != NO_CLASS)).to_pandas().assign(**names)
                scores = shuffled_scores.take(rows) if plan.shuffled else table["score"]
                templates[plan] = _order_of(table, scores, plan).assign(**names)
    ordered = [pd.concat([frames[plan] for plan in plans], ignore_index=True) for frames in (predictions, templates)]
    return ordered[0], ordered[1]


def _order_of(predictions: pa.Table, scores: pa.ChunkedArray, plan: FitPlan) -> pd.DataFrame:
    """Returns `order_by_template`, which has no row where there are more than two classes, or for a learning curve."""
    has_order = "probability" in predictions.column_names and plan.share == 1
    memes = pa.table({"group": predictions["group"], "score": scores, "probability": predictions.column(2)})
    return order_by_template(memes[: None if has_order else 0].to_pandas()).astype({"group": str})
