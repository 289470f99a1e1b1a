"""Compares the best recipes of two experiments, on the memes that both tested."""

from dataclasses import dataclass

import pandas as pd

from ..analysis.learning.results import Difference, compare
from ..storage.errors import InputError
from ..storage.workspace import Workspace
from .experiment_summary import Experiment
from .experiments import has_copy, read_predictions
from .training.overlap import OFFICIAL, WITHOUT_COPIES


@dataclass(frozen=True, kw_only=True)
class ExperimentDifference(Difference):
    memes: int
    """Those that both tested. The difference covers no others."""
    tested: tuple[int, int]
    """How many the first and the second tested in all."""
    copies: int = 0
    """How many of those that both tested have a copy in the training of either."""
    without_copies: Difference | None = None
    """The difference on the others."""

    @property
    def coverage(self) -> str:
        if self.memes == max(self.tested):
            return f"Both tested the same {self.memes:,} memes."
        return (
            f"This covers ONLY the {self.memes:,} memes that they share, of {self.tested[0]:,} and {self.tested[1]:,}."
        )

    def __str__(self) -> str:
        text = f"{super().__str__()} {self.coverage}"
        if self.copies:
            text = f"{OFFICIAL.capitalize()}: {text}"
        return f"{WITHOUT_COPIES.capitalize()}: {self.without_copies}\n{text}" if self.without_copies else text


def difference_of(workspace: Workspace, first: Experiment, second: Experiment) -> ExperimentDifference:
    ours, theirs = (_of_best(workspace, each) for each in (first, second))
    keys = [each[["meme_id", "label", "group"]].drop_duplicates() for each in (ours, theirs)]
    shared = keys[0].merge(keys[1].drop(columns="group")).set_index("meme_id")["group"]
    if shared.empty or (first.labels, first.classes) != (second.labels, second.classes):
        raise InputError(f"{first.name} and {second.name} share no labels. Compare experiments on the same ones.")
    ours, theirs = (each.drop(columns="group").join(shared, on="meme_id", how="inner") for each in (ours, theirs))
    names = _name_of_best(first), _name_of_best(second)
    copied = {*ours["meme_id"][has_copy(ours)], *theirs["meme_id"][has_copy(theirs)]}
    without_copies = None
    if 0 < len(copied) < len(shared):
        without_copies = compare(*names, ours[~ours["meme_id"].isin(copied)], theirs[~theirs["meme_id"].isin(copied)])
    return ExperimentDifference(
        **vars(compare(*names, ours, theirs)),
        memes=len(shared),
        tested=(first.memes, second.memes),
        copies=len(copied),
        without_copies=without_copies,
    )


def _name_of_best(experiment: Experiment) -> str:
    return experiment.name if experiment.answers else f"{experiment.best} in {experiment.name}"


def _of_best(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    predictions = read_predictions(workspace, experiment)
    return predictions[(predictions["recipe"] == experiment.best) & ~predictions["shuffled"]]
