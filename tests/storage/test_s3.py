import numpy as np
import pytest
import s3fs

from memetrics.features import open_features
from memetrics.storage.errors import InputError, StorageError
from memetrics.storage.lease import lease
from memetrics.storage.workspace import Workspace
from tests.support.data import lose
from tests.support.servers import FaultyProxy, free_ports
from tests.support.store import fill, new_embedding, vectors_of

IDS = [str(number) for number in range(100)]


def test_objects_behave_as_in_a_folder(s3_workspace):
    assert [s3_workspace.create("a/b", data) for data in (b"first", b"second")] == [True, False]
    s3_workspace.write("a/deep/c", b"x")
    s3_workspace.write("ab", b"x")
    assert (s3_workspace.keys("a"), s3_workspace.folders("a")) == (["a/b", "a/deep/c"], ["deep"])
    assert s3_workspace.read_many(["a/b", "a/none"]) == [b"first", None]
    lose(s3_workspace, "a")
    lose(s3_workspace, "a")
    assert (s3_workspace.keys("a"), s3_workspace.exists("a/b"), s3_workspace.exists("ab")) == ([], False, True)
    for _ in range(2):
        with lease(s3_workspace, "turn"):
            assert len(s3_workspace.keys("leases")) == 1


@pytest.mark.parametrize(("verb", "refusal"), [(b"PUT", (409, "ConditionalRequestConflict")), (b"HEAD", (503, ""))])
def test_a_conflict_and_a_busy_head_are_tried_again(s3_workspace, moto_port, verb, refusal):
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: refusal if request.startswith(verb) and proxy.faults < 3 else None
        workspace = Workspace(s3_workspace.url, {"endpoint_url": proxy.url})
        assert (workspace.create("prize", b"mine"), workspace.exists("prize"), proxy.faults) == (True, True, 3)


@pytest.mark.parametrize(
    ("verb", "action"),
    [
        (b"PUT", lambda workspace: workspace.create("new", b"x")),
        (b"GET", lambda workspace: workspace.read("a/b") == b"first"),
        (b"GET", lambda workspace: workspace.keys("a") == ["a/b"]),
        (b"HEAD", lambda workspace: workspace.exists("a/b")),
        (b"DELETE", lambda workspace: workspace.delete("a/b") or not workspace.exists("a/b")),
    ],
)
def test_too_many_requests_are_tried_again(s3_workspace, moto_port, verb, action):
    s3_workspace.write("a/b", b"first")
    with FaultyProxy(moto_port).running() as proxy:
        refusal = (429, "TooManyRequests")
        proxy.refusal = lambda request: refusal if request.startswith(verb) and proxy.faults < 3 else None
        assert action(Workspace(s3_workspace.url, {"endpoint_url": proxy.url}))
        assert proxy.faults == 3


def test_a_whole_read_is_one_request(s3_workspace, moto_port):
    s3_workspace.write("a/b", b"first")
    verbs = []
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: verbs.append(request.split()[0])
        workspace = Workspace(s3_workspace.url, {"endpoint_url": proxy.url})
        assert workspace.read_many(["a/b", "a/none"]) == [b"first", None]
    assert verbs == [b"GET", b"GET"]


@pytest.mark.parametrize("url", ["gs://memes/x", "az://memes/x", "abfs://memes/x"])
def test_jobs_refuse_other_clouds_before_any_request(url):
    with pytest.raises(InputError, match="only in a folder or on S3"):
        Workspace(url).initialize()


def test_a_missing_bucket_and_a_dead_endpoint_get_plain_messages(s3_workspace):
    with pytest.raises(InputError, match=r"bucket .* does not exist"):
        Workspace("s3://absent/memes", s3_workspace.storage_options).initialize()
    with pytest.raises(InputError, match=r"bucket .* does not exist"):
        open_features("s3://absent/memes", s3_workspace.storage_options)
    with pytest.raises(StorageError, match=r"Cannot reach.*AWS_ENDPOINT_URL"):
        open_features("s3://memes/x", {"endpoint_url": f"http://127.0.0.1:{free_ports(1)}"})


@pytest.mark.parametrize(
    ("options", "cause"), [({"endpoint_url": "127.0.0.1:9"}, "Invalid endpoint"), ({"access_key": "x"}, "access_key")]
)
def test_a_bad_setting_is_not_taken_for_damage(options, cause):
    with pytest.raises(InputError, match=f"S3 settings .*{cause}"):
        open_features("s3://memes/x", options)


def test_an_address_that_just_misses_gets_the_right_one(s3_workspace):
    s3fs.S3FileSystem(**s3_workspace.storage_options).mkdir("team")
    Workspace("s3://team/memes", s3_workspace.storage_options).initialize()
    with pytest.raises(InputError, match=r"Did you mean s3://team/memes\?"):
        open_features("s3://team", s3_workspace.storage_options)
    with pytest.raises(InputError, match="s3://BUCKET/PREFIX"):
        open_features(f"{s3_workspace.storage_options['endpoint_url']}/team/memes")


def test_a_server_that_ignores_conditional_writes_is_refused(s3_workspace, monkeypatch):
    put = s3fs.S3FileSystem._pipe_file

    async def careless(self, path, data, **_):
        return await put(self, path, data)

    monkeypatch.setattr(s3fs.S3FileSystem, "_pipe_file", careless)
    # Other options make a new client, which takes the patch. One that fsspec does not keep may be dropped unclosed.
    options = s3_workspace.storage_options | {"config_kwargs": {"user_agent_extra": "careless"}}
    with pytest.raises(InputError, match="If-None-Match"):
        Workspace("s3://memes/careless", options).initialize()


def test_the_local_cache_spares_downloads_and_is_never_stale(s3_workspace, tmp_path):
    def load():
        return open_features(s3_workspace.url, s3_workspace.storage_options, cache=tmp_path).matrix("minilm", IDS)

    fill(s3_workspace, new_embedding(s3_workspace), IDS)
    np.testing.assert_array_equal(load(), vectors_of(IDS))
    next(tmp_path.iterdir()).write_bytes(b"rotten")
    np.testing.assert_array_equal(load(), vectors_of(IDS))
    lose(s3_workspace, "features.zarr/minilm/caption/c")
    np.testing.assert_array_equal(load(), vectors_of(IDS))

    lose(s3_workspace, "features.zarr")
    fill(s3_workspace, new_embedding(s3_workspace, fingerprint="other"), IDS, make=lambda ids: -vectors_of(ids))
    np.testing.assert_array_equal(load(), -vectors_of(IDS))
