"""bws design: the first round of a study, and each adaptive round after it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.bws.adaptive import FIRST_ROUND_TUPLES_PER_ITEM, next_tuples
from ...analysis.bws.judgments import judgments_of
from ...analysis.bws.rules import called_not_english
from ...analysis.bws.tuples import PAPER_TUPLES_PER_ITEM, TUPLE_SIZE, TUPLES_PER_TASK, design_tuples
from ...corpus.drawing import with_text_beneath
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED, template_groups
from ...corpus.sets import select_memes
from ...results.studies.look import has_begun, memes_as_shown
from ...results.studies.store import STUDIES, Plan, Record, Study, start_study
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace
from ..run import Run, WorkspaceLike
from .settings import DesignSettings

log = logging.getLogger(__name__)

_PAPER_TEMPLATES = 100
_PAPER_CAPTIONS = 75
_MORE_TUPLES_PER_ITEM = 0.5
_FIXED_AT_THE_START = {"set", "templates", "captions", "repeats", "seed"}


@dataclass(frozen=True)
class DesignSummary(Summary):
    study: str
    memes: int
    rounds: int
    tuples: int
    added: int
    """The tuples that this run made."""
    tasks: int
    """Over the whole budget, times the annotators for each."""
    open_tasks: int
    cost: float | None
    next_step: str | None
    text_beneath: list[str]
    """The memes whose caption will be shown beneath the picture. Once the study has begun, they are not listed."""

    def __str__(self) -> str:
        rounds = f" in {self.rounds} rounds" if self.rounds > 1 else ""
        cost = "" if self.cost is None else f", which cost {self.cost:,.2f}"
        lines = [
            f"The study {self.study!r} has {self.memes:,} memes in {self.tuples:,} tuples{rounds}, {self.added:,} of "
            f"them new. It takes {self.tasks:,} tasks in all{cost}."
        ]
        if self.text_beneath:
            lines.append(
                f"For {len(self.text_beneath):,} of the memes, annotators will see the text BENEATH the picture, "
                f"not on it: {some_of(self.text_beneath, 3)}. It has no known place, or is too long for its place. "
                "To change that, run `memetrics positions FILE` or `memetrics fetch` before you serve or export the "
                "study. From then on it keeps its look."
            )
        return "\n".join([*lines, self.next_step or "All are answered."])


def design_study(workspace: WorkspaceLike, settings: DesignSettings) -> DesignSummary:
    """Starts a study unless it is there. With `adaptive`, it adds the next round once the last is answered.

    >>> design_study("my-memes", DesignSettings(study="second")).tuples
    36
    """
    with Run("bws-design", workspace, settings) as run:
        is_new = settings.study not in STUDIES.names(run.workspace) and _start(run.workspace, settings)
        study = Study(run.workspace, settings.study)
        _require_same_design(study, settings)
        known = 0 if is_new else len(study.tuples)
        records = study.records()
        plan = _plan_of_rounds(study, settings) if settings.adaptive else study.plan
        if "tail" in settings.model_fields_set and settings.tail != plan.tail:
            log.warning("The study keeps its tail of %g. --tail counts only when --adaptive sets a budget.", plan.tail)
        if settings.adaptive and not any(study.wanted(records).values()):
            study = add_adaptive_round(study, plan, records)
        progress = study.progress(records)
        rounds, rest = divmod(max(0, plan.budget - len(study.tuples)), plan.per_round or 1)
        to_come = rounds * math.ceil(plan.per_round / TUPLES_PER_TASK) + math.ceil(rest / TUPLES_PER_TASK)
        tasks = progress.tasks + to_come * plan.repeats
        summary = DesignSummary(
            study=study.name,
            memes=progress.memes,
            rounds=len(study.rounds),
            tuples=len(study.tuples),
            added=len(study.tuples) - known,
            tasks=tasks,
            open_tasks=progress.open_tasks,
            cost=None if settings.price is None else round(tasks * settings.price, 2),
            next_step=progress.next_step,
            text_beneath=[] if has_begun(study) else with_text_beneath(run.workspace, memes_as_shown(study).values()),
        )
        return run.finish(summary)


def _start(workspace: Workspace, settings: DesignSettings) -> bool:
    ids = _sample(workspace, settings)
    per_item = settings.per_item or PAPER_TUPLES_PER_ITEM
    tuples = design_tuples(len(ids), FIRST_ROUND_TUPLES_PER_ITEM if settings.adaptive else per_item, seed=settings.seed)
    design = settings.model_dump(include=_FIXED_AT_THE_START) | {"per_item": per_item, "adaptive": settings.adaptive}
    plan = Plan(design, settings.repeats, budget=len(tuples), seed=settings.seed)
    if settings.adaptive:
        plan = _with_budget(plan, math.ceil(per_item * len(ids)), settings)
    return start_study(workspace, settings.study, plan, ids[tuples].tolist())


def _sample(workspace: Workspace, settings: DesignSettings) -> np.ndarray:
    memes = select_memes(workspace, settings.set, ["template", "template_id", "rendered_id", "boxes", GENERATED])
    if not settings.set:  # people are paid to rate generated memes only on purpose
        memes = memes.filter(pc.field(GENERATED).is_null())
    has_image = pc.or_(pc.is_valid(memes["template_id"]), pc.is_valid(memes["rendered_id"]))
    pool = pd.DataFrame({"id": memes["meme_id"], "group": template_groups(memes)})[has_image.to_numpy()]
    advice = "Import them with --images, or run `memetrics fetch`."
    if len(pool) < TUPLE_SIZE:
        raise InputError(f"A study needs {TUPLE_SIZE} memes with an image, and there are {len(pool)}. {advice}")
    if len(pool) < len(memes):
        log.warning("Leaving out %d memes that have no image. %s", len(memes) - len(pool), advice)
    pool = pool.sort_values("id").sample(frac=1, random_state=settings.seed)
    if settings.templates or settings.captions or len(pool) > _PAPER_TEMPLATES * _PAPER_CAPTIONS:
        pool = pool.groupby("group").head(settings.captions or _PAPER_CAPTIONS)
        # Full templates come first, and in random order, however many memes each has to spare.
        sizes = pool.groupby("group").size().sample(frac=1, random_state=settings.seed)
        pool = pool[pool["group"].isin(sizes.nlargest(settings.templates or _PAPER_TEMPLATES).index)]
    _require_authors_hidden(memes.filter(pc.is_in(memes["meme_id"], pa.array(pool["id"], pa.string()))))
    return np.sort(pool["id"].to_numpy())


def _require_authors_hidden(memes: pa.Table) -> None:
    """Beside generated memes, which are drawn on blanks, a finished image shows that a person made it."""
    generated = len(memes) - memes[GENERATED].null_count
    if not generated:
        return
    finished = memes.filter(pc.field("template_id").is_null() | pc.field("boxes").is_null())
    if len(finished):
        raise InputError(
            f"The set has generated memes, and {len(finished):,} that have only a finished image, such as "
            f"{some_of(finished['meme_id'].to_pylist(), 3)}. Annotators would see which were made by people. Leave "
            "those out of the set, with: template_id IS NOT NULL AND caption IS NOT NULL"
        )
    log.warning("%d of the study's memes are GENERATED, so all are drawn on their blank templates.", generated)


def _require_same_design(study: Study, settings: DesignSettings) -> None:
    given = settings.model_dump(
        include=_FIXED_AT_THE_START | (set() if settings.adaptive else {"per_item"}),
        exclude_unset=True,
        exclude_none=True,
    )
    changed = [key for key, value in given.items() if study.plan.design.get(key) != value]
    if changed:
        raise InputError(
            f"The study {study.name!r} was designed with another --{changed[0].replace('_', '-')}, and its answers "
            "belong to that design. Choose another --study name."
        )


def _plan_of_rounds(study: Study, settings: DesignSettings) -> Plan:
    if not study.items:
        raise InputError(f"The study {study.name!r} was made from a file, so it has no design to add rounds to.")
    if settings.per_item is None and study.plan.per_round:
        return study.plan
    per_item = settings.per_item or study.plan.design["per_item"] + _MORE_TUPLES_PER_ITEM
    budget = math.ceil(per_item * len(study.items))
    return study.plan if budget <= study.plan.budget else _with_budget(study.plan, budget, settings, len(study.tuples))


def _with_budget(plan: Plan, budget: int, settings: DesignSettings, spent: int | None = None) -> Plan:
    left = budget - (plan.budget if spent is None else spent)
    per_round = TUPLES_PER_TASK * math.ceil(left / settings.rounds / TUPLES_PER_TASK)
    tail = settings.tail if "tail" in settings.model_fields_set else plan.tail
    return replace(plan, budget=budget, per_round=per_round, tail=tail)


def add_adaptive_round(study: Study, plan: Plan, records: Sequence[Record]) -> Study:
    """Returns the study with one more round, if its budget allows."""
    if len(study.tuples) >= plan.budget:
        return study
    judgments = judgments_of(records)
    judgments = judgments[~judgments.failed_check]
    tuples = next_tuples(
        judgments.shown,
        judgments.best,
        judgments.worst,
        ~called_not_english(judgments) & ~judgments.items.isin(Corpus(study.workspace).gone().to_pylist()),
        min(plan.per_round, plan.budget - len(study.tuples)),
        plan.tail,
        np.random.default_rng([plan.seed, len(study.rounds)]),
    )
    return study.add_round(plan, judgments.items.to_numpy()[tuples].tolist())
