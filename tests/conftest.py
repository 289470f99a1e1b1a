import gc
import os
import uuid

# Set before any client or worker starts, so that no test can reach a real AWS account or address.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "dummy-key",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "MEMETRICS_LEASE_SECONDS": "2",
}
os.environ["LC_ALL"] = "C.UTF-8"  # the country has a say in how old code pages are read
os.environ["OMP_NUM_THREADS"] = "1"  # test files run side by side, where waiting threads only spin
# At their usual rates, Dask's profiler and monitors take a fifth of a core for each idle cluster.
os.environ |= {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3", "MEMETRICS_WORKSPACE"):
    os.environ.pop(name, None)

gc.set_threshold(10_000)  # as the command does, since the libraries make a million objects as they load
# Waiting for the disk guards against a loss of power. No test can see that, not even one that kills the writer.
os.fsync = lambda _: None

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from memetrics.cluster.stage import Work  # noqa: E402
from memetrics.jobs import Cluster, Workspace  # noqa: E402
from tests.support.clusters import SparingCluster, choose_runner  # noqa: E402
from tests.support.data import import_rows, meme_rows  # noqa: E402
from tests.support.ownership import watching_keys  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A file's tests share a process. So do all the files in these folders, which have one costly fixture.
TOGETHER = ("tests/jobs/identification/", "tests/pages/explorer/")
# The longest start first, so that short files fill the end and both processes finish together.
FIRST = (
    "tests/jobs/identification/",
    "tests/cluster/test_real_deployment.py",
    "tests/jobs/training/",
    "tests/faults/",
    "tests/test_doc",
    "tests/jobs/background/",
    "tests/jobs/upkeep/",
    "tests/jobs/embedding/",
    "tests/pages/",
    "tests/features/",
    "tests/release/",
    "tests/storage/",
    "tests/jobs/",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def group(item):
        for folder in TOGETHER:
            if item.nodeid.startswith(folder):
                return folder
        return item.nodeid.partition("::")[0]

    def place(item):
        for number, start in enumerate(FIRST):
            if item.nodeid.startswith(start):
                return number
        return len(FIRST)

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


def pytest_collection_finish():
    gc.freeze()  # the collector would walk the libraries' million objects again and again


@pytest.fixture(scope="session", autouse=True)
def _all_unowned_keys():
    with watching_keys() as unowned:
        yield unowned


@pytest.fixture(autouse=True)
def unowned_keys(_all_unowned_keys):
    yield _all_unowned_keys
    written = sorted(_all_unowned_keys)
    _all_unowned_keys.clear()
    assert not written, "a step wrote keys that no kind owns: see results/kinds.py"


@pytest.fixture(scope="session")
def cluster():
    """For the tests of commands. Small work stays in this process, and two workers start if anything else comes."""
    with pytest.MonkeyPatch.context() as patch, SparingCluster() as cluster:
        patch.setattr(Work, "runner", choose_runner)
        yield cluster


@pytest.fixture(scope="session")
def on_workers(cluster):
    """A cluster that sends all work to those two workers."""
    with Cluster(cluster.client) as borrowed:
        yield borrowed


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.initialize()
    return workspace


@pytest.fixture
def memes(workspace, cluster, tmp_path):
    """A workspace with 24 memes on 6 templates."""
    import_rows(workspace, cluster, tmp_path / "source", meme_rows(6, 4))
    return workspace


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    from tests.support.checkpoints import write_clip

    return write_clip(tmp_path_factory.mktemp("clip"), tiny=True)


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    from tests.support.checkpoints import write_siglip

    return write_siglip(tmp_path_factory.mktemp("siglip"), tiny=True)


@pytest.fixture(scope="session")
def tiny_vilt(tmp_path_factory):
    from tests.support.checkpoints import write_vilt

    return write_vilt(tmp_path_factory.mktemp("vilt"), tiny=True)


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    from tests.support.vlms import write_idefics

    return write_idefics(tmp_path_factory.mktemp("vlm"))


@pytest.fixture(scope="session")
def tiny_writer(tmp_path_factory):
    from tests.support.checkpoints import write_writer

    return write_writer(tmp_path_factory.mktemp("writer"))


@pytest.fixture(scope="session")
def moto_port(tmp_path_factory):
    """An S3 server with the bucket `memes`."""
    import s3fs

    from tests.support.servers import Process, free_ports, is_listening, wait_for

    port = free_ports(1)
    with Process(tmp_path_factory.mktemp("moto"), ["moto_server", "-H", "127.0.0.1", "-p", port]):
        wait_for(lambda: is_listening(port))
        s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{port}").mkdir("memes")
        yield port


@pytest.fixture
def s3_workspace(moto_port):
    workspace = Workspace(f"s3://memes/{uuid.uuid4().hex}", {"endpoint_url": f"http://127.0.0.1:{moto_port}"})
    workspace.initialize()
    return workspace
