"""Compares the best recipes of two experiments, on the memes that both tested."""

from dataclasses import dataclass

import pandas as pd

from ..analysis.learning.results import Difference, compare
from ..storage.errors import InputError
from ..storage.workspace import Workspace
from .experiments import Experiment, read_predictions


@dataclass(frozen=True, kw_only=True)
class ExperimentDifference(Difference):
    memes: int
    """Those that both tested. The difference covers no others."""
    tested: tuple[int, int]
    """How many the first and the second tested in all."""

    @property
    def coverage(self) -> str:
        if self.memes == max(self.tested):
            return f"Both tested the same {self.memes:,} memes."
        return (
            f"This covers ONLY the {self.memes:,} memes that they share, of {self.tested[0]:,} and {self.tested[1]:,}."
        )

    def __str__(self) -> str:
        return f"{super().__str__()} {self.coverage}"


def difference_of(workspace: Workspace, first: Experiment, second: Experiment) -> ExperimentDifference:
    ours, theirs = (_of_best(workspace, each) for each in (first, second))
    keys = [each[["meme_id", "label", "group"]].drop_duplicates() for each in (ours, theirs)]
    shared = keys[0].merge(keys[1].drop(columns="group")).set_index("meme_id")["group"]
    if shared.empty or (first.labels, first.classes) != (second.labels, second.classes):
        raise InputError(f"{first.name} and {second.name} share no labels. Compare experiments on the same ones.")
    ours, theirs = (each.drop(columns="group").join(shared, on="meme_id", how="inner") for each in (ours, theirs))
    difference = compare(f"{first.best} in {first.name}", f"{second.best} in {second.name}", ours, theirs)
    return ExperimentDifference(**vars(difference), memes=len(shared), tested=(first.memes, second.memes))


def _of_best(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    predictions = read_predictions(workspace, experiment)
    return predictions[(predictions["recipe"] == experiment.best) & ~predictions["shuffled"]]
