import time
from functools import partial

import pytest

from memetrics.cluster.stage import GaveUpError, Patience, Work
from memetrics.cluster.worker import thread_pool, timed
from memetrics.jobs import Cluster


def slowest_first(batch):
    time.sleep(0.3 * (batch[0] == 1))
    return list(batch)


def test_finished_units_are_skipped_and_results_come_in_order(on_workers, caplog):
    seen = []
    with caplog.at_level("INFO", "memetrics"):
        results = Work(on_workers).stage(
            "odd", slowest_first, range(10), per_task=2, done=lambda n: n % 2 == 0, size=lambda n: n, watch=seen.append
        )
    assert results == sorted(seen) == [[1, 3], [5, 7], [9]]
    assert "odd: 25/25" in caplog.text


def test_a_stored_stage_makes_only_what_is_missing_and_then_needs_no_cluster(on_workers, workspace):
    units = {"a/1": "one", "a/2": "two", "b/3": "three"}
    workspace.write("a/2", b"kept")
    assert Work(on_workers, workspace).stored_stage("words", str.encode, units) == ["a/1", "b/3"]
    assert workspace.read_many(list(units)) == [b"one", b"kept", b"three"]
    assert Work(Cluster("absent.json"), workspace).stored_stage("words", str.encode, units) == []


def time_in_threads(batch):
    with timed("outer"), thread_pool(2) as threads:
        list(threads.map(timed("inner")(abs), batch))


def test_timings_come_from_tasks_and_their_threads(on_workers):
    work = Work(on_workers)
    work.stage("timed", time_in_threads, range(4), per_task=2)
    assert work.seconds.keys() == {"outer", "inner"}


def failing(bad, batch):
    return ["scripted" for number in batch if number in bad]


@pytest.mark.parametrize(
    ("bad", "options", "gives_up"),
    [
        (range(200), {"rows": 100}, True),
        (range(50), {"rows": 100}, False),
        (range(60, 200), {"rows": 100}, False),
        (range(60, 200), {"latest_tasks": 3}, True),
        (range(20), {"latest_tasks": 3}, False),
    ],
)
def test_a_stage_gives_up_when_nearly_all_rows_fail(on_workers, bad, options, gives_up):
    seen, patience = [], Patience(iter, **options)
    run = partial(Work(on_workers).stage, "rows", partial(failing, bad), range(200), per_task=10, watch=seen.append)
    if gives_up:
        with pytest.raises(GaveUpError, match=r"rows: stopped, .* commonest cause: scripted"):
            run(patience=patience)
        assert len(seen) < 20
    else:
        assert len(run(patience=patience)) == 20
