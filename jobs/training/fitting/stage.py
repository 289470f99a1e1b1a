"""Has the workers make the fits that are not stored yet, with any head."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....analysis.learning.heads.network import Fit, Predictor
from ....cluster.worker import timed
from ....results.fits import PlannedFit, features_version, final_fit_bytes, fits_folder, tested_fit_bytes
from ....results.searches import Search, choose, plain_settings
from ....results.training.plan import FoldPlan
from ....storage.workspace import Workspace, digest
from ...run import Run
from ..inputs import FitInputs
from ..worker_cache import WorkerCache
from .costs import fit_seconds, gpu_worth
from .fitter import Fitter
from .resident import ResidentFitter
from .streaming import StreamingFitter


@dataclass(frozen=True)
class Searched:
    winners: list[PlannedFit]
    """One for each recipe and fold."""
    searches: dict[str, Search]
    """By recipe, if there was a choice."""
    fitted: int

    def chosen(self, recipe: str) -> dict[str, Any]:
        if recipe in self.searches:
            return self.searches[recipe].trials[0].settings
        return plain_settings(self.winners[0].head.settings)


@dataclass(frozen=True)
class FitStage:
    run: Run
    inputs: FitInputs
    plan: FoldPlan
    plan_key: str
    """A key for the plan's memes, which changes when they do."""
    staging: str
    """A folder for what a run that is cut short can go on from."""

    def candidate_fits(self) -> list[PlannedFit]:
        """Returns a fit to keep in `fits/` for each recipe, combination of settings and fold."""
        fits = []
        for text, recipe in self.inputs.recipes.items():
            features = features_version(self.run.workspace, text, recipe)
            for head in self.inputs.candidates:
                identity = head.identity(len(self.inputs.labels.classes))
                if self.plan.splits:  # a stored fit may lack the loss that chooses the best recipe
                    identity.append("with its validation loss")
                folder = fits_folder(self.plan_key, features, identity)
                fits += [PlannedFit(folder, text, head, fold, features=digest(features)) for fold in self.plan.folds]
        return fits

    def missing(self, fits: list[PlannedFit]) -> list[PlannedFit]:
        stored = set(self.run.stored([fit.key for fit in fits]))
        return [fit for fit in fits if fit.key not in stored]

    def make(self, name: str, fits: list[PlannedFit]) -> int:
        """Makes and stores the missing fits, as a stage of this name. Returns how many those were."""
        missing = self.missing(fits)
        if not missing:
            return 0
        # Stored fits count too, so that a resumed run chooses the same device.
        seconds = fit_seconds(fits[0].head, len(self.plan.memes), len(fits))
        worth = gpu_worth(fits[0].head, len(self.plan.memes), len(fits))
        runner = self.run.runner(seconds=seconds, gpu_worth=worth)
        tasks = self._fitter.prepare(self.run, runner, missing)
        task = partial(fit_fold, self.run.workspace, self._fitter, may_use_gpu=worth > 0)
        self.run.stage(name, task, tasks, size=len, runner=runner)
        return len(missing)

    def search(self, fits: list[PlannedFit]) -> Searched:
        """Takes a fit for each recipe, candidate and fold. Where there is a choice, it makes them and chooses."""
        if len(self.inputs.candidates) == 1:
            return Searched(fits, {}, 0)
        fitted = self.make("search", fits)
        winners = []
        searches = {}
        for recipe in self.inputs.recipes:
            own = [fit for fit in fits if fit.recipe == recipe]
            best, searches[recipe] = choose(self.run.workspace, own, self.inputs.tune_by)
            winners += best
        return Searched(winners, searches, fitted)

    @cached_property
    def _fitter(self) -> Fitter:
        cache = WorkerCache(self.run.id, self.run.workspace)
        classes = len(self.inputs.labels.classes)
        head = self.inputs.head
        if head.kind.on_scores:
            folder = f"{self.staging}/{digest(self.plan_key, head.name)}"
            return StreamingFitter.store(cache, folder, self.plan, classes, head.kind)
        return ResidentFitter.store(cache, self.plan_key, self.plan, classes)


def fit_fold(workspace: Workspace, fitter: Fitter, units: Sequence[list[PlannedFit]], *, may_use_gpu: bool) -> None:
    """Makes some fits of one recipe and fold. Stores their test predictions or, with no test fold, their weights."""
    [task] = units
    fits = {planned: fitter.fit(planned, may_use_gpu) for planned in task}
    if task[0].fold.test is None:
        outputs = [final_fit_bytes(fit, fitter.training_features(planned)) for planned, fit in fits.items()]
    else:
        outputs = _test(fitter, fits)
    with timed("writing"):
        for planned, output in zip(task, outputs, strict=True):
            workspace.create(planned.key, output)


def _test(fitter: Fitter, fits: dict[PlannedFit, Fit[Predictor]]) -> list[bytes]:
    """Returns each fit's predictions, sorted by id. The fits share a test fold, which is read once."""
    tables = []
    batches_of: dict[PlannedFit, list[np.ndarray]] = {planned: [] for planned in fits}
    for table, x in fitter.test_batches(next(iter(fits))):
        tables.append(table)
        with timed("computing"):
            for planned, fit in fits.items():
                batches_of[planned].append(fit.network.probabilities(x))
    memes = pa.concat_tables(tables)
    order = pc.sort_indices(memes["meme_id"]).to_numpy()
    memes = memes.take(order)
    outputs = []
    for planned, fit in fits.items():
        labels = memes["shuffled_label" if planned.shuffled else "label"].to_numpy()
        outputs.append(tested_fit_bytes(fit, memes["meme_id"], labels, np.concatenate(batches_of[planned])[order]))
    return outputs
