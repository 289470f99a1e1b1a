"""The experiments and models, and the confusion matrix of each, whose cells open on their memes."""

from typing import Any

import numpy as np
from fastapi import Response

from ...corpus.splits import role_of
from ...results.browsing.answers import WRONG, Answers
from ...results.browsing.catalog import Catalog
from ...results.browsing.searches import Search
from ...results.experiment_summary import Experiment
from ...results.models import ModelCard, model_names
from ...storage.errors import InputError, quoted, suggest
from .site import Site

_MOST_CLASSES_IN_A_MATRIX = 20
_CONFUSIONS_LISTED = 100


def models_page(site: Site) -> Response:
    try:
        catalog = site.finder().catalog
    except InputError as error:
        return site.page("refusal.html", message=str(error))
    answers = list(catalog.answers.values())
    of_models = [each for each in answers if isinstance(each.source, ModelCard)]
    experiments: dict[str, list[Answers]] = {}
    for each in answers:
        if isinstance(each.source, Experiment):
            experiments.setdefault(each.source.name, []).append(each)
    applied = {each.name.partition("/")[0] for each in of_models}
    return site.page(
        "models.html",
        experiments=experiments,
        of_models=of_models,
        unapplied=sorted(set(model_names(site.workspace)) - applied - catalog.names.refusals.keys()),
        doubts=[doubt for doubts in catalog.doubts.values() for doubt in doubts],
    )


def matrix_page(site: Site, name: str, split: str | None) -> Response:
    finder = site.finder()
    catalog = finder.catalog
    answers = catalog.answers.get(name)
    if answers is None:
        unknown = f"There is no experiment or model {quoted(name)}. {suggest(name, catalog.answers)}"
        raise InputError(catalog.names.refusals.get(name.partition("/")[0], unknown))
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
        warnings=_warnings(answers),
        tested=_figures(finder.confusion(name, Search(filters=among), only_unseen=True)),
        splits=splits,
        split=split,
        memes=int(counts.sum()),
        wrong=int(mistakes.sum()),
        mistakes=surest_first(outcome=WRONG),
        matrix=[[cell(label, answer) for answer in range(size)] for label in range(size) if is_small],
        commonest=[cell(*divmod(int(place), size)) for place in commonest if not is_small],
    )


def _figures(counts: np.ndarray) -> dict[str, Any]:
    memes = int(counts.sum())
    return {
        "memes": memes,
        "accuracy": counts.trace() / max(1, memes),
        "majority": counts.sum(axis=1).max() / max(1, memes),
        "is_constant": memes > 1 and np.count_nonzero(counts.sum(axis=0)) == 1,
    }


def _splits(catalog: Catalog, answers: Answers) -> list[str]:
    field = f"labels.{answers.labels}.split"
    return (
        list(catalog.field(field).choices) if field in catalog.owned and isinstance(answers.source, ModelCard) else []
    )


def _held_out(splits: list[str]) -> str:
    return next((split for role in ("test", "validation") for split in splits if role_of(split) == role), "")


def _warnings(answers: Answers) -> list[str]:
    source = answers.source
    warnings = []
    if answers.why_stale:
        warnings.append(f"This is stale: it was made {answers.why_stale}. `memetrics status` says how to renew it.")
    if isinstance(source, ModelCard):
        return warnings + source.warnings
    if source.simulated:
        warnings.append("These labels come from simulated annotators.")
    if source.untrained:
        warnings.append(f"It rests on untrained weights: {', '.join(source.untrained)}.")
    return warnings
