"""bws simulate: what a budget would find, or a study answered by simulated annotators."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...analysis.bws.simulation import Recovery, choose, recovery
from ...analysis.bws.tuples import TUPLES_PER_TASK
from ...corpus.labels import read_labels
from ...results.studies.store import Record, Study
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ..run import Run, WorkspaceLike
from .design import add_adaptive_round
from .settings import SimulateSettings

_ANNOTATORS = 50


@dataclass(frozen=True)
class Budget(Recovery):
    per_item: float
    tasks: int
    cost: float | None


@dataclass(frozen=True)
class BudgetSummary(Summary):
    items: int
    noise: float
    tail: float
    budgets: list[Budget]
    simulated: bool = True

    def __str__(self) -> str:
        lines = [
            f"SIMULATED annotators on {self.items:,} items, with noise {self.noise:g}. The last three columns are the "
            f"share of the true top and bottom {self.tail:.0%} that is found.",
            "tuples an item    tasks       cost  reliability  counting  logit  adaptive",
        ]
        lines += [
            f"{each.per_item:14g}  {each.tasks:7,}  {'' if each.cost is None else f'{each.cost:,.2f}':>9}  "
            f"{each.reliability:11.2f}  {each.counting:8.0%}  {each.logit:5.0%}  {each.adaptive:8.0%}"
            for each in self.budgets
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class SimulationSummary(Summary):
    study: str
    added: int
    simulated: bool = True

    def __str__(self) -> str:
        return f"SIMULATED annotators added {self.added:,} judgments to the study {self.study!r}."


def simulate_study(workspace: WorkspaceLike | None, settings: SimulateSettings) -> BudgetSummary | SimulationSummary:
    """Compares budgets, which needs no workspace. Given a `study`, it has simulated annotators answer every round.

    >>> simulate_study(None, SimulateSettings(items=100, per_item=[1.5])).budgets[0].tasks
    50
    """
    if settings.study is None:
        budgets = [_budget(settings, per_item) for per_item in settings.per_item]
        return BudgetSummary(settings.items, settings.noise, settings.tail, budgets)
    with Run("bws-simulate", workspace, settings) as run:
        study = Study(run.workspace, settings.study)
        records = study.records()
        if not all(record.simulated for record in records):
            raise InputError(f"The study {study.name!r} holds real answers. Simulate one of another name.")
        truth = _truth(study, settings)
        before = len(records)
        while study.progress(records).next_step:
            new = list(_answers(study, study.wanted(records), truth, settings))
            if new:
                study.add_records(new)
                records = study.records()
            study = add_adaptive_round(study, study.plan, records)
        return run.finish(SimulationSummary(study.name, len(records) - before))


def _budget(settings: SimulateSettings, per_item: float) -> Budget:
    found = recovery(settings.items, per_item, settings.noise, settings.tail, settings.seed)
    tasks = math.ceil(per_item * settings.items / TUPLES_PER_TASK)
    cost = None if settings.price is None else round(tasks * settings.price, 2)
    return Budget(**vars(found), per_item=per_item, tasks=tasks, cost=cost)


def _truth(study: Study, settings: SimulateSettings) -> dict[str, float]:
    if settings.truth is None:
        values = np.random.default_rng([settings.seed, 0]).standard_normal(len(study.items))
        return dict(zip(study.items, values, strict=True))
    items = sorted({item for each in study.tuples if each.task not in study.withdrawn for item in each.items})
    labels: pd.DataFrame = read_labels(study.workspace, settings.truth).to_pandas().set_index("meme_id")
    known = labels["score" if labels["score"].notna().all() else "label"].astype(float).reindex(items)
    missing = list(known.index[known.isna()])
    if missing:
        raise InputError(f"The labels {settings.truth!r} lack {some_of(missing)}. Design the study on their --set.")
    return dict(zip(items, (known - known.mean()) / (known.std() or 1), strict=True))


def _answers(
    study: Study, wanted: Mapping[int, int], truth: Mapping[str, float], settings: SimulateSettings
) -> Iterator[Record]:
    rng = np.random.default_rng([settings.seed, len(study.rounds)])
    sittings = [(each, repeat) for each in study.tuples for repeat in range(wanted[each.task])]
    if not sittings:
        return
    values = np.array([[truth[item] for item in each.items] for each, _ in sittings])
    choices = choose(np.arange(values.size).reshape(values.shape), values.ravel(), settings.noise, rng)
    for (each, repeat), best, worst in zip(sittings, *choices, strict=True):
        yield Record(
            judgment_id=f"simulated-{each.tuple_id}-{repeat}",
            tuple_id=each.tuple_id,
            assignment=f"{each.task}-{repeat}",
            annotator=f"simulated-{(each.task + repeat) % _ANNOTATORS:02d}",
            items=each.items,
            best=int(best),
            worst=int(worst),
            adaptive=each.adaptive,
            simulated=True,
        )
