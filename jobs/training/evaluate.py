"""evaluate: score a saved model against labels, on a split, and for each value of a column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.by_class import class_lines
from ...analysis.learning.predictions import as_columns, probabilities_in
from ...analysis.learning.scores import Scores, score_answers
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...results.expressions.names import values_by_id
from ...results.leakage import read_leaks
from ...results.models import ModelCard, count_seen, model_folder, read_model
from ...results.summary import Summary
from ...results.training.class_matching import match_classes
from ...storage.errors import InputError, quoted, some_of
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary
from ..run import ClusterLike, Run, WorkspaceLike
from .inference import apply_model, model_warnings
from .inputs import Inputs, load_for_evaluate
from .settings import EvaluateSettings

_MOST_VALUES = 100


@dataclass(frozen=True)
class Evaluation(Scores, Summary):
    model: str
    labels: str
    splits: list[str]
    by: dict[str, Scores]
    """The scores for each value of the column, the commonest first."""
    leaked: int | None
    """The scored memes with a copy or a relative in the labels' training split. None until `leakage` has looked."""
    without_leaks: Scores | None
    seen: int | None
    """The scored memes that the model learnt from or was tuned on. None if it has no record of that."""
    skipped: int
    """Memes that lack something that the recipe needs."""
    embedding: EmbedSummary
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"verdict": self.verdict}

    def __str__(self) -> str:
        where = f" in {some_of(self.splits)}" if self.splits else ""
        lines = [f"{self.model!r} on the {self.memes:,} memes of {self.labels!r}{where}: {self.verdict}."]
        lines.append(f"  {Scores.__str__(self)}")
        if self.ordered:
            lines.append(f"  {self.ordered}")
        if self.without_leaks:
            lines.append(f"  without the {self.leaked:,} leaked memes: {self.without_leaks}")
        lines += [f"  {line}" for line in class_lines(self.per_class, self.confusion)]
        lines += [f"{quoted(value)}, {scores.memes:,} memes: {scores}" for value, scores in self.by.items()]
        if self.skipped:
            lines.append(f"Skipped {self.skipped:,} memes without a vector. rejected/ in the workspace says why.")
        return "\n".join([*lines, *self.warnings])


def evaluate(workspace: WorkspaceLike, settings: EvaluateSettings, cluster: ClusterLike = None) -> Evaluation:
    """Scores a saved model on labelled memes, embedding what is missing. It says if the model has seen any of them.

    >>> evaluate("my-memes", EvaluateSettings(model="first", labels="humor", by="template"), cluster).by["t0"].memes
    4
    """
    with Run("evaluate", workspace, settings, cluster) as run:
        inputs, splits = load_for_evaluate(run.workspace, settings)
        folder = model_folder(run.workspace, settings.model)
        model = read_model(folder)
        class_matrix, warnings = match_classes(model.card.classes, inputs.labels.classes, settings.map)
        values = values_by_id(run.workspace, settings.by, settings.labels) if settings.by else None

        predictions, embedded = apply_model(run, settings.model, model, inputs.memes.select(["meme_id", "group"]))
        scored = _memes_with_predictions(inputs.memes, predictions)
        answers = _answers(scored, predictions, class_matrix)

        seen = count_seen(folder, model.card, Corpus(run.workspace).captions_of(scored["meme_id"]))
        warnings += _data_warnings(inputs, scored, model.card, seen)
        by_value, value_warnings = _score_by_value(answers, values)
        leaked, without_leaks = _score_without_leaks(run.workspace, settings.labels, answers)
        evaluation = Evaluation(
            **vars(score_answers(answers, inputs.labels.classes)),
            model=settings.model,
            labels=settings.labels,
            splits=splits,
            by=by_value,
            leaked=leaked,
            without_leaks=without_leaks,
            seen=seen,
            skipped=len(inputs.memes) - len(scored),
            embedding=embedded,
            warnings=warnings + value_warnings + model_warnings(run.workspace, settings.model, model),
        )
        return run.finish(evaluation)


def _memes_with_predictions(memes: pa.Table, predictions: pd.DataFrame) -> pa.Table:
    scored = memes.filter(pc.is_in(memes["meme_id"], pa.array(predictions["meme_id"], pa.string())))
    if scored["label"].null_count == len(scored):
        raise InputError(f"None of these {len(memes):,} memes can be embedded. rejected/ in the workspace says why.")
    return scored


def _answers(memes: pa.Table, predictions: pd.DataFrame, class_matrix: np.ndarray) -> pd.DataFrame:
    """Returns each meme's label beside its probability of each of the labels' classes. Both tables are sorted by id."""
    labels: pd.DataFrame = memes.select(["meme_id", "group", "label", "score"]).to_pandas()
    return labels.assign(**as_columns(probabilities_in(predictions) @ class_matrix))


def _data_warnings(inputs: Inputs, scored: pa.Table, card: ModelCard, seen: int | None) -> list[str]:
    warnings = []
    if seen:
        warnings.append(f"It has SEEN {seen:,} of {len(scored):,} memes in training or tuning, which flatters it.")
    elif seen is None and card.labels == inputs.labels.name:
        warnings.append("It was trained on labels of this name, and may have SEEN these memes, which flatters it.")
    generated = len(scored) - scored[GENERATED].null_count
    if generated:
        warnings.append(f"{generated:,} of these memes were GENERATED by a language model.")
    if inputs.simulated:
        warnings.append("These labels come from SIMULATED annotators.")
    return warnings


def _score_by_value(answers: pd.DataFrame, values: "pd.Series[str] | None") -> tuple[dict[str, Scores], list[str]]:
    """Returns the scores for each value of a column, and a warning if there are too many to score them all."""
    if values is None:
        return {}, []
    value_of_row = answers["meme_id"].map(values)
    commonest = value_of_row[answers["label"].notna()].value_counts().index
    scores = {value: score_answers(answers[value_of_row == value]) for value in commonest[:_MOST_VALUES]}
    if len(commonest) <= _MOST_VALUES:
        return scores, []
    return scores, [f"Of the column's {len(commonest):,} values, only the {_MOST_VALUES} commonest are scored apart."]


def _score_without_leaks(workspace: Workspace, labels: str, answers: pd.DataFrame) -> tuple[int | None, Scores | None]:
    """Returns how many of the memes are leaked and, unless that is all or none, the scores of the others."""
    leaks = read_leaks(workspace, labels)
    if leaks is None:
        return None, None
    others = answers[~answers["meme_id"].isin(leaks["meme_id"].to_pylist())]
    left = int(others["label"].count())
    leaked = int(answers["label"].count()) - left
    if not leaked or not left:
        return leaked, None
    return leaked, score_answers(others)
