"""The shared runner, lease and store with no model, as one more command of the CLI."""

import time
from dataclasses import dataclass
from functools import partial

from memetrics.features.store.publish import publish
from memetrics.jobs import Cluster, cli
from memetrics.jobs.options import JsonOption, SchedulerOption, WorkspaceOption
from memetrics.jobs.run import Run
from memetrics.jobs.settings import Settings
from memetrics.results.summary import Summary
from memetrics.storage.lease import lease
from tests.support.store import complete, new_embedding, reserve

IDS = [f"{number:04d}" for number in range(16 * 64)]


@dataclass(frozen=True)
class Worked(Summary):
    blocks: int

    def __str__(self):
        return str(self.blocks)


def work(workspace, shard):
    time.sleep(0.15)
    complete(workspace, shard)


def toy(workspace: WorkspaceOption = None, scheduler: SchedulerOption = None, as_json: JsonOption = False):
    def action():
        with (
            Cluster(scheduler) as cluster,
            Run("toy", workspace, Settings(), cluster) as run,
            lease(run.workspace, "toy"),
        ):
            group = new_embedding(run.workspace)
            done = list(run.runner().map(partial(work, run.workspace), reserve(run.workspace, group, IDS), "toy"))
            publish(run.workspace, group)
            return Worked(len(done))

    cli._conclude(action, as_json)


def main():
    cli.app.command()(toy)
    cli.main()
