"""What an experiment's recipe, or a model, answered for labelled memes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...analysis.learning.diagnostics import per_meme
from ...analysis.learning.predictions import answers_in, probabilities_in
from ...corpus.labels import class_names, labelled_memes
from ...storage.errors import InputError, suggest
from ...storage.workspace import Workspace
from ..experiment_summary import Experiment
from ..experiments import EXPERIMENTS, has_copy, read_experiments, read_predictions
from ..expressions.names import Column, Names
from ..models import MODELS, ModelCard, model_folder, read_card
from ..seen_memes import exposure_of

RIGHT = "right"
WRONG = "wrong"
PARTS = ("label", "answer", "outcome", "sureness", "probability")


@dataclass(frozen=True)
class _Given:
    """Each array has an entry for each answered meme, in the catalog's order. Classes go by their numbers."""

    rows: NDArray[np.intp]
    labels: NDArray[np.intp]
    answers: NDArray[np.intp]
    probabilities: NDArray[np.floating]


@dataclass(frozen=True)
class Answers:
    """Each of its `PARTS` is a field of the catalog, named `NAME:PART`. They are read when they are first needed."""

    name: str
    title: str
    labels: str
    classes: list[str]
    source: Experiment | ModelCard
    why_stale: str | None
    _memes: int
    _read: Callable[[], _Given]
    _find_seen: Callable[[], NDArray[np.bool_]]

    @cached_property
    def is_seen(self) -> NDArray[np.bool_]:
        """Flags the catalog's memes that were learnt from or tuned on, or whose copies were."""
        return self._find_seen()

    @cached_property
    def _given(self) -> _Given:
        return self._read()

    @property
    def scores(self) -> list[str]:
        """The fields that are worth sorting all memes by. A model's probabilities are fields of their own."""
        if not isinstance(self.source, Experiment):
            return []
        return [f"{self.name}:{'probability' if len(self.classes) == 2 else 'sureness'}"]

    def column(self, part: str) -> Column:
        if part not in PARTS:
            raise InputError(f"{self.name} has no part {part!r}. {suggest(part, PARTS)}")
        places = np.full(self._memes, -1)
        places[self._given.rows] = np.arange(len(self._given.rows))
        values = self._parts(slice(None))[part].take(pa.array(places, mask=places < 0))
        choices = {"label": self.classes, "answer": self.classes, "outcome": [WRONG, RIGHT]}
        return Column(pa.chunked_array([values]), choices.get(part, ()))

    def of_meme(self, row: int) -> dict[str, Any] | None:
        place = int(np.searchsorted(self._given.rows, row))
        if row not in self._given.rows[place : place + 1]:
            return None
        return {part: values[0].as_py() for part, values in self._parts(slice(place, place + 1)).items()}

    def confusion(self, among: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Counts the flagged memes by their label, in rows, and by the answer, in columns."""
        given = self._given
        size = len(self.classes)
        cells = (given.labels * size + given.answers)[among[given.rows]]
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def _parts(self, some: slice) -> dict[str, pa.Array]:
        labels = self._given.labels[some]
        answers = self._given.answers[some]
        probabilities = self._given.probabilities[some]
        classes = pa.array(self.classes, pa.string())
        return {
            "label": classes.take(labels),
            "answer": classes.take(answers),
            "outcome": pc.if_else(labels == answers, RIGHT, WRONG),
            "sureness": pa.array(probabilities.max(axis=1)),
            "probability": pa.array(probabilities[:, -1]),
        }


def find_answers(workspace: Workspace, names: Names) -> Iterator[Answers]:
    """Yields each model's answers for all labels with its classes, and then each experiment's, newest first."""
    classes_of = {labels: class_names(workspace, labels) for labels in names.owners["labels"]}
    count = len(names.ids)
    for model in names.owners["predictions"]:
        if model in names.refusals:
            continue
        with suppress(InputError):  # the model is being removed
            card = read_card(model_folder(workspace, model))
            why = names.present.why_stale(MODELS.inputs(workspace, model))
            for labels in (labels for labels, classes in classes_of.items() if {*classes} == {*card.classes}):
                read = partial(_of_model, names, model, labels, card.classes)
                seen = partial(_seen_by_model, workspace, names, model, card, labels)
                title = f"the {_marked('model', why)} {model} on {labels}"
                yield Answers(f"{model}/{labels}", title, labels, card.classes, card, why, count, read, seen)
    for each in read_experiments(workspace):
        memes = cache(partial(_per_meme, workspace, each))
        why = names.present.why_stale(EXPERIMENTS.inputs(workspace, each.name))
        copied = cache(partial(_copied_in_experiment, workspace, names, each))
        for recipe in each.models:
            read = partial(_of_recipe, names, memes, recipe)
            title = f"{recipe} in the {_marked('experiment', why)} {each.name}"
            yield Answers(f"{each.name}//{recipe}", title, each.labels, each.classes, each, why, count, read, copied)


def _marked(kind: str, why_stale: str | None) -> str:
    return f"STALE {kind}" if why_stale else kind


def _seen_by_model(workspace: Workspace, names: Names, model: str, card: ModelCard, labels: str) -> NDArray[np.bool_]:
    memes = labelled_memes(workspace, labels)
    seen = memes["meme_id"].filter(exposure_of(workspace, model, card, memes).has_copy)
    return np.asarray(pc.is_in(names.ids, seen))


def _copied_in_experiment(workspace: Workspace, names: Names, experiment: Experiment) -> NDArray[np.bool_]:
    if not (experiment.overlap and experiment.overlap.copies):
        return np.zeros(len(names.ids), bool)
    predictions = read_predictions(workspace, experiment)
    return np.asarray(pc.is_in(names.ids, pa.array(predictions["meme_id"][has_copy(predictions)], pa.string())))


def _per_meme(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    return per_meme(read_predictions(workspace, experiment)).drop(columns=["group", "score"])


def _of_recipe(names: Names, every: Callable[[], pd.DataFrame], recipe: str) -> _Given:
    own = every()[every()["recipe"] == recipe]
    rows = pc.index_in(pa.array(own["meme_id"]).cast(pa.string()), names.ids).fill_null(-1)
    own = own.assign(row=np.asarray(rows)).query("row >= 0").sort_values("row")
    return _Given(own["row"].to_numpy(np.intp), own["label"].to_numpy(np.intp), answers_in(own), probabilities_in(own))


def _of_model(names: Names, model: str, labels: str, classes: list[str]) -> _Given:
    def values(name: str) -> pa.ChunkedArray:
        column = names.column(name)
        assert column is not None  # only a bare name can be unknown
        return column.values

    fields = ["probability"] if len(classes) == 2 else [f"probability_{name}" for name in classes]
    memes = pd.DataFrame({field: values(f"predictions.{model}.{field}").to_numpy() for field in fields})
    memes["label"] = pc.index_in(values(f"labels.{labels}.label"), pa.array(classes)).to_numpy()
    memes = memes.dropna()
    return _Given(
        memes.index.to_numpy(np.intp), memes["label"].to_numpy(np.intp), answers_in(memes), probabilities_in(memes)
    )
