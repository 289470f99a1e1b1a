"""Chooses among a head's settings. It sees only how each fit did on the memes that tuned it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..analysis.learning.metrics import LOSS, title_of
from ..storage.errors import InputError
from ..storage.parquet import read_note
from ..storage.workspace import Workspace

if TYPE_CHECKING:
    from ..analysis.learning.heads.fitting import Head
    from .fits import PlannedFit

_MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    value: float
    """The metric on the tuning memes, as the mean over folds."""
    folds: int
    """How many folds chose these settings."""

    @property
    def text(self) -> str:
        return settings_text(self.settings)


@dataclass(frozen=True)
class Search:
    """One recipe's."""

    tuned_by: str
    trials: list[Trial]
    """The best first."""

    def __str__(self) -> str:
        best = self.trials[0]
        folds = sum(trial.folds for trial in self.trials)
        text = f"Of {len(self.trials)} settings, the best by {title_of(self.tuned_by)} on the tuning memes is "
        text += f"{best.text}."
        if best.folds < folds:
            text += f" Each fold was tested with its own choice, and {best.folds} of {folds} chose that."
        return text


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings as JSON can hold them. Any other value becomes its `repr`."""
    return {name: _plain(value) for name, value in settings.items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or value is None or isinstance(value, int | str) else repr(value)


def candidates_of(head: "Head", tries: Mapping[str, Sequence[Any]]) -> "list[Head]":
    """Returns the head with each combination of the values. With nothing to try, that is the head itself."""
    count = math.prod(map(len, tries.values()))
    if count > _MOST_CANDIDATES:
        raise InputError(f"--try gives {count:,} combinations, and the most is {_MOST_CANDIDATES:,}. Try fewer values.")
    heads = [head.with_settings(dict(zip(tries, values, strict=True))) for values in product(*tries.values())]
    return list({repr(each.settings): each for each in heads}.values())


def choose(workspace: Workspace, fits: "Sequence[PlannedFit]", metric: str) -> "tuple[list[PlannedFit], Search]":
    """Takes one recipe's stored fits, for every candidate and fold, and returns the best for each fold.

    Of equals, it takes the one that was listed first.
    """
    notes = workspace.concurrently(lambda fit: read_note(workspace, fit.key), fits)
    table = pd.DataFrame(
        {
            "candidate": [fit.folder for fit in fits],
            "fold": [str(fit.fold) for fit in fits],
            "value": [_value(note, metric) for note in notes],
        }
    )
    merit = -table["value"] if metric == LOSS else table["value"]
    winners = [fits[int(row)] for row in merit.groupby(table["fold"], sort=False).idxmax()]
    wins = Counter(fit.folder for fit in winners)
    means = table.groupby("candidate", sort=False)["value"].mean().sort_values(ascending=metric == LOSS, kind="stable")
    settings = {fit.folder: plain_settings(fit.head.settings) for fit in fits}
    return winners, Search(metric, [Trial(settings[str(name)], mean, wins[str(name)]) for name, mean in means.items()])


def _value(note: Mapping[str, Any], metric: str) -> float:
    value = note["validation_loss"] if metric == LOSS else note["validation_metrics"].get(metric)
    if value is None:
        raise InputError(
            f"A fold's tuning memes leave {title_of(metric)} undefined, as they do when all are of one class. "
            "Use fewer --folds, or another --tune-by."
        )
    return float(value)
