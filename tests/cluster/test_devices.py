"""How devices are chosen, shown without a GPU: `nvidia-smi` is a script, and torch really fails to find a driver."""

import inspect
import math
import os
import re
import sys
import time
import types
from functools import partial

import distributed
import pytest

from memetrics.analysis.learning.heads.fitting import Head
from memetrics.cluster import devices, local, roster
from memetrics.cluster.dask_runner import DaskRunner
from memetrics.cluster.roster import Needs
from memetrics.cluster.worker import blaming_device
from memetrics.jobs import Cluster, IncompleteError, InputError
from memetrics.jobs.training.fitting.costs import gpu_worth
from tests.support.forks import forked_workers
from tests.support.servers import Deployment, wait_for

ON_GPU, ON_CPU = Needs(gpu_worth=math.inf), Needs()


@pytest.fixture(scope="module", autouse=True)
def two_gpus(tmp_path_factory):
    """Their numbers are ones that no real machine has."""
    script = tmp_path_factory.mktemp("bin") / "nvidia-smi"
    script.write_text("#!/bin/sh\necho 70; echo 71\n")
    script.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch, forked_workers():
        patch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
        patch.delenv(devices.VISIBLE, raising=False)
        patch.setattr(local, "find_spec", lambda _: None)
        patch.setattr("dask.system.CPU_COUNT", 2)
        patch.setattr(roster, "GPU_WAIT_SECONDS", 0)
        devices._gpus_of_machine.cache_clear()
        yield
    devices._gpus_of_machine.cache_clear()


@pytest.fixture(scope="module")
def host(two_gpus):
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def working(host):
    """The same cluster, whose GPUs pass their trial."""

    def pretend():
        devices.real_trial, devices._try_gpu = devices._try_gpu, lambda: devices.GpuCheck("Pretend GPU")

    host.client.run(pretend)
    yield host
    host.client.run(lambda: setattr(devices, "_try_gpu", devices.real_trial))


def where(_):
    time.sleep(0.05)
    return os.environ.get(devices.VISIBLE), devices.worker_device().kind


def places(cluster, needs, task=where):
    return {place for _, place in DaskRunner(cluster, needs).map(task, range(16), "test")}


def break_on(gpus, block):
    with blaming_device():
        if os.environ[devices.VISIBLE] in gpus:
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered\nCompile with TORCH_USE_CUDA_DSA")
    return where(block)


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, ["70", "71"]), ("", []), ("-1", []), ("71", ["71"]), ("71, 70", ["71", "70"]), ("70,-1,71", ["70"]),
     ("5", []), ("NoDevFiles", []), ("GPU-0a1b,MIG-2c", ["GPU-0a1b", "MIG-2c"])],
)  # fmt: skip
def test_visible_gpus_are_those_that_cuda_would_show(value, expected, monkeypatch):
    if value is not None:
        monkeypatch.setenv(devices.VISIBLE, value)
    assert devices.visible_gpus() == expected


def test_a_broken_driver_is_named(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Driver/library version mismatch; exit 18\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert devices._gpus_of_machine.__wrapped__() == ()
    assert "nvidia-smi failed (Driver/library version mismatch)" in caplog.text
    assert 'CUDA_VISIBLE_DEVICES=""' in caplog.text  # -1 would crash Dask's own commands


def test_each_gpu_gets_one_worker_and_cpu_steps_get_workers_that_see_none(working, caplog):
    caplog.set_level("INFO", "memetrics")
    assert places(working, ON_GPU) == {("70", "cuda"), ("71", "cuda")}
    assert "Computing on 2 Pretend GPU" in caplog.text
    assert places(working, ON_CPU) == {("", "cpu")}
    assert len(DaskRunner(working, ON_CPU).workers()) == 2


def test_work_goes_to_the_gpus_only_where_they_would_finish_sooner(working):
    assert places(working, Needs(gpu_worth=0.9)) == {("", "cpu")}
    mlp, linear = (Head(name) for name in ("mlp", "linear"))
    assert {kind for _, kind in places(working, Needs(gpu_worth=gpu_worth(mlp, 1411, fits=80)))} == {"cuda"}
    assert gpu_worth(linear, 1411, fits=80) == gpu_worth(mlp, 100, fits=1) == 0


def test_a_gpu_that_torch_cannot_use_is_named_with_the_cause(host, caplog):
    assert {kind for _, kind in places(host, ON_GPU)} == {"cpu"}
    assert caplog.text.count("cannot use its GPU, and computes on the CPU (torch 2.") == 2


def test_a_scheduler_whose_gpus_are_all_unusable_stops_the_job_that_wants_them(host):
    with Cluster(host.client) as borrowed:
        with pytest.raises(InputError, match=r"given GPUs, and can use none \(torch 2\..*driver 580"):
            places(borrowed, ON_GPU)
        assert places(borrowed, ON_CPU) == {("", "cpu")}


def test_a_job_waits_for_a_sound_gpu_and_outlasts_its_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "GPU_WAIT_SECONDS", 300)
    pretend = "from memetrics.cluster import devices; devices._try_gpu = lambda: devices.GpuCheck({})"
    with Deployment(tmp_path, workers=0) as deployment, Cluster(deployment.address) as cluster:
        deployment.add_worker("--preload", pretend.format("problem='too old'"), "--resources", "GPU=1")
        deployment.wait_for_workers()
        sound = deployment.add_worker("--preload", pretend.format("'Pretend GPU'"), "--resources", "GPU=1")
        runner = DaskRunner(cluster, ON_GPU)
        assert (runner.count_workers(), runner.on_gpus) == (1, True)

        monkeypatch.setattr(roster, "GPU_WAIT_SECONDS", 0)
        sound.kill()
        wait_for(lambda: runner.count_workers() and not runner.on_gpus)


