"""Finished cross-validations as they are stored: a result, and every test prediction."""

from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd
import pyarrow as pa

from ..analysis.learning.by_class import class_lines
from ..analysis.learning.metrics import title_of
from ..analysis.learning.results import LearningCurve, Results
from ..analysis.learning.scoring import Ordered, Scores, scores_of
from ..corpus.labels import YES_OR_NO
from ..corpus.splits import Division, role_of
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace, json_bytes
from .leakage import read_leaks
from .summary import Summary

_UNGROUPED_SHARE = 0.9


@dataclass(frozen=True)
class Experiment(Results, Summary):
    name: str
    labels: str
    labels_digest: str
    head: str
    memes: int
    templates: int
    left_out: dict[str, int]
    untrained: list[str]
    """The encoders in these recipes whose weights are untrained."""
    fitted: int
    """The fits that this run made. The others were finished before."""
    run: str
    simulated: bool = False
    """Whether the labels come from simulated annotators."""
    unclassified: int = 0
    """Memes with a score and no class. They teach, and are not tested."""
    curve: LearningCurve | None = None
    """The best recipe's accuracy against the number of memes that it learnt from."""
    classes: list[str] = field(default_factory=lambda: list(YES_OR_NO))
    splits: Division | None = None
    """The labels' splits that it followed. Without any, it made folds."""
    folds_of: list[str] = field(default_factory=list)
    """The training splits that it made its folds of."""
    train_set: str | None = None
    train_set_digest: str | None = None
    learnt_from: int | None = None
    """The memes that fits could learn from, a part of which may have tuned them."""
    leaked: int | None = None
    """The tested memes with a copy or a relative in training. None until `leakage` has looked."""
    without_leaks: dict[str, Scores] = field(default_factory=dict)
    """By recipe: its scores on the other tested memes."""
    corpus_version: int = 0
    weighted: bool = False
    """Whether the head weighed the memes as the labels say."""
    ordered: Ordered | None = None
    fits_in: dict[str, str] = field(default_factory=dict)
    """By recipe: the folder of its fits, which also have the predictions for memes without a class."""

    @property
    def is_grouped(self) -> bool:
        """Whether enough of its memes are known to share templates for that to count."""
        return self.templates <= _UNGROUPED_SHARE * self.memes

    @property
    def method(self) -> str:
        """What the figures were measured on, in a sentence or two."""
        taught = (
            f" Only the {self.learnt_from:,} in the set {self.train_set!r} were learnt from." if self.train_set else ""
        )
        if self.splits:
            return self._split_method(self.splits) + taught
        memes = f"{self.memes:,} memes{f' of {_listed(self.folds_of)}' if self.folds_of else ''}"
        if not self.is_grouped:
            return (
                f"{memes} in random folds: {'none' if self.templates == self.memes else 'few'} are known to share a "
                f"template, so look-alikes may be on both sides. The identify command groups them.{taught}"
            )
        return f"{memes} on {self.templates:,} templates, each tested by a model that never saw its template.{taught}"

    @property
    def finding(self) -> str:
        """What the best recipe shows, in a sentence."""
        best, (low, high) = self.models[self.best], self.models[self.best].interval
        name = self.best + f", the best of {len(self.models)} recipes," * (len(self.models) > 1)
        caveats = ["simulated labels"] * self.simulated + ["untrained weights"] * bool(self.untrained)
        on = f" (on {' and '.join(caveats)})" * bool(caveats)
        if best.is_constant and not best.better_than_chance:
            return f"{name} gives every meme the same answer for {self.labels}{on}, and is {best.verdict}."
        return (
            f"{name} predicts {self.labels} {best.verdict}{on}: it is right on {best.accuracy:.1%} of {self.memes:,} "
            f"memes ({100 * low:.1f} to {100 * high:.1f}), against {self.majority:.1%} for the largest class."
        )

    @property
    def advice_on_labels(self) -> str | None:
        """What the learning curve says. Rising to the level of chance is no sign of learning."""
        if self.curve is None or (best := self.models[self.best]).better_than_chance:
            return self.curve.verdict if self.curve else None
        if best.is_constant:
            return (
                "The curve cannot tell: the model gives every meme the same answer, however many it learns from. Try "
                "another --model, or --head fusion, which weighs a rare class more."
            )
        return "Nothing shows that more labels would help: with all of them, accuracy is no better than chance."

    @property
    def notes(self) -> list[str]:
        return [*["Memes with more weight taught more."] * self.weighted, *[str(self.ordered)] * bool(self.ordered)]

    def _split_method(self, splits: Division) -> str:
        tuned = _listed(splits.tuned) if splits.tuned else "a part of that"
        stand_in = " There is no labelled test split, so these are VALIDATION figures."
        return (
            f"Fitted on {_listed(splits.learnt)}, tuned on {tuned}, and scored on the {self.memes:,} memes of "
            f"{_listed(splits.tested)}.{stand_in * (role_of(splits.tested[0]) != 'test')}"
        )

    def __str__(self) -> str:
        width = max(map(len, [*self.models, "recipe"]))
        lines = [f"{self.name}: {self.labels}, {self.head} head. {self.method}"]
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} memes with a score and no class helped to train.")
        lines += self.notes
        lines += [f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items()]
        lines.append(f"{'recipe':<{width}}  accuracy %  95% interval  shuffled")
        for recipe, result in self.models.items():
            low, high = result.interval
            lines.append(
                f"{recipe:<{width}}  {100 * result.accuracy:4.1f} ± {100 * result.stderr:<3.1f}  "
                f"{100 * low:4.1f} to {100 * high:4.1f}  {100 * result.shuffled:8.1f}  {result.verdict}"
            )
            lines += [f"  {title_of(metric)} {score}" for metric, score in result.metrics.items()]
            if scores := self.without_leaks.get(recipe):
                lines.append(f"  without the {self.leaked:,} leaked memes: {scores}")
        lines.append(f"The largest class is {self.majority:.1%}.")
        if self.splits or len(self.classes) > 2:
            best = self.models[self.best]
            lines += [
                f"By class, for {self.best}:",
                *(f"  {line}" for line in class_lines(best.per_class, best.confusion)),
            ]
        if self.splits and self.leaked is None:
            lines.append("The leakage command would find the scored memes that have a look-alike in training.")
        lines += map(str, self.differences)
        lines += filter(None, [self.advice_on_labels])
        if self.simulated:
            lines.append("The labels come from SIMULATED annotators.")
        if self.untrained:
            lines.append(f"UNTRAINED weights in {' and '.join(self.untrained)}: this says nothing of the real models.")
        return "\n".join(lines)


