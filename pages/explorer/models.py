"""The experiments and models, and the confusion matrix of each, whose cells open on their memes."""

from typing import Any

import numpy as np
from fastapi import Response

from ...corpus.splits import role_of
from ...results.browsing.answers import WRONG, Answers
from ...results.browsing.catalog import Catalog
from ...results.browsing.searches import Search
from ...results.experiments import Experiment
from ...results.models import ModelCard, model_names
from ...results.staleness import CAUSES, outdated
from ...storage.errors import InputError, quoted, suggest
from .site import Site

_MOST_CLASSES_IN_A_MATRIX = 20
_CONFUSIONS_LISTED = 100


def models_page(site: Site) -> Response:
    try:
        answers = list(site.finder().catalog.answers.values())
    except InputError as error:
        return site.page("refusal.html", message=str(error))
    of_models = [each for each in answers if isinstance(each.source, ModelCard)]
    experiments: dict[str, list[Answers]] = {}
    for each in answers:
        if isinstance(each.source, Experiment):
            experiments.setdefault(each.source.name, []).append(each)
    unapplied = set(model_names(site.workspace)).difference(each.name.partition("/")[0] for each in of_models)
    return site.page("models.html", of_models=of_models, unapplied=sorted(unapplied), experiments=experiments)


def matrix_page(site: Site, name: str, split: str | None) -> Response:
    catalog = (finder := site.finder()).catalog
    if (answers := catalog.answers.get(name)) is None:
        raise InputError(f"There is no experiment or model {quoted(name)}. {suggest(name, catalog.answers)}")
    splits = _splits(catalog, answers)
    split = _held_out(splits) if split is None else split
    among = ((f"labels.{answers.labels}.split", split),) if split else ()
    counts = finder.confusion(name, Search(filters=among))
    total = max(1, int(counts.sum()))

    def surest_first(**parts: str) -> Search:
        return Search(
            filters=(*((f"{name}:{part}", each) for part, each in parts.items()), *among), sort=f"{name}:sureness"
        )

    def cell(label: int, answer: int) -> dict[str, Any]:
        classes = {"label": answers.classes[label], "answer": answers.classes[answer]}
        chance = counts[label].sum() * counts[:, answer].sum() / total
        return classes | {
            "memes": int(counts[label, answer]),
            "chance": round(chance),
            "search": surest_first(**classes),
        }

    size = len(counts)
    is_small = size <= _MOST_CLASSES_IN_A_MATRIX
    mistakes = np.where(np.eye(size, dtype=bool), 0, counts)
    commonest = np.argsort(-mistakes, axis=None, kind="stable")[: min(_CONFUSIONS_LISTED, np.count_nonzero(mistakes))]
    return site.page(
        "matrix.html",
        answers=answers,
        is_experiment=isinstance(answers.source, Experiment),
        warnings=_warnings(site, answers, split),
        splits=splits,
        split=split,
        memes=int(counts.sum()),
        wrong=int(mistakes.sum()),
        majority=counts.sum(axis=1).max() / total,
        mistakes=surest_first(outcome=WRONG),
        matrix=[[cell(label, answer) for answer in range(size)] for label in range(size) if is_small],
        commonest=[cell(*divmod(int(place), size)) for place in commonest if not is_small],
    )


def _splits(catalog: Catalog, answers: Answers) -> list[str]:
    field = f"labels.{answers.labels}.split"
    return (
        list(catalog.field(field).choices) if field in catalog.owned and isinstance(answers.source, ModelCard) else []
    )


def _held_out(splits: list[str]) -> str:
    return next((split for role in ("test", "validation") for split in splits if role_of(split) == role), "")


def _warnings(site: Site, answers: Answers, split: str) -> list[str]:
    source = answers.source
    if isinstance(source, ModelCard):
        seen = (
            [*source.splits.learnt, *source.splits.tuned] if source.splits and source.labels == answers.labels else None
        )
        may_have_seen = not split or seen is None or split in seen
        caution = "It may have learnt from these memes, or been tuned on them, so this is no test of it."
        return [*source.warnings, *[caution] * may_have_seen]
    warnings = ["These labels come from simulated annotators."] * source.simulated
    warnings += [f"It rests on untrained weights: {', '.join(source.untrained)}."] * bool(source.untrained)
    if cause := outdated(site.workspace, [source]).get(source.name):
        warnings.append(f"{CAUSES[cause]} since, so these answers are stale. Run `memetrics cv` again.")
    return warnings
