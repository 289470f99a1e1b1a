"""Single fits of a cross-validation. Each is kept in `fits/`, under a name that covers all that went into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.humor.folds import Examples
from ..analysis.humor.heads.network import Fit
from ..analysis.humor.predictions import as_columns
from ..corpus.memes import Corpus
from ..storage.parquet import parquet_bytes, read_note, read_parquets
from ..storage.workspace import Workspace, digest

# Part of every fit's name. Raise it when a block, a head or the split changes, so that old fits are not reused.
_PROTOCOL = 3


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


def save_design(corpus: Corpus, design: pa.Table, boxes: pa.ChunkedArray) -> str:
    """Stores the labelled memes with their folds, and returns their key, which changes when one is corrected."""
    amended = corpus.amendments.table.filter(pc.is_in(corpus.amendments.ids, design["meme_id"]))
    corrections = amended.sort_by("meme_id").select(["meme_id", "corrected"]).drop_null().to_pylist()
    key = f"fits/designs/{digest(design.to_pydict(), boxes.to_pylist(), *corrections)}.parquet"
    corpus.workspace.write(key, parquet_bytes(design))
    return key


def fits_folder(design_key: str, features: list[Any], head: list[Any]) -> str:
    return f"fits/{digest(_PROTOCOL, design_key, features, head)}"


def fit_bytes(fit: Fit, ids: pa.ChunkedArray, test: Examples) -> bytes:
    """Returns a fit as it is stored: its predictions for the test memes, and what it chose."""
    predictions = {"meme_id": ids, "label": test.label, **as_columns(fit.network.probabilities(test.x))}
    return parquet_bytes(pa.table(predictions), {"validation_accuracy": fit.validation_accuracy, "chosen": fit.chosen})


def validation_accuracy(workspace: Workspace, plans: Sequence[FitPlan]) -> float:
    return fmean(read_note(workspace, plan.key)["validation_accuracy"] for plan in plans)


def read_fits(workspace: Workspace, plans: Sequence[FitPlan], design: pa.Table) -> pd.DataFrame:
    """Returns these fits' predictions as one table."""
    frames = [
        table.to_pandas().assign(
            recipe=fit.recipe, seed=fit.seed, fold=fit.fold, shuffled=fit.shuffled, share=fit.share
        )
        for fit, table in zip(plans, read_parquets(workspace, [plan.key for plan in plans]), strict=True)
    ]
    return pd.DataFrame(pd.concat(frames)).merge(design.select(["meme_id", "group", "score"]).to_pandas(), on="meme_id")
