"""The fits that diagnose makes: on the official split, on parts of a recipe, and on two kinds of folds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ...corpus.memes import Corpus
from ...corpus.schema import with_columns
from ...corpus.splits import Division
from ...features.cache import Cache
from ...features.recipes import Recipe
from ...results.diagnosis.doubts import ids_in
from ...results.diagnosis.shortcuts import by_family_alone, halves_of
from ...results.fits import plan_key, read_fits
from ...results.training.plan import FoldPlan, plan_folds
from ...storage.errors import InputError
from ..run import Run
from .fitting.stage import FitStage
from .inputs import FitInputs

_FOLDS = 10
_LEAST_FOLDS = 3


@dataclass(frozen=True)
class DiagnosticTests:
    run: Run
    inputs: FitInputs
    family: NDArray[np.int32]

    def predict(self, pairs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Returns the predictions of each of the `TESTS` that these memes and this recipe allow."""
        [recipe] = self.inputs.recipes
        memes = self.inputs.memes
        on_random = self._in_folds(np.arange(len(memes)))
        if on_random is None:
            raise InputError(f"These {len(memes):,} memes are too few to diagnose. Label more.")
        found = {}
        usual = on_random
        if Division.for_testing(memes):
            usual = plan_folds(memes, self.inputs.labels, self.inputs.head.kind, _FOLDS)
            found["official"] = official = self._fit(usual, recipe)
            is_clean = ~official["meme_id"].isin(ids_in(pairs[pairs["cross"]]))
            if is_clean.any() and not is_clean.all():
                found["without_look_alikes"] = official[is_clean]

        halves = zip(("text", "picture"), halves_of(recipe, Cache(self.run.workspace).embeddings), strict=True)
        found |= {part: self._fit(usual, half) for part, half in halves if half and not _is_whole(half, recipe)}
        if len(np.unique(self.family)) < len(memes):
            family = self._family_of(usual.memes["meme_id"].to_pandas()).to_numpy()
            found["template"] = by_family_alone(usual, family, len(self.inputs.labels.classes))
        found["random_folds"] = self._fit(on_random, recipe)
        on_families = self._in_folds(self.family)
        if on_families:
            found["family_folds"] = self._fit(on_families, recipe)
        # A family's memes are not independent, so every interval draws them together.
        return {test: own.assign(group=self._family_of(own["meme_id"]).astype(str)) for test, own in found.items()}

    def _family_of(self, ids: "pd.Series[str]") -> "pd.Series[int]":
        return ids.map(pd.Series(self.family, self.inputs.memes["meme_id"].to_pandas()))

    def _in_folds(self, groups: NDArray[np.integer]) -> FoldPlan | None:
        """Plans folds of all the memes, whatever their splits. It returns None if the groups are too few."""
        memes = self.inputs.memes
        count = min(_FOLDS, len(np.unique(groups)), len(memes["copy"].unique()))
        if count < _LEAST_FOLDS:
            return None
        names = pa.array([f"meme:{number:09d}" for number in range(groups.max() + 1)])
        memes = with_columns(memes, {"group": pa.DictionaryArray.from_arrays(groups.astype(np.int32), names)})
        memes = memes.select([name for name in memes.column_names if name != "split"])
        return plan_folds(memes, self.inputs.labels, self.inputs.head.kind, count)

    def _fit(self, plan: FoldPlan, recipe: str) -> pd.DataFrame:
        workspace = self.run.workspace
        inputs = replace(self.inputs, recipes={recipe: Recipe.parse(recipe, Cache(workspace).embeddings)})
        staging = self.run.staging(f"diagnose-{inputs.labels.name}")
        stage = FitStage(self.run, inputs, plan, plan_key(Corpus(workspace), plan.memes), staging)
        fits = stage.candidate_fits()
        stage.make("fits", fits)
        return read_fits(workspace, fits, plan.memes)[0]


def _is_whole(half: str, recipe: str) -> bool:
    return {*half.split("+")} == {*map(str.strip, recipe.split("+"))}
