"""diagnose: find a data set's look-alikes and doubtful labels, and test what its score rests on."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis.learning.estimates import gain_of
from ...analysis.learning.scores import score
from ...corpus.labels import labelled_memes
from ...corpus.sets import require_free_name, write_set
from ...features.cache import Cache
from ...features.recipes import Recipe
from ...pages.report.diagnosis import render_diagnosis
from ...results.diagnosis.doubts import as_pairs, by_neighbours, described, ids_in, suspects_in
from ...results.diagnosis.findings import Diagnosis, beats_chance, save_pairs
from ...results.diagnosis.look_alikes import find_look_alikes
from ...results.diagnosis.shortcuts import halves_of
from ...results.rendered import diagnosis_key, store_page
from ...results.training.defaults import recipe_for_finished
from ...storage.workspace import write_file
from ..run import ClusterLike, Run, WorkspaceLike
from .diagnostic_tests import DiagnosticTests
from .inputs import FitInputs, load_for_cv
from .settings import CrossValidationSettings, DiagnoseSettings

_CONFLICTS_LISTED = 1000
_SEES_TEMPLATES = "dinov2"


def diagnose(workspace: WorkspaceLike, settings: DiagnoseSettings, cluster: ClusterLike = None) -> Diagnosis:
    """Says what is wrong with some labelled memes, from their cached vectors. It writes a page and some sets.

    >>> diagnose("my-memes", DiagnoseSettings(labels="humor", model="minilm"), cluster).memes
    24
    """
    with Run("diagnose", workspace, settings, cluster) as run:
        run.take_turn(f"diagnose-{settings.labels}")
        for name in settings.set_names.values():
            require_free_name(run.workspace, name, "diagnose")
        cache = Cache(run.workspace)
        inputs = _load(cache, settings)
        [recipe] = inputs.recipes

        pictures = _recipe_of_pictures(cache, recipe, inputs.memes)
        alike = find_look_alikes(cache, inputs.memes, Recipe.parse(pictures, cache.embeddings) if pictures else None)
        pairs = described(alike.pairs, inputs.memes, inputs.labels.classes)
        predictions = DiagnosticTests(run, inputs, alike.family).predict(pairs)
        scores = {test: score(own) for test, own in predictions.items()}

        on_folds = [predictions[test] for test in ("random_folds", "family_folds") if test in predictions]
        suspects = _find_suspects(cache, inputs, on_folds, settings.suspects)
        if not beats_chance(scores["random_folds"]):  # then every label is as doubtful as the next
            suspects = suspects[:0]
        sets = _store_sets(run, settings, pairs, suspects)
        diagnosis = Diagnosis(
            labels=settings.labels,
            recipe=recipe,
            memes=len(inputs.memes),
            families=len(np.unique(alike.family)),
            pairs={str(kind): count for kind, count in pairs["kind"].value_counts(sort=False).items()},
            crossing=int(pairs["cross"].sum()),
            conflicting=int(pairs["conflict"].sum()),
            conflicts=as_pairs(pairs[pairs["conflict"]].head(_CONFLICTS_LISTED)),
            suspects=suspects["meme_id"].tolist(),
            scores=scores,
            family_gap=gain_of(on_folds[0], on_folds[1], "auroc") if len(on_folds) == 2 else None,
            sets=sets,
            warnings=_warnings(cache, inputs, pictures),
            page=settings.out or run.workspace.url_of(diagnosis_key(settings.labels)),
        )

        page = render_diagnosis(run.workspace, diagnosis, pairs, suspects, inputs.labels.classes).encode()
        store_page(run.workspace, diagnosis_key(settings.labels), page)
        save_pairs(run.workspace, settings.labels, pairs, inputs.made_from)
        if settings.out:
            write_file(settings.out, page)
        return run.finish(diagnosis)


def _load(cache: Cache, settings: DiagnoseSettings) -> FitInputs:
    """Takes the memes that `cv` would, less any without a vector."""
    recipe = settings.model or recipe_for_finished(
        cache, labelled_memes(cache.workspace, settings.labels, settings.set)
    )
    as_cv = CrossValidationSettings(
        labels=settings.labels, set=settings.set, models=(recipe,), head="linear", drop_missing=True
    )
    return load_for_cv(cache.workspace, as_cv)


def _recipe_of_pictures(cache: Cache, recipe: str, memes: pa.Table) -> str:
    """CLIP and SigLIP read the words on a picture, so they tell only its near-copies. DINOv2 tells its template."""
    if _SEES_TEMPLATES in cache.embeddings and cache.has_vectors(_SEES_TEMPLATES, memes["meme_id"]).all():
        return _SEES_TEMPLATES
    return halves_of(recipe, cache.embeddings)[1]


def _find_suspects(cache: Cache, inputs: FitInputs, on_folds: list[pd.DataFrame], most: int) -> pd.DataFrame:
    [recipe] = inputs.recipes.values()
    opinions = [pd.concat(on_folds), by_neighbours(cache, recipe, inputs.memes, len(inputs.labels.classes))]
    return suspects_in([each for each in opinions if each is not None], most)


def _store_sets(run: Run, settings: DiagnoseSettings, pairs: pd.DataFrame, suspects: pd.DataFrame) -> dict[str, int]:
    """An empty set is stored too, so that none is left from an earlier diagnosis."""
    lists = {
        "look-alikes": ids_in(pairs),
        "crossing": ids_in(pairs[pairs["cross"]]),
        "conflicts": ids_in(pairs[pairs["conflict"]]),
        "suspects": suspects["meme_id"].tolist(),
    }
    for kind, ids in lists.items():
        write_set(run.workspace, settings.set_names[kind], pa.chunked_array([ids], pa.string()), {"maker": "diagnose"})
    return {settings.set_names[kind]: len(ids) for kind, ids in lists.items()}


def _warnings(cache: Cache, inputs: FitInputs, pictures: str) -> list[str]:
    warnings = [f"Left out {count:,} memes {reason}." for reason, count in inputs.left_out.items() if count]
    shown = cache.memes_of(inputs.memes["meme_id"].combine_chunks())
    lacks_templates = shown["template"].null_count > len(shown) / 2 and len(cache.finished) > 0
    if lacks_templates and pictures != _SEES_TEMPLATES:
        warnings.append(
            "Most memes have no known template, so families are only look-alikes. To find templates too, run "
            f"`memetrics embed --encoder {_SEES_TEMPLATES}`, and diagnose again."
        )
    if inputs.simulated:
        warnings.append("The labels come from SIMULATED annotators.")
    [recipe] = inputs.recipes.values()
    untrained = [name for name, embedding in recipe.embeddings.items() if embedding.untrained]
    if untrained:
        warnings.append(f"UNTRAINED weights in {' and '.join(untrained)}: the scores say nothing of the real models.")
    return warnings
