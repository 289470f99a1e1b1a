"""An old workspace as its migration would leave it, for readers. Each object is converted when it is read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO

from ..errors import StorageError
from ..workspace import Workspace
from .changes import Changes

_SAME_IN_EVERY_FORMAT = ("runs/", "leases/", "images/_workspaces/")


class OldWorkspace(Workspace):
    """It stays right if the workspace is migrated meanwhile, since the migration stores just what it shows."""

    def __init__(self, stored: Workspace, changes: Changes, why_not_migrated: str) -> None:
        super().__init__(stored.url, stored.storage_options)
        self.stored = stored
        self._changes = changes
        self._why_not_migrated = why_not_migrated

    def check(self) -> bool:
        self.stored.check()
        return True

    def read(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        converted = self._converted(key)
        if converted is None:
            return self.stored.read(self._stored_key(key), start, end)
        return converted[start:end]

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        converted = self._converted(key)
        if converted is None:
            with self.stored.open(self._stored_key(key)) as file:
                yield file
        else:
            yield io.BytesIO(converted)

    def exists(self, key: str) -> bool:
        if key in self._changes.added or key in self._changes.manifests:
            return True
        return self.stored.exists(self._stored_key(key))

    def keys(self, prefix: str) -> list[str]:
        keys = set(self.stored.keys(prefix))
        keys |= {new for new, old in self._changes.renamed.items() if old in keys}
        keys |= {key for key in [*self._changes.added, *self._changes.manifests] if key.startswith(f"{prefix}/")}
        return sorted(keys)

    def delete(self, key: str) -> None:
        self._require_same_in_every_format(key)
        self.stored.delete(key)

    def _put(self, key: str, data: bytes, *, replace: bool) -> bool:
        self._require_same_in_every_format(key)
        return super()._put(key, data, replace=replace)

    def _require_same_in_every_format(self, key: str) -> None:
        if not key.startswith(_SAME_IN_EVERY_FORMAT):
            raise StorageError(f"{self.url} is in an older format, and was not changed. {self._why_not_migrated}")

    def _stored_key(self, key: str) -> str:
        old_key = self._changes.renamed.get(key)
        return old_key if old_key and self.stored.exists(old_key) else key

    def _converted(self, key: str) -> bytes | None:
        """Returns the object in today's format, or None if what is stored can be read as it is."""
        if key in self._changes.manifests:
            return None if self.stored.exists(key) else self._changes.manifests[key]
        if key not in self._changes.added and key not in self._changes.edited:
            return None
        if key.startswith("features.zarr/"):
            return _convert_once(self, key)
        return self.convert(key)

    def convert(self, key: str) -> bytes:
        if key in self._changes.edited:
            return self._changes.edited[key](self.stored, self.stored.read(key))
        return self.stored.read_if_present(key) or self._changes.added[key](self.stored)


@lru_cache(maxsize=32)
def _convert_once(workspace: OldWorkspace, key: str) -> bytes:
    """Shards and reservations never change, and a reader asks for several ranges of each."""
    return workspace.convert(key)
