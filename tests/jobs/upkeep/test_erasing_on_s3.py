"""On S3, a delete reaches just its own keys, and compact says "erased" only when the bucket has no copy left."""

import shutil
import uuid

import pytest
import s3fs

from memetrics import jobs
from memetrics.features import MemetricsError, open_features
from tests.support.data import import_rows, meme_rows
from tests.support.servers import FaultyProxy
from tests.support.stand_in import stand_in_clip
from tests.support.traces import contents, unpacked

ROWS = [*meme_rows(templates=1, each=2), {"meme_id": "secret", "image": "own.png", "upper": "zebra quartz"}]


class Bucket:
    def __init__(self, port, prepared):
        self.name = uuid.uuid4().hex
        self._prepared = prepared
        self._endpoint = f"http://127.0.0.1:{port}"
        self._fs = s3fs.S3FileSystem(endpoint_url=self._endpoint, use_listings_cache=False)
        self._fs.mkdir(self.name)

    def call(self, operation, **parameters):
        return self._fs.call_s3(operation, Bucket=self.name, **parameters)

    def keep_versions(self):
        self.call("put_bucket_versioning", VersioningConfiguration={"Status": "Enabled"})

    def workspace(self, prefix="memes", endpoint=None):
        return jobs.Workspace(f"s3://{self.name}/{prefix}", {"endpoint_url": endpoint or self._endpoint})

    def with_a_removed_meme(self, prefix="memes"):
        workspace = self.workspace(prefix)
        local = self._prepared / "workspace"
        for key in contents(local):
            workspace.write(key, (local / key).read_bytes())
        return workspace

    def holders(self):
        """The keys of which any version has the removed meme's caption or image."""
        traces = [b"zebra", (self._prepared / "source/own.png").read_bytes()]
        reader = s3fs.S3FileSystem(
            endpoint_url=self._endpoint, version_aware=True, max_concurrency=1, use_listings_cache=False
        )
        keys = set()
        for version in self.call("list_object_versions")["Versions"]:
            data = reader.cat_file(f"{self.name}/{version['Key']}", version_id=version["VersionId"])
            if any(trace in unpacked(version["Key"], data) for trace in traces):
                keys.add(version["Key"])
        return keys


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A workspace with a removed meme, which its report still shows."""
    folder = tmp_path_factory.mktemp("prepared")
    import_rows(folder / "workspace", None, folder / "source", ROWS)
    jobs.write_report(folder / "workspace")
    jobs.remove(folder / "workspace", jobs.RemoveSettings(ids="secret"))
    shutil.rmtree(folder / "workspace/leases")
    return folder


@pytest.fixture
def bucket(moto_port, prepared):
    return Bucket(moto_port, prepared)


def test_brackets_in_an_address_are_no_pattern(bucket):
    neighbour = bucket.with_a_removed_meme("memes1")
    bracketed = bucket.with_a_removed_meme("memes[1]")
    for workspace in (neighbour, bracketed):
        with stand_in_clip():
            jobs.embed(workspace, jobs.EmbedSettings(encoders="clip"))
    features = open_features(neighbour.url, neighbour.storage_options)
    assert len(features.matrix("clip", ["m0-0", "m0-1"])) == 2
    assert jobs.compact(bracketed).memes_erased == 1
    assert {key.partition("/")[0] for key in bucket.holders()} == {"memes1"}


@pytest.mark.parametrize("kept", [b"/report.html", b"/memes/memes/0000"])
def test_a_delete_that_fails_is_an_error_and_a_rerun_finishes(bucket, moto_port, kept):
    def refusal(request):
        line = request.partition(b"\r\n")[0]
        if line.startswith(b"POST") and b"?delete" in line:
            return 200, "AccessDenied"
        return (403, "AccessDenied") if line.startswith(b"DELETE") and kept in line else None

    workspace = bucket.with_a_removed_meme()
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = refusal
        with pytest.raises(MemetricsError, match="refused") as failure:
            jobs.compact(bucket.workspace(endpoint=proxy.url))
    assert failure.value.exit_status == 1
    assert bucket.holders()
    assert "erase what was removed: memetrics compact" in jobs.status(workspace).left
    jobs.compact(workspace)
    assert bucket.holders() == set()


def test_old_versions_of_our_own_objects_go_after_an_erasure_and_only_then(bucket):
    bucket.keep_versions()
    for key in ("memes/notes.txt", "memes2/memetrics.json"):
        for text in (b"first", b"second"):
            bucket.call("put_object", Key=key, Body=text)
    workspace = bucket.with_a_removed_meme()
    assert jobs.compact(workspace).old_versions_erased > 0
    assert bucket.holders() == set()
    keys = [version["Key"] for version in bucket.call("list_object_versions")["Versions"]]
    assert (keys.count("memes/notes.txt"), keys.count("memes2/memetrics.json")) == (2, 2)
    assert jobs.compact(workspace).old_versions_erased == 0
    assert open_features(workspace.url, workspace.storage_options).ids() == ["m0-0", "m0-1"]


@pytest.mark.parametrize(
    ("forbidden", "permission"), [(b"?versions", "s3:ListBucketVersions"), (b"versionId=", "s3:DeleteObjectVersion")]
)
def test_old_versions_that_cannot_be_deleted_are_an_error(bucket, moto_port, forbidden, permission):
    bucket.keep_versions()
    workspace = bucket.with_a_removed_meme()
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: (403, "AccessDenied") if forbidden in request.partition(b"\r\n")[0] else None
        for _ in range(2):
            with pytest.raises(jobs.IncompleteError, match=f"NOT complete.*{permission}"):
                jobs.compact(bucket.workspace(endpoint=proxy.url))
    jobs.compact(workspace)
    assert bucket.holders() == set()


def test_a_bucket_without_versions_needs_no_permission_for_them(bucket, moto_port):
    bucket.with_a_removed_meme()
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: (403, "AccessDenied") if b"?versions" in request else None
        assert jobs.compact(bucket.workspace(endpoint=proxy.url)).memes_erased == 1
    assert (proxy.faults > 0, bucket.holders()) == (True, set())
