"""Real processes, interrupted in mid-job. After a rerun nothing is lost, doubled, mispaired or redone."""

import random
import signal
import sys
import time
import uuid
from contextlib import ExitStack

import pytest

from memetrics.jobs import Cluster, Workspace
from tests.faults.scenarios import STEPS, Toy
from tests.support.servers import Deployment, FaultyProxy, wait_for

RANDOM_KILLS_PER_STEP = 13
ON_WORKERS = "tests.faults.on_workers"


@pytest.fixture(scope="module")
def proxy(moto_port):
    with FaultyProxy(moto_port).running() as proxy:
        yield proxy


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, proxy):
    environment = {"AWS_ENDPOINT_URL": proxy.url, "DASK_DISTRIBUTED__WORKER__PRELOAD": str([ON_WORKERS])}
    # A worker may die just as its result is asked for. Dask would then try to reach it for 30 seconds.
    environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "5s"
    with Deployment(tmp_path_factory.mktemp("deployment"), **environment) as deployment:
        yield deployment


class Trial:
    def __init__(self, scenario, deployment, proxy):
        self.scenario, self.deployment, self.proxy = scenario, deployment, proxy

    def start(self):
        self.deployment.restore()
        options = ["-w", self.scenario.workspace.url, "--scheduler", self.deployment.address, "--json"]
        return self.scenario.stack.enter_context(self.deployment.start(*self.scenario.command, *options))

    def start_and_reach(self, units):
        client = self.start()
        wait_for(lambda: len(self.scenario.finished()) >= units or not client.is_running)
        return client

    def conclude(self):
        before = self.scenario.finished()
        rerun = self.start()
        ends(rerun, 0)
        self.scenario.check(before, rerun)


@pytest.fixture
def new_trial(tmp_path, deployment, proxy, request, moto_port):
    with ExitStack() as stack:

        def new_trial(kind, on_s3=False):
            folder = tmp_path / uuid.uuid4().hex
            folder.mkdir()
            direct = {"endpoint_url": f"http://127.0.0.1:{moto_port}"}
            workspace = Workspace(f"s3://memes/{folder.name}", direct) if on_s3 else Workspace(folder / "workspace")
            workspace.initialize()
            return Trial(kind(workspace, folder, stack, request), deployment, proxy)

        yield new_trial
    proxy.error_share, proxy.is_down = 0, False


def ends(client, *statuses, saying=""):
    assert client.wait() in statuses, client.stderr
    assert "Traceback" not in client.stderr
    assert saying in client.stderr


def worker_killed(trial, client):
    trial.deployment.workers[0].kill()
    ends(client, 0)


def client_killed(trial, client):
    client.kill()


def scheduler_killed(trial, client):
    trial.deployment.scheduler.kill()
    ends(client, 1, saying="Lost the scheduler")


def ctrl_c(trial, client):
    client.send(signal.SIGINT)
    ends(client, 1, saying="Interrupted")


def suspended_past_its_lease(trial, client):
    client.send(signal.SIGSTOP)
    ends(trial.start(), 0, saying="Waiting for process")
    client.send(signal.SIGCONT)
    ends(client, 0, 1)


def two_jobs_at_once(trial, client):
    # With its workers held, the first job is still under way when the second comes.
    for worker in trial.deployment.workers:
        worker.send(signal.SIGSTOP)
    second = trial.start()
    wait_for(lambda: "Waiting for process" in second.stderr)
    for worker in trial.deployment.workers:
        worker.send(signal.SIGCONT)
    ends(client, 0)
    ends(second, 0)


def s3_errors(trial, client):
    faults, trial.proxy.error_share = trial.proxy.faults, 0.1
    ends(client, 0, 1)
    trial.proxy.error_share = 0
    assert trial.proxy.faults > faults


def s3_outage(trial, client):
    trial.proxy.is_down = True
    ends(client, 1, saying="the server of s3://")
    trial.proxy.is_down = False


def full_disk(trial, client):
    """Every write of the workers fails after its bytes went out, which is how a full disk shows."""
    client.send(signal.SIGSTOP)
    with Cluster(trial.deployment.address) as cluster:
        cluster.client.run(lambda: sys.modules[ON_WORKERS].set_disk(is_full=True))
        client.send(signal.SIGCONT)
        try:
            ends(client, 1, saying="is full")
        finally:
            cluster.client.run(lambda: sys.modules[ON_WORKERS].set_disk(is_full=False))


FAULTS = [
    worker_killed, client_killed, scheduler_killed, ctrl_c, suspended_past_its_lease, two_jobs_at_once,
    s3_errors, s3_outage, full_disk,
]  # fmt: skip
SLOW_FAULTS = (client_killed, scheduler_killed, s3_outage)  # each waits out a timeout or a restart
MATRIX = [
    pytest.param(
        kind,
        fault,
        id=f"{step}-{fault.__name__}",
        marks=[] if kind is Toy and fault not in SLOW_FAULTS else pytest.mark.soak,
    )
    for step, kind in {"runner": Toy, **STEPS}.items()
    for fault in FAULTS
]


@pytest.mark.parametrize(("kind", "fault"), MATRIX)
def test_a_rerun_finishes_the_job(new_trial, kind, fault):
    trial = new_trial(kind, on_s3=fault in (s3_errors, s3_outage))
    client = trial.start_and_reach(2)
    assert client.is_running, client.stderr
    assert len(trial.scenario.finished()) < kind.units, "the fault must come in mid-job"
    fault(trial, client)
    trial.conclude()


@pytest.mark.soak
@pytest.mark.parametrize("step", STEPS)
def test_random_kills(new_trial, step):
    rng, kills = random.Random(step), 0
    while kills < RANDOM_KILLS_PER_STEP:
        trial = new_trial(STEPS[step])
        while kills < RANDOM_KILLS_PER_STEP:
            done = len(trial.scenario.finished())
            client = trial.start_and_reach(done + rng.randint(1, max(1, trial.scenario.units // 10)))
            time.sleep(rng.uniform(0, 0.1))
            if not client.is_running:
                ends(client, 0)
                break
            # The client goes too, so that one job lasts through many kills. The matrix has it outlive the others.
            victim = rng.choice([client, client, trial.deployment.scheduler, *trial.deployment.workers])
            victim.kill()
            time.sleep(rng.uniform(0, 0.1))
            client.kill()
            kills += 1
        trial.conclude()
