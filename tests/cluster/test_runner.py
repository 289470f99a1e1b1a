import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import distributed
import pytest

from memetrics.cluster import connection, dask_runner, runner
from memetrics.cluster.dask_runner import DaskRunner
from memetrics.cluster.progress import describe_pace
from memetrics.cluster.roster import Needs
from memetrics.cluster.worker import _Turns
from memetrics.jobs import Cluster, IncompleteError, InputError, MemetricsError, Workspace
from memetrics.storage.errors import StorageError
from tests.support.data import ROOT
from tests.support.servers import Deployment, free_ports, wait_for


def whoami(_):
    time.sleep(0.05)
    return distributed.get_worker().name


def fail_on(bad, number):
    if number in bad:
        raise ZeroDivisionError("scripted")
    return -number


def fail_once(marker):
    if not marker.exists():
        marker.touch()
        raise StorageError("scripted")
    return "second try"


def names(cluster, needs, tasks=12):
    return {name for _, name in DaskRunner(cluster, needs).map(whoami, range(tasks), "test")}


def test_a_failed_task_costs_only_itself(cluster, workspace):
    done = {}
    with pytest.raises(IncompleteError, match=r"1 of 20 tasks.*ZeroDivisionError: scripted"):
        done.update(DaskRunner(cluster, Needs(workspace)).map(partial(fail_on, {3}), range(20), "test"))
    assert done == {number: -number for number in range(20) if number != 3}


def test_a_job_stops_when_everything_fails(cluster, workspace, caplog):
    with pytest.raises(IncompleteError, match="500 of 500"):
        list(DaskRunner(cluster, Needs(workspace)).map(partial(fail_on, range(500)), range(500), "test"))
    assert caplog.text.count("a task failed") == runner.FAILURES_IN_A_ROW


def test_storage_errors_are_retried_and_a_passed_client_stays_open(cluster, workspace, tmp_path):
    with Cluster(cluster.client) as borrowed:
        assert DaskRunner(borrowed, Needs(workspace)).call(fail_once, tmp_path / "marker") == "second try"
    assert cluster.client.status == "running"


def test_workers_are_checked_before_any_work(cluster, workspace, tmp_path):
    private = Workspace("memory://only-on-the-client")
    private.initialize()
    for needs, message in [
        (Needs(private), "cannot see the workspace memory://only-on-the-client"),
        (Needs(workspace, sources=(str(tmp_path / "absent"),)), "cannot see .*absent. Put it on S3"),
        (Needs(workspace, memory=10**15), "--memory-limit"),
    ]:
        with pytest.raises(InputError, match=message):
            names(cluster, needs)


def test_routing_as_workers_join_and_leave(workspace, tmp_path, caplog, monkeypatch):
    stale = tmp_path / "stale/memetrics"
    for package in ("analysis", "cluster", "corpus", "features", "jobs", "pages", "results", "storage"):
        shutil.copytree(ROOT / package, stale / package)
    (stale / "storage/extra.py").write_text("# one more line of source\n")
    pretend = "from memetrics.cluster import devices; devices._try_gpu = lambda: devices.GpuCheck('Pretend GPU')"
    with_gpu = ["--resources", "GPU=1", "--preload", pretend]
    on_gpu, on_cpu = Needs(workspace, gpu_worth=math.inf), Needs(workspace)

    with Deployment(tmp_path, workers=0) as deployment, Cluster(deployment.address) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(dask_runner, "WORKERLESS_SECONDS", 0.5)
            with pytest.raises(IncompleteError, match="no workers"):
                names(cluster, on_cpu)
        deployment.add_worker("--name", "stale", PYTHONPATH=str(stale.parent))
        with pytest.raises(InputError, match="another memetrics"):
            names(cluster, on_cpu)

        deployment.add_worker("--name", "cpu")
        gpu = deployment.add_worker("--name", "gpu", *with_gpu)
        deployment.wait_for_workers()
        assert (names(cluster, on_gpu), names(cluster, on_cpu)) == ({"gpu"}, {"cpu"})
        assert "Leaving out the worker" in caplog.text

        seen = []
        for _, name in DaskRunner(cluster, on_gpu).map(whoami, range(2000), "test"):
            seen.append(name)
            if seen == ["gpu"]:
                gpu.kill()
            elif name == "cpu" and seen.count("cpu") == 1:
                deployment.add_worker("--name", "late gpu", *with_gpu)
            elif name == "late gpu":
                break
        assert list(dict.fromkeys(seen)) == ["gpu", "cpu", "late gpu"]


def test_a_scheduler_file_with_tls(workspace, tmp_path):
    security = distributed.Security.temporary()
    for name, content in {"cert.pem": security.tls_client_cert, "key.pem": security.tls_client_key}.items():
        (tmp_path / name).write_text(content)
    files = {"cert": str(tmp_path / "cert.pem"), "key": str(tmp_path / "key.pem")}
    settings = {f"distributed.comm.tls.client.{name}": path for name, path in files.items()}
    with distributed.LocalCluster(
        n_workers=1,
        security=security,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"scheduler_file": str(tmp_path / "scheduler.json")},
    ) as secured:
        assert secured.scheduler_address.startswith("tls://")
        with (
            dask.config.set(settings | {"distributed.comm.tls.ca-file": files["cert"]}),
            Cluster(str(tmp_path / "scheduler.json")) as cluster,
        ):
            assert names(cluster, Needs(workspace), tasks=2) == {0}


def test_a_scheduler_that_is_not_there(workspace, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 1)
    with pytest.raises(MemetricsError, match="Cannot connect to the scheduler"):
        names(Cluster(f"tcp://127.0.0.1:{free_ports(1)}"), Needs(workspace))
    with pytest.raises(InputError, match="no scheduler file"):
        names(Cluster("absent.json"), Needs(workspace))


def test_the_dashboards_port_is_not_waited_on_for_ever(workspace, cluster, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.5)
    with pytest.raises(MemetricsError, match="may be the dashboard's"):
        names(Cluster(cluster.client.dashboard_link.split("/")[2]), Needs(workspace))


def test_a_team_shares_its_turn_and_later_members_wait_behind_a_stranger():
    turns, entered = _Turns(), []

    def enter(team):
        with turns.take(team):
            entered.append(team)

    with ThreadPoolExecutor(2) as threads, turns.take("embed"):
        threads.submit(enter, "embed").result(60)
        for waiting, team in enumerate(["fit", "embed"], start=2):
            threads.submit(enter, team)
            wait_for(lambda waiting=waiting: len(turns._line) == waiting)
        assert entered == ["embed"]
    assert entered == ["embed", "fit", "embed"]


def test_progress_gives_the_rate_and_the_time_left():
    assert describe_pace(1500, 6000, 30) == "1,500/6,000, 50.0/s, 0:01:30 left"
