"""evaluate: score a saved model against labels, on a split, and for each value of a column."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.by_class import ClassScores, Confusion, class_lines, confusion, per_class
from ...analysis.learning.ordering import order_by_template, order_estimates
from ...analysis.learning.predictions import as_columns, is_right, probabilities_in
from ...analysis.learning.results import beats_largest_class, verdict_of
from ...analysis.learning.scoring import Ordered, Scores, scores_of
from ...corpus.classes import is_negated
from ...corpus.labels import are_simulated, class_names, labelled_memes, read_labels
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...corpus.splits import in_splits, split_names, splits_meant, with_role
from ...results.expressions.names import values_by_id
from ...results.leakage import read_leaks
from ...results.models import count_seen, model_folder, read_model
from ...results.summary import Summary
from ...storage.errors import InputError, quoted, some_of, suggest
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary
from ..run import ClusterLike, Run, WorkspaceLike
from .inference import apply_model, model_warnings
from .settings import EvaluateSettings

_MOST_VALUES = 100


@dataclass(frozen=True)
class Evaluation(Scores, Summary):
    model: str
    labels: str
    splits: list[str]
    verdict: str
    per_class: dict[str, ClassScores]
    confusion: Confusion | None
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

    def __str__(self) -> str:
        where = f" in {some_of(self.splits)}" if self.splits else ""
        lines = [f"{self.model!r} on the {self.memes:,} memes of {self.labels!r}{where}: {self.verdict}."]
        lines.append(f"  {Scores.__str__(self)}")
        lines += [f"  {self.ordered}"] * bool(self.ordered)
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
        memes, splits = _memes_to_score(run.workspace, settings)
        model = read_model(folder := model_folder(run.workspace, settings.model))
        classes = class_names(run.workspace, settings.labels)
        merging, warnings = _match_classes(model.card.classes, classes, settings.map)
        values = values_by_id(run.workspace, settings.by, settings.labels) if settings.by else None

        found, embedded = apply_model(run, settings.model, model, memes.select(["meme_id", "group"]))
        if not found["meme_id"].isin(memes["meme_id"].filter(memes["label"].is_valid()).to_pandas()).any():
            raise InputError(
                f"None of these {len(memes):,} memes can be embedded. rejected/ in the workspace says why."
            )
        scored = memes.filter(pc.is_in(memes["meme_id"], pa.array(found["meme_id"], pa.string())))
        every = scored.select(["meme_id", "group", "label", "score"]).to_pandas()
        every = every.assign(**as_columns(probabilities_in(found) @ merging))
        predictions = _with_a_class(every)
        scores = _scores(every)
        seen = count_seen(folder, model.card, Corpus(run.workspace).captions_of(scored["meme_id"]))
        is_more_accurate, by_class = (
            beats_largest_class(predictions, is_right(predictions)),
            per_class(predictions, classes),
        )
        leaked, without_leaks = _without_leaks(run.workspace, settings.labels, every)

        if seen:
            warnings.append(f"It has SEEN {seen:,} of {len(scored):,} memes in training or tuning, which flatters it.")
        elif seen is None and model.card.labels == settings.labels:
            warnings.append("It was trained on labels of this name, and may have SEEN these memes, which flatters it.")
        if generated := len(scored) - scored[GENERATED].null_count:
            warnings.append(f"{generated:,} of these memes were GENERATED by a language model.")
        if are_simulated(run.workspace, settings.labels):
            warnings.append("These labels come from SIMULATED annotators.")
        evaluation = Evaluation(
            **vars(scores),
            model=settings.model,
            labels=settings.labels,
            splits=splits,
            verdict=verdict_of(is_more_accurate, scores.metrics.get("auroc"), by_class),
            per_class=by_class,
            confusion=confusion(predictions, classes),
            by={} if values is None else _by_value(every, values, warnings),
            leaked=leaked,
            without_leaks=without_leaks,
            seen=seen,
            skipped=len(memes) - len(scored),
            embedding=embedded,
            warnings=[*warnings, *model_warnings(run.workspace, settings.model, model)],
        )
        return run.finish(evaluation)


def _with_a_class(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions.dropna(subset="label").astype({"label": int, "group": str})


def _scores(predictions: pd.DataFrame) -> Scores:
    """Scores the memes that have a class and, with two classes, the order of all that have a score."""
    scores = scores_of(_with_a_class(predictions))
    if "probability" not in predictions:
        return scores
    found = order_estimates(templates := order_by_template(predictions).astype({"group": str}))
    values: dict[str, Any] = {metric: each.value for metric, each in found.items()}
    return replace(scores, metrics=scores.metrics | found, ordered=Ordered.of(templates), **values)


def _memes_to_score(workspace: Workspace, settings: EvaluateSettings) -> tuple[pa.Table, list[str]]:
    """Returns the labelled memes, sorted by id, and the splits that they are in."""
    memes = labelled_memes(workspace, settings.labels, settings.set, unclassified=True)
    if memes["score"].null_count or len(class_names(workspace, settings.labels)) > 2:  # there is no order to test
        memes = memes.filter(pc.is_valid(memes["label"]))
    if settings.split:
        splits = splits_meant(read_labels(workspace, settings.labels), settings.split)
    else:
        splits = with_role(memes, "test") or with_role(memes, "validation") or split_names(memes)
    memes = memes.filter(in_splits(memes, splits)) if splits else memes
    if memes["label"].null_count == len(memes):
        raise InputError(
            f"No meme has a class in {settings.labels!r}{f', in {some_of(splits)}' if splits else ''}. Check --split "
            "and --set. The predict command answers for memes without labels."
        )
    return memes, splits


def _match_classes(ours: list[str], theirs: list[str], renaming: Mapping[str, str]) -> tuple[np.ndarray, list[str]]:
    """Returns a matrix from the model's classes to the labels', and a note if it had to go by their order."""
    if unknown := sorted(renaming.keys() - set(ours)):
        raise InputError(
            f"--map names {some_of(unknown)}, and the model has no such class. {suggest(unknown[0], ours)}"
        )
    names = [renaming.get(name, name).casefold() for name in ours]
    merging = np.array([[name == each.casefold() for each in theirs] for name in names], np.float32)
    if merging.any(axis=1).all():
        return merging, []
    if len(ours) == len(theirs) == 2 and not renaming and is_negated(ours[0]) and is_negated(theirs[0]):
        note = f"The model's class {quoted(ours[1])} was taken for {quoted(theirs[1])}. If that is wrong, use --map."
        return np.eye(2, dtype=np.float32), [note]
    unmatched = [name for name, row in zip(ours, merging, strict=True) if not row.any()]
    raise InputError(
        f"The model answers {some_of(unmatched)}, and the labels' classes are {some_of(theirs, 12)}. "
        "Say which of those each stands for, with --map OLD=NEW."
    )


def _by_value(predictions: pd.DataFrame, values: "pd.Series[str]", warnings: list[str]) -> dict[str, Scores]:
    own = predictions["meme_id"].map(values)
    if len(commonest := own[predictions["label"].notna()].value_counts().index) > _MOST_VALUES:
        warnings.append(
            f"Of the column's {len(commonest):,} values, only the {_MOST_VALUES} commonest are scored apart."
        )
    return {value: _scores(predictions[own == value]) for value in commonest[:_MOST_VALUES]}


def _without_leaks(workspace: Workspace, labels: str, predictions: pd.DataFrame) -> tuple[int | None, Scores | None]:
    if (leaks := read_leaks(workspace, labels)) is None:
        return None, None
    others = predictions[~predictions["meme_id"].isin(leaks["meme_id"].to_pylist())]
    tested, left = (int(each["label"].count()) for each in (predictions, others))
    return tested - left, _scores(others) if 0 < left < tested else None
