"""The earlier versions of objects that a versioned S3 bucket keeps. Deleting an object only hides those."""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

from .errors import IncompleteError, StorageError
from .files import filesystem, is_s3, plain_errors
from .workspace import Workspace


def delete_old_versions(workspace: Workspace, is_ours: Callable[[str], bool]) -> int:
    """Deletes and counts the earlier versions of the keys that are ours. It raises if any may remain."""
    if not is_s3(workspace.url):
        return 0
    bucket = _Bucket(workspace)
    try:
        versions = [version for version in bucket.old_versions() if is_ours(version[0])]
    except StorageError as error:
        # Many policies forbid the listing, and some servers lack it. That matters only if versions are kept.
        if not bucket.makes_versions():
            return 0
        raise _still_there(workspace, "s3:ListBucketVersions", error) from None
    try:
        workspace.concurrently(bucket.delete_version, versions)
    except StorageError as error:
        raise _still_there(workspace, "s3:DeleteObjectVersion", error) from None
    return len(versions)


def _still_there(workspace: Workspace, permission: str, error: StorageError) -> IncompleteError:
    return IncompleteError(
        f"The erasure is NOT complete: the bucket of {workspace.url} keeps earlier versions of its objects, which "
        f"still hold what was removed. {error} Deleting them needs the permission {permission} and no object lock. "
        "Then run `memetrics compact` again."
    )


class _Bucket:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._fs, root = filesystem(workspace.url, workspace.storage_options)
        self._name, _, self._prefix = f"{root}/".partition("/")

    def old_versions(self) -> Iterator[tuple[str, str]]:
        """Yields the key and version id of each version that a later one, or a deletion, hides."""
        start: dict[str, str] = {}
        while True:
            page = self._call("list_object_versions", Prefix=self._prefix, **start)
            for version in page.get("Versions", []):
                if not version["IsLatest"]:
                    yield version["Key"].removeprefix(self._prefix), version["VersionId"]
            if not page.get("IsTruncated"):
                return
            start = {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]}

    def delete_version(self, version: tuple[str, str]) -> None:
        key, version_id = version
        self._call("delete_object", Key=self._prefix + key, VersionId=version_id)

    def makes_versions(self) -> bool:
        """Finds out by writing an object, which needs no further permission."""
        probe = f".probe-{uuid.uuid4().hex}"
        reply = self._call("put_object", Key=self._prefix + probe, Body=b"")
        self._workspace.delete(probe)
        return "VersionId" in reply

    def _call(self, operation: str, **parameters: Any) -> Any:
        with plain_errors(self._workspace.url):
            return self._fs.call_s3(operation, Bucket=self._name, **parameters)
