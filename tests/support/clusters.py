"""The cluster of the tests of commands. A task takes Dask ten milliseconds, which is more than most of them compute."""

import math
import pickle
from functools import partial

import cloudpickle

from memetrics.cluster.runner import InProcessRunner
from memetrics.cluster.stage import Work
from memetrics.jobs import Cluster
from tests.support.forks import forked_workers

WORKERS = 2
_usual_runner = Work.runner


class SparingCluster(Cluster):
    """Keeps in this process whatever a user's small job would, even once its workers run.

    The workers get the rest, such as visits to the web, and whatever is sent to `client` or to its scheduler.
    """

    def __init__(self):
        super().__init__(workers=WORKERS)

    def _connect(self):
        with forked_workers():
            return super()._connect()


def choose_runner(work, *, seconds=math.inf, **needs):
    """Takes the place of `Work.runner`."""
    if isinstance(work._cluster, SparingCluster) and seconds < math.inf:
        return _AsOnWorkers()
    return _usual_runner(work, seconds=seconds, **needs)


class _AsOnWorkers(InProcessRunner):
    """Has work divided as for the workers. Tasks and results are copied, so one that cannot travel fails here too."""

    def count_workers(self):
        return WORKERS

    def _outcomes(self, task, batches, label):
        return super()._outcomes(partial(_run_a_copy, task), batches, label)


def _run_a_copy(task, batch):
    task, batch = _copy((task, batch))
    return _copy(task(batch))


def _copy(value):
    return pickle.loads(cloudpickle.dumps(value))
