"""Imports, corrections, removals, embedding and compaction in any order, killed anywhere, against a dictionary."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from memetrics import jobs
from tests.faults.living import CAPTIONS, IDS, IMAGES, Living, dying_at
from tests.support.forks import Fork
from tests.support.servers import Deployment

KILLS = 300
OFFERS = st.dictionaries(
    st.sampled_from(IDS), st.tuples(st.integers(0, CAPTIONS - 1), st.sampled_from(list(IMAGES))), min_size=1
)
FATAL_WRITE = st.none() | st.integers(1, 25)


class Killed(BaseException):
    pass


def _die():
    raise Killed


@pytest.mark.parametrize("examples", [4, pytest.param(60, marks=pytest.mark.soak)])
def test_the_workspace_follows_a_dictionary(on_workers, tmp_path_factory, examples):
    class Machine(RuleBasedStateMachine):
        def do(self, action, fatal_write=None):
            summary = None
            with suppress(Killed), dying_at(fatal_write or 10**9, _die):
                summary = action(self.living.workspace, on_workers)
            self.living.take_in(action, summary)

        @initialize()
        def start(self):
            self.living = Living(tmp_path_factory.mktemp("living"))
            self.do(self.living.importing({each: (0, f"t{n % 3}") for n, each in enumerate(IDS[:6])}, replace=False))
            self.do(self.living.embedding)

        @rule(offered=OFFERS, replace=st.booleans(), fatal_write=FATAL_WRITE)
        def add(self, offered, replace, fatal_write):
            self.do(self.living.importing(offered, replace), fatal_write)

        @precondition(lambda self: len(self.living.memes) > 2)
        @rule(data=st.data(), fatal_write=FATAL_WRITE)
        def remove(self, data, fatal_write):
            ids = data.draw(st.lists(st.sampled_from(sorted(self.living.memes)), min_size=1, max_size=2))
            self.do(self.living.removing(ids), fatal_write)

        @rule(action=st.sampled_from([Living.embedding, Living.compacting]), fatal_write=FATAL_WRITE)
        def embed_or_compact(self, action, fatal_write):
            self.do(action, fatal_write)

        def teardown(self):
            self.do(self.living.compacting)
            self.do(self.living.embedding)

    chosen = settings(max_examples=examples, stateful_step_count=14, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(Machine, settings=chosen)


def test_a_correction_that_died_at_any_write_is_finished_by_a_rerun(cluster, tmp_path):
    for fatal_write in itertools.count(1):
        (folder := tmp_path / str(fatal_write)).mkdir()
        living = Living(folder)
        correct = living.importing({IDS[0]: (0, "t0")}, replace=True)
        with suppress(Killed), dying_at(fatal_write, _die):
            correct(living.workspace, cluster)
            break
        living.take_in(correct, None)
        living.take_in(correct, correct(living.workspace, cluster))
        assert list(living.memes) == [IDS[0]]
    assert fatal_write > 5


def _run_until_killed(action, workspace, scheduler, fatal_write):
    os.environ["MEMETRICS_LEASE_SECONDS"] = "0.3"
    with dying_at(fatal_write, lambda: os.kill(os.getpid(), signal.SIGKILL)), jobs.Cluster(scheduler) as cluster:
        action(workspace, cluster)


def _draw_action(living, rng):
    if len(living.memes) < 3 or (kind := rng.random()) < 0.3:
        ids = rng.sample(IDS, rng.randint(1, 6))
        return living.importing({each: (rng.randrange(CAPTIONS), rng.choice(list(IMAGES))) for each in ids}, True)
    if kind < 0.4:
        return living.removing([rng.choice(sorted(living.memes))])
    return living.embedding if kind < 0.7 else living.compacting


@pytest.mark.soak
def test_random_kills_lose_nothing(tmp_path):
    """SIGKILL for the client at a random write, or at a random moment for it, a worker or the scheduler too."""
    rng, kills = random.Random(0), Counter()
    with Deployment(tmp_path) as deployment:

        def calmly(living, action):
            deployment.restore()
            with jobs.Cluster(deployment.address) as cluster:
                living.take_in(action, action(living.workspace, cluster))

        while kills.total() < KILLS:
            (folder := tmp_path / f"after-{kills.total()}").mkdir()
            living, goal = Living(folder), min(KILLS, kills.total() + 25)
            while kills.total() < goal:
                action, is_timed = _draw_action(living, rng), rng.random() < 0.3
                deployment.restore()
                arguments = action, living.workspace, deployment.address, 10**9 if is_timed else rng.randint(1, 14)
                (client := Fork(target=_run_until_killed, args=arguments)).start()
                client.join(rng.uniform(0.1, 0.8) if is_timed else 120)
                victim = "client"
                if is_timed and client.is_alive():
                    victim = rng.choice(["client", "worker", "worker", "scheduler"])
                    if victim != "client":
                        (rng.choice(deployment.workers) if victim == "worker" else deployment.scheduler).kill()
                        time.sleep(rng.uniform(0, 0.05))
                    client.kill()
                    client.join()
                assert client.exitcode in (0, -signal.SIGKILL) or victim != "client"
                kills[action.step, victim] += client.exitcode != 0
                living.take_in(action, None)
                if rng.random() < 0.4:
                    calmly(living, action)
            for action in (living.embedding, living.compacting):
                calmly(living, action)
            with jobs.Cluster(deployment.address) as cluster:
                assert jobs.verify(living.workspace, cluster=cluster).problems == []
    print(dict(kills))