@pytest.mark.parametrize(("value", "cause"), [("70", "torch 2"), ("5", "nvidia-smi shows none")])
def test_a_job_that_holds_gpus_and_can_use_none_stops(value, cause, monkeypatch):
    monkeypatch.setenv(devices.VISIBLE, value)
    monkeypatch.setattr("dask.system.CPU_COUNT", 1)
    with Cluster() as cluster, pytest.raises(InputError, match=rf"can use none \({cause}.*--workers N"):
        places(cluster, ON_GPU)


def test_a_bad_devices_blocks_go_to_another_gpu_then_to_cpus_and_else_the_job_stops(working, caplog):
    assert places(working, ON_GPU, partial(break_on, ["70"])) == {("71", "cuda")}
    assert caplog.text.count("It had a GPU error (CUDA error: uncorrectable ECC error encountered).") == 1
    assert places(working, ON_GPU, partial(break_on, ["70", "71"])) == {("", "cpu")}
    with pytest.raises(IncompleteError, match=r"uncorrectable ECC error.*no other is left"):
        places(working, ON_GPU, partial(break_on, ["70", "71", ""]))


@pytest.mark.parametrize(("value", "workers"), [("", None), ("-1", None), ("70", 1)])
def test_hidden_gpus_and_a_number_of_workers_give_only_cpu_workers(value, workers, monkeypatch, caplog):
    monkeypatch.setenv(devices.VISIBLE, value)
    monkeypatch.setattr("dask.system.CPU_COUNT", 1)
    monkeypatch.setattr(local, "find_spec", lambda _: True)
    caplog.set_level("INFO", "memetrics")
    with Cluster(workers=workers) as cluster:
        assert places(cluster, ON_GPU) == {("", "cpu")}
    assert re.search(r"Dask dashboard: http://127\.0\.0\.1:\d+", caplog.text)
    assert "GPU" not in caplog.text


def test_a_worker_that_merely_sees_a_gpu_leaves_it_alone_and_the_job_says_so(caplog):
    with (
        distributed.LocalCluster(1, 1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as own,
        Cluster(own.scheduler_address) as cluster,
    ):
        assert places(cluster, ON_GPU) == {(None, "cpu")}
    assert "a GPU that no worker was given" in caplog.text


def test_dask_cudas_workers_get_cpu_workers_beside_them(monkeypatch):
    def stand_in(CUDA_VISIBLE_DEVICES, **options):  # noqa: N803
        return distributed.LocalCluster(1, env={devices.VISIBLE: CUDA_VISIBLE_DEVICES}, **options)

    monkeypatch.setattr("dask.system.CPU_COUNT", 1)
    monkeypatch.setattr(local, "find_spec", lambda _: True)
    monkeypatch.setitem(sys.modules, "dask_cuda", types.SimpleNamespace(LocalCUDACluster=stand_in))
    with Cluster() as cluster:
        assert sorted(cluster.client.run(os.getenv, devices.VISIBLE).values()) == ["", "70,71"]
        assert places(cluster, ON_CPU) == {("", "cpu")}


@pytest.mark.dask_cuda
@pytest.mark.filterwarnings("ignore")
def test_our_calls_fit_dask_cudas_signatures():
    import dask_cuda
    from dask_cuda.cli import worker

    # LocalCUDACluster hands what it does not know to LocalCluster, and that to each Nanny.
    takers = (dask_cuda.LocalCUDACluster, distributed.LocalCluster, distributed.Nanny)
    known = {name for taker in takers for name in inspect.signature(taker).parameters}
    assert {devices.VISIBLE, *local.CUDA_CLUSTER} <= known
    options = ["--scheduler-file", "s.json", "--name", "w", "--nthreads", "2", "--resources", "GPU=1"]
    assert worker.make_context("worker", options).params["resources"] == "GPU=1"


@pytest.mark.dask_cuda
@pytest.mark.filterwarnings("ignore")
def test_where_dask_cuda_cannot_start_the_gpus_still_get_workers(monkeypatch, caplog):
    monkeypatch.setattr(local, "find_spec", lambda _: True)
    with Cluster() as cluster:
        assert set(cluster.client.run(os.getenv, devices.VISIBLE).values()) == {"", "70", "71"}
    assert "dask-cuda did not start" in caplog.text
