"""Finished experiments as they are stored: a result, and every test prediction."""

from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa

from ..analysis.learning.results import score_recipes
from ..analysis.learning.scores import real_and_shuffled, score
from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind
from ..features.inputs import inputs_of_labelled_memes
from ..features.recipes import available_blocks
from ..features.store.layout import read_embeddings
from ..storage.checks import Check
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace, json_bytes
from .experiment_summary import Experiment
from .leakage import cleared_by_leakage
from .training.person import person_on

HAS_COPY = "has_copy"
"""The column of predictions on a split that flags the memes with a copy in training."""


class Experiments(Kind):
    name = "experiment"
    patterns = ("experiments/{name}/result.json", "experiments/{name}/predictions.parquet")
    remedy = "run memetrics cv again"
    renewed_by = "cv"
    removed_with = ("experiment",)

    def erase(self, eraser: Eraser) -> None:
        """They hold ids, classes and probabilities, and no content."""

    def checks(self, workspace: Workspace) -> list[Check]:
        keys = [pattern.format(name=name) for name in self.names(workspace) for pattern in self.patterns]
        return [Check(key, self.remedy) for key in keys]

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        experiment = workspace.read_json(self.key(name), Experiment)
        return experiment.made_from or _inputs_by_name(workspace, experiment)


EXPERIMENTS = Experiments()


def _inputs_by_name(workspace: Workspace, experiment: Experiment) -> list[Input]:
    """Without a record, an experiment still names what it used."""
    inputs = inputs_of_labelled_memes(experiment.labels)
    if experiment.train_set:
        inputs.append(Input("set", experiment.train_set))
    used = {block.strip() for recipe in experiment.models for block in recipe.split("+")}
    blocks = available_blocks(read_embeddings(workspace))
    return inputs + [
        Input("encoder", block.embedding) for name, block in blocks.items() if name in used and block.embedding
    ]


def with_leaks(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> Experiment:
    """Adds each recipe's scores without the leaked memes, if `leakage` has looked at these splits."""
    real, _ = real_and_shuffled(predictions)
    cleared = None
    if experiment.splits:
        cleared = cleared_by_leakage(workspace, experiment.labels, real["meme_id"].unique())
    if cleared is None:  # any figures that it has are of pairs which no longer hold
        return replace(experiment, leaked=None, uncompared=0, without_leaks={})
    without_leaks = {}
    if cleared.leaked or cleared.unknown:
        for recipe, others in real[real["meme_id"].isin(cleared.ids)].groupby("recipe", sort=False):
            without_leaks[str(recipe)] = score(others)
    return replace(experiment, leaked=cleared.leaked, uncompared=cleared.unknown, without_leaks=without_leaks)


def has_copy(predictions: pd.DataFrame) -> "pd.Series[bool]":
    """Flags the predictions for memes that have a copy in training."""
    return predictions[HAS_COPY] if HAS_COPY in predictions else pd.Series(False, predictions.index)


def store_experiment(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> Experiment:
    """Adds the figures that every experiment gets, however its predictions were made. Stores it, and returns it."""
    is_copy = has_copy(predictions)
    if is_copy.any() and not is_copy.all():
        without_copies = score_recipes(predictions[~is_copy], experiment.classes)
        experiment = replace(experiment, without_copies=without_copies)
    leading = predictions[~is_copy] if experiment.without_copies else predictions
    experiment = replace(experiment, person=person_on(workspace, experiment.labels, leading))
    experiment = with_leaks(workspace, experiment, predictions)
    _save(workspace, experiment, predictions)
    return experiment


def _save(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(predictions, preserve_index=False)
    result = EXPERIMENTS.key(experiment.name)
    workspace.delete(result)  # so that an earlier one of this name is never read with these predictions
    workspace.write(predictions_key(experiment), parquet_bytes(table))
    workspace.write(result, json_bytes(experiment.as_dict()))


def read_experiments(workspace: Workspace) -> list[Experiment]:
    """Returns the finished experiments, newest first."""
    keys = [key for key in EXPERIMENTS.keys(workspace) if key.endswith(".json")]
    experiments = workspace.concurrently(partial(workspace.read_json, kind=Experiment), keys)
    return sorted(experiments, key=lambda experiment: experiment.run, reverse=True)


def read_predictions(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    frame: pd.DataFrame = read_parquet(workspace, predictions_key(experiment)).to_pandas()
    return frame


def predictions_key(experiment: Experiment) -> str:
    return f"experiments/{experiment.name}/predictions.parquet"
