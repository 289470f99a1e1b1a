"""The shared runner, lease and store with no model, as one more command of the CLI."""

import time
from dataclasses import dataclass
from functools import partial

from memetrics.features.store.publish import publish
from memetrics.jobs import cli
from memetrics.jobs.interrupts import quiet_interrupts
from memetrics.jobs.options import JsonOption, SchedulerOption, WorkspaceOption
from memetrics.jobs.run import Run
from memetrics.jobs.settings import Settings
from memetrics.results.summary import Summary
from tests.support.store import complete, new_embedding, reserve

IDS = [f"{number:04d}" for number in range(12 * 64)]


@dataclass(frozen=True)
class Worked(Summary):
    units: int

    def __str__(self):
        return str(self.units)


def work(workspace, shards):
    time.sleep(0.15)
    complete(workspace, *shards)


def toy(workspace: WorkspaceOption = None, scheduler: SchedulerOption = None, as_json: JsonOption = False):
    def action(cluster):
        with Run("toy", workspace, Settings(), cluster) as run:
            run.take_turn("toy")
            embedding = new_embedding(run.workspace)
            shards = reserve(run.workspace, embedding, IDS, workers=1)
            done = run.stage("toy", partial(work, run.workspace), shards)
            publish(run.workspace, embedding)
            return Worked(len(done))

    cli._conclude(action, workspace, as_json, scheduler, None)


def main():
    cli.app.command()(toy)
    with quiet_interrupts():
        cli.main()


if __name__ == "__main__":
    main()
