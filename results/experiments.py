"""Finished cross-validations as they are stored: a result, and every test prediction."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from ..analysis.humor.results import LearningCurve, Results
from ..corpus.labels import labels_digest
from ..corpus.sets import names_in
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace, json_bytes
from .summary import Summary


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

    def as_dict(self) -> dict[str, Any]:
        return asdict(
            self, dict_factory=lambda pairs: {key: value for key, value in pairs if key != "metrics" or value}
        )

    def __str__(self) -> str:
        width = max(map(len, [*self.models, "recipe"]))
        lines = [f"{self.labels}, {self.head} head: {self.memes:,} memes on {self.templates:,} templates."]
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} memes with a score and no class helped to train.")
        lines += [f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items()]
        lines.append(f"{'recipe':<{width}}  accuracy %  95% interval  shuffled")
        for recipe, result in self.models.items():
            low, high = result.interval
            lines.append(
                f"{recipe:<{width}}  {100 * result.accuracy:4.1f} ± {100 * result.stderr:<3.1f}  "
                f"{100 * low:4.1f} to {100 * high:4.1f}  {100 * result.shuffled:8.1f}  {result.verdict}"
            )
            lines += [f"  {metric}: {score}" for metric, score in result.metrics.items()]
        lines.append(f"The larger class is {self.majority:.1%}.")
        lines += map(str, self.differences)
        if self.curve:
            lines.append(self.curve.verdict)
        if self.simulated:
            lines.append("The labels come from SIMULATED annotators.")
        if self.untrained:
            lines.append(f"UNTRAINED weights in {' and '.join(self.untrained)}: this says nothing of the real models.")
        return "\n".join(lines)


def save_experiment(workspace: Workspace, experiment: Experiment, predictions: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(predictions, preserve_index=False)
    workspace.write(f"experiments/{experiment.name}/predictions.parquet", parquet_bytes(table))
    workspace.write(f"experiments/{experiment.name}/result.json", json_bytes(experiment.as_dict()))


def read_experiments(workspace: Workspace) -> list[Experiment]:
    """Returns the finished experiments, newest first."""
    keys = [f"experiments/{name}/result.json" for name in workspace.folders("experiments")]
    experiments = workspace.concurrently(partial(workspace.read_json, kind=Experiment), filter(workspace.exists, keys))
    return sorted(experiments, key=lambda experiment: experiment.run, reverse=True)


def outdated(workspace: Workspace, experiments: list[Experiment]) -> set[str]:
    """Returns the names of those whose labels have been replaced since they ran."""
    names = {each.labels for each in experiments}.intersection(names_in(workspace, "labels"))
    current = {name: labels_digest(workspace, name) for name in names}
    return {each.name for each in experiments if each.labels_digest != current.get(each.labels)}


def read_predictions(workspace: Workspace, experiment: Experiment) -> pd.DataFrame:
    frame: pd.DataFrame = read_parquet(workspace, f"experiments/{experiment.name}/predictions.parquet").to_pandas()
    return frame
