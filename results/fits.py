"""Single fits as they are stored. Those of a cross-validation are kept in `fits/`, named by all that went into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.learning.folds import NO_CLASS, Fold
from ..analysis.learning.heads.network import Fit, Floats, Predictor
from ..analysis.learning.ordering import order_by_template
from ..analysis.learning.predictions import as_columns
from ..corpus import template_links
from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..corpus.memes import Corpus
from ..features.recipes import Recipe
from ..storage.parquet import parquet_bytes, read_note, read_parquet, read_parquets, table_digest
from ..storage.workspace import Workspace, digest
from .models import weights_bytes
from .saved_estimators import require_same_answers
from .training.defaults import templates_in

if TYPE_CHECKING:  # it takes half a second to import, and `status` needs this module
    from ..analysis.learning.heads.fitting import Head

# Part of every fit's name. Raise it when a block, a head or the split changes, so that old fits are not reused.
_PROTOCOL = 3
_ROWS_AT_ONCE = 500_000
_CHECKED_ROWS = 16


class Fits(Kind):
    name = "fit"
    patterns = ("fits/designs/{digest}.parquet", "fits/{digest}/{word}-fold{number}.parquet")
    remedy = "run memetrics cv again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        """They hold ids, classes and probabilities, and no content."""


FITS = Fits()


@dataclass(frozen=True)
class PlannedFit:
    """One fit to make, and where it is stored."""

    folder: str
    recipe: str
    head: "Head"
    fold: Fold
    shuffled: bool = False
    """Whether it learns and is tested on shuffled labels, as a baseline."""
    share: float = 1
    """The share of its training memes that it uses. It is below 1 for a learning curve."""
    features: str = ""
    """A digest of its `features_version`. Fits that have the same one can share work."""

    @property
    def key(self) -> str:
        return fit_key(self.folder, self.fold.test, seed=self.head.seed, shuffled=self.shuffled, share=self.share)


def fit_key(folder: str, test_fold: int | None, *, seed: int = 0, shuffled: bool = False, share: float = 1) -> str:
    if test_fold is None:
        name = "model"
    elif shuffled:
        name = f"shuffled{seed}-fold{test_fold}"
    elif share == 1:
        name = f"seed{seed}-fold{test_fold}"
    else:
        name = f"share{share}-seed{seed}-fold{test_fold}"
    return f"{folder}/{name}.parquet"


def plan_key(corpus: Corpus, memes: pa.Table) -> str:
    """Returns a key for a plan's memes with their labels and folds. It changes when a caption does."""
    amended = corpus.amendments.table.filter(pc.is_in(corpus.amendments.ids, memes["meme_id"]))
    corrections = amended.sort_by("meme_id").select(["meme_id", "corrected"]).drop_null().to_pylist()
    captions = pa.concat_tables(corpus.rows_of(memes["meme_id"], ["boxes"]))
    boxes = captions["boxes"].take(pc.sort_indices(captions["meme_id"]))
    return f"fits/designs/{table_digest(memes, boxes, *corrections)}.parquet"


def fits_folder(plan_key: str, features: list[Any], head: list[Any]) -> str:
    return f"fits/{digest(_PROTOCOL, plan_key, features, head)}"


def features_version(workspace: Workspace, text: str, recipe: Recipe) -> list[Any]:
    """Returns values that change whenever the recipe would give a meme other features."""
    version: list[Any] = [text, [embedding.fingerprint for embedding in recipe.embeddings.values()]]
    for embedding in recipe.embeddings.values():
        # A fingerprint leaves out the view, and only a name that the user chose can come to stand for another view.
        if {"--view", "--as"} <= set(embedding.command.split()):
            version.append(embedding.views)
    if recipe.has_context:  # a template's other captions grow as memes are added, and as templates are linked
        version.append(Corpus(workspace).stamp_of_people() + template_links.stamp_of_links(workspace))
    return version


def tested_fit_bytes(fit: Fit[Predictor], ids: pa.ChunkedArray, labels: np.ndarray, probabilities: np.ndarray) -> bytes:
    """Returns a fit's test predictions, with a note of what it chose. Memes with `NO_CLASS` are only ordered."""
    predictions = {"meme_id": ids, "label": labels.astype(np.int64), **as_columns(probabilities)}
    return parquet_bytes(pa.table(predictions), _note_on(fit))


def _note_on(fit: Fit[Predictor]) -> dict[str, Any]:
    return {name: value for name, value in vars(fit).items() if name != "network"}


