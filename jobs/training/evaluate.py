"""evaluate: score a saved model against labels, on a split, and for each value of a column."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.by_class import ClassScores, Confusion, class_lines, confusion, per_class
from ...analysis.humor.predictions import as_columns, is_right, probabilities_in
from ...analysis.humor.results import beats_largest_class, verdict_of
from ...analysis.humor.scoring import Scores, scores_of
from ...corpus.classes import is_negated
from ...corpus.labels import are_simulated, class_names, labelled_memes, read_labels
from ...corpus.splits import in_splits, split_names, splits_meant, with_role
from ...results.expressions.names import Names
from ...results.leakage import read_leaks
from ...results.models import model_folder, read_model, seen_by
from ...results.summary import Summary
from ...storage.errors import InputError, quoted, some_of, suggest
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary
from ..run import ClusterLike, Run, WorkspaceLike
from .applying import apply_model, model_warnings
from .settings import EvaluateSettings

_MOST_VALUES = 100
_NO_VALUE = "(none)"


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
        values = _values(run.workspace, settings.by, settings.labels) if settings.by else None

        found, embedded = apply_model(run, settings.model, model, memes.select(["meme_id", "group"]))
        if found.empty:
            raise InputError(
                f"None of these {len(memes):,} memes can be embedded. rejected/ in the workspace says why."
            )
        scored = memes.filter(pc.is_in(memes["meme_id"], pa.array(found["meme_id"], pa.string())))
        predictions = scored.select(["meme_id", "group", "label"]).to_pandas()
        predictions = predictions.assign(**as_columns(probabilities_in(found) @ merging))
        scores, seen = scores_of(predictions), seen_by(folder, model.card, scored)
        is_more_accurate, by_class = (
            beats_largest_class(predictions, is_right(predictions)),
            per_class(predictions, classes),
        )
        leaked, without_leaks = _without_leaks(run.workspace, settings.labels, predictions)

        if seen is not None and seen.any():
            warnings.append(f"It has SEEN {seen.sum():,} of these memes in training or tuning, which flatters it.")
        elif seen is None and model.card.labels == settings.labels:
            warnings.append("It was trained on labels of this name, and may have SEEN these memes, which flatters it.")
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
            by={} if values is None else _by_value(predictions, values, warnings),
            leaked=leaked,
            without_leaks=without_leaks,
            seen=None if seen is None else int(seen.sum()),
            skipped=len(memes) - len(scored),
            embedding=embedded,
            warnings=[*warnings, *model_warnings(run.workspace, settings.model, model)],
        )
        return run.finish(evaluation)


def _memes_to_score(workspace: Workspace, settings: EvaluateSettings) -> tuple[pa.Table, list[str]]:
    """Returns the labelled memes, sorted by id, and the splits that they are in."""
    memes = labelled_memes(workspace, settings.labels, settings.set)
    if settings.split:
        splits = splits_meant(read_labels(workspace, settings.labels), settings.split)
    else:
        splits = with_role(memes, "test") or with_role(memes, "validation") or split_names(memes)
    if not len(memes := memes.filter(in_splits(memes, splits)) if splits else memes):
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


def _values(workspace: Workspace, name: str, labels: str) -> "pd.Series[str]":
    """Returns each meme's value of a column, as text, by id."""
    names = Names(workspace, None, [name])
    try:
        column = names.column(name)
    except InputError:
        if name not in ("label", "split", "leaked"):
            raise
        column = names.column(f"labels.{labels}.{name}")  # of several labels' own, these are meant
    if column is None or pa.types.is_nested(column.values.type):
        raise InputError(f"There is no column {quoted(name)} with one value a meme. {names.suggestion(name)}")
    return pd.Series(column.values.cast(pa.string()).fill_null(_NO_VALUE).to_pylist(), names.ids.to_pylist())


def _by_value(predictions: pd.DataFrame, values: "pd.Series[str]", warnings: list[str]) -> dict[str, Scores]:
    own = predictions["meme_id"].map(values)
    if len(commonest := own.value_counts().index) > _MOST_VALUES:
        warnings.append(
            f"Of the column's {len(commonest):,} values, only the {_MOST_VALUES} commonest are scored apart."
        )
    return {value: scores_of(predictions[own == value]) for value in commonest[:_MOST_VALUES]}


def _without_leaks(workspace: Workspace, labels: str, predictions: pd.DataFrame) -> tuple[int | None, Scores | None]:
    if (leaks := read_leaks(workspace, labels)) is None:
        return None, None
    others = predictions[~predictions["meme_id"].isin(leaks["meme_id"].to_pylist())]
    return len(predictions) - len(others), scores_of(others) if 0 < len(others) < len(predictions) else None