def _listed(splits: list[str]) -> str:
    return " and ".join(map(repr, splits))


def with_leaks(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> Experiment:
    """Adds each recipe's scores without the leaked memes, if `leakage` has looked at these splits."""
    if not experiment.splits or (leaks := read_leaks(workspace, experiment.labels)) is None:
        return experiment
    real = predictions[~predictions["shuffled"]]
    is_leaked = real["meme_id"].isin(leaks["meme_id"].to_pylist())
    others = real[~is_leaked].groupby("recipe", sort=False) if is_leaked.any() else ()
    scores = {str(recipe): scores_of(own) for recipe, own in others}
    return replace(experiment, leaked=real["meme_id"][is_leaked].nunique(), without_leaks=scores)


def save_experiment(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(predictions, preserve_index=False)
    result = f"experiments/{experiment.name}/result.json"
    workspace.delete(result)  # so that an earlier one of this name is never read with these predictions
    workspace.write(predictions_key(experiment), parquet_bytes(table))
    workspace.write(result, json_bytes(experiment.as_dict()))


def read_experiments(workspace: Workspace) -> list[Experiment]:
    """Returns the finished experiments, newest first."""
    keys = [f"experiments/{name}/result.json" for name in workspace.folders("experiments")]
    experiments = workspace.concurrently(partial(workspace.read_json, kind=Experiment), filter(workspace.exists, keys))
    return sorted(experiments, key=lambda experiment: experiment.run, reverse=True)


def read_predictions(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    frame: pd.DataFrame = read_parquet(workspace, predictions_key(experiment)).to_pandas()
    return frame


def predictions_key(experiment: Experiment) -> str:
    return f"experiments/{experiment.name}/predictions.parquet"