def final_fit_bytes(fit: Fit[Predictor], x: Floats) -> bytes:
    """Returns a fit's weights, with a note of how it went. `x` has the features of memes that it learnt from."""
    probabilities = fit.network.probabilities(x)
    answers_alike = len(np.unique(probabilities.argmax(axis=1))) == 1
    sample = {"x": [x[:_CHECKED_ROWS].tolist()], "probabilities": [probabilities[:_CHECKED_ROWS].tolist()]}
    table = pa.table({"weights": pa.array([weights_bytes(fit.network)], pa.large_binary()), **sample})
    return parquet_bytes(table, _note_on(fit) | {"answers_alike": answers_alike})


def read_final_fit(workspace: Workspace, fit: PlannedFit) -> tuple[bytes, dict[str, Any]]:
    """Returns the weights of a fit with no test fold, and the fields of a `ModelCard` that say how it went."""
    [stored] = read_parquet(workspace, fit.key).to_pylist()
    if fit.head.own:  # the worker may lack the files of the user's code, and this process has them
        require_same_answers(
            fit.head.name, stored["weights"], np.array(stored["x"], np.float32), stored["probabilities"]
        )
    note = read_note(workspace, fit.key)
    outcome = {name: note[name] for name in ("validation_accuracy", "chosen", "has_learnt", "answers_alike")}
    return stored["weights"], outcome


def mean_on_validation(workspace: Workspace, fits: Sequence[PlannedFit], measure: str) -> float | None:
    """Returns the mean `accuracy` or `loss` of the fits on the memes that tuned them, or None if one has none."""
    values = [read_note(workspace, fit.key).get(f"validation_{measure}") for fit in fits]
    return None if None in values else fmean(values)


def read_fits(workspace: Workspace, fits: Sequence[PlannedFit], memes: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns these fits' predictions for the memes tested on their class, and how well each orders each template."""
    predictions = {}
    orders = {}
    for fit, table, scores in _tested_memes(workspace, fits, memes):
        names: dict[str, Any] = {
            "recipe": fit.recipe,
            "seed": fit.head.seed,
            "fold": fit.fold.test,
            "shuffled": fit.shuffled,
            "share": fit.share,
        }
        classified = template_links.spelt_out(table.filter(pc.field("label") != NO_CLASS).drop_columns("template"))
        predictions[fit] = classified.to_pandas().assign(**names)
        orders[fit] = _order_of(fit, table, scores).assign(**names)
    return (
        pd.concat([predictions[fit] for fit in fits], ignore_index=True),
        pd.concat([orders[fit] for fit in fits], ignore_index=True),
    )


def _tested_memes(
    workspace: Workspace, fits: Sequence[PlannedFit], memes: pa.Table
) -> Iterator[tuple[PlannedFit, pa.Table, pa.ChunkedArray]]:
    """Yields each fit, its predictions with their `group`, `template` and `score`, and the scores to put in order.

    It reads a few fits at a time, since one may have predicted millions of memes.
    """
    for fold in {fit.fold.test for fit in fits}:
        tested = memes.filter(pc.field("fold") == fold)
        if "scored" in tested.column_names:
            tested = tested.filter(tested["scored"])
        shuffled_scores = memes["score"].take(tested["stand_in"])
        own = [fit for fit in fits if fit.fold.test == fold]
        at_once = max(1, _ROWS_AT_ONCE // max(1, len(tested)))
        for start in range(0, len(own), at_once):
            some = own[start : start + at_once]
            for fit, table in zip(some, read_parquets(workspace, [fit.key for fit in some]), strict=True):
                rows = pc.index_in(table["meme_id"], tested["meme_id"])
                table = table.filter(rows.is_valid())
                rows = rows.drop_null()
                table = table.append_column("group", tested["group"].take(rows))
                table = table.append_column("template", templates_in(tested).take(rows))
                table = table.append_column("score", tested["score"].take(rows))
                yield fit, table, shuffled_scores.take(rows) if fit.shuffled else table["score"]


def _order_of(fit: PlannedFit, predictions: pa.Table, scores: pa.ChunkedArray) -> pd.DataFrame:
    """Returns `order_by_template`, which has no row where there are more than two classes, or for a learning curve."""
    memes = pa.table({"group": predictions["template"], "score": scores, "probability": predictions.column(2)})
    if "probability" not in predictions.column_names or fit.share != 1:
        memes = memes.slice(0, 0)
    return order_by_template(memes.to_pandas()).astype({"group": str})
