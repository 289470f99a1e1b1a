"""What the fit stage asks of a head, whether that holds its features in memory or streams them."""

from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from ....analysis.learning.heads.network import Fit, Floats, Predictor
from ....cluster.runner import Runner
from ....results.fits import PlannedFit
from ...run import Run


class Fitter(Protocol):
    """It is sent with every task, so it holds only the keys of what it reads."""

    def prepare(self, run: Run, runner: Runner, fits: list[PlannedFit]) -> list[list[PlannedFit]]:
        """Does the work that these fits share, and returns them as tasks. A task's fits have one recipe and fold."""

    def fit(self, planned: PlannedFit, may_use_gpu: bool) -> Fit[Predictor]: ...

    def test_batches(self, planned: PlannedFit) -> Iterator[tuple[pa.Table, Floats]]:
        """Yields the test fold's memes, each with a `meme_id`, `label` and `shuffled_label`, and their features."""

    def training_features(self, planned: PlannedFit) -> Floats:
        """Returns the features of the memes that a fit with no test fold saw, or of a sample of them."""
