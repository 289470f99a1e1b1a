"""New processes that need not import the libraries again. They are forks of one server, which has.

A new Python takes two seconds to load Dask and pandas, and six more for torch and transformers. That was more than
most tests did with it. A test of what happens at start-up, or of what is imported, needs a new Python all the same.
"""

import gc
import multiprocessing
import os
import sys
from multiprocessing.context import ForkServerProcess

import dask

from memetrics.jobs.steps import STEPS

_ALWAYS = [
    "hypothesis.stateful",
    "pytest",
    "dask.__main__",
    "distributed.cli.dask_scheduler",
    "distributed.cli.dask_worker",
    "s3fs",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.metrics",
    "uvicorn",
    "xarray",
    "memetrics.jobs.cli",
    "memetrics.pages.explorer.app",
    "memetrics.pages.study.app",
    *(f"memetrics.jobs.{step.path.partition(':')[0]}" for step in STEPS.values()),
]
_FOR_MODELS = [
    "transformers.models.bert.modeling_bert",
    "transformers.models.dinov2.modeling_dinov2",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "memetrics.features.encoders.loading",
    "memetrics.features.encoders.open_clip_models",
    "memetrics.features.encoders.pretrained",
]
_CONTEXT = multiprocessing.get_context("forkserver")


class Fork(ForkServerProcess):
    """A `multiprocessing.Process`. It gets the environment as it is now, and not as it was when the server started."""

    def start(self):
        # Only the first call counts. A run of a few tests that have no use for torch is spared the wait for it.
        if "torch" in sys.modules:
            _CONTEXT.set_forkserver_preload(_ALWAYS + _FOR_MODELS)
        else:
            _CONTEXT.set_forkserver_preload(_ALWAYS)
        self._environment = dict(os.environ)
        super().start()

    def run(self):
        gc.freeze()  # the collector would walk the libraries' million objects, and copy each page that it touches
        gc.set_threshold(10_000)
        os.fsync = lambda _: None  # conftest.py says why
        os.environ.clear()
        os.environ.update(self._environment)
        super().run()


_CONTEXT.Process = Fork  # where Dask finds it


def forked_workers():
    """For a `with` statement, in which the workers that Dask starts on this machine are forks."""
    # The import brings Dask's default settings, which must be there to be put back. It cannot be at the top:
    # if it comes before pytest has set up logging, each local cluster silences `caplog`.
    import distributed  # noqa: F401

    return dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
