"""A kind of stored thing, such as a set or a model. Each is declared beside the code that writes it.

The declarations are all that `status`, `verify`, `remove` and `compact` know of a workspace.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import pyarrow as pa

from ..storage.checks import Check
from ..storage.log import Log
from ..storage.workspace import Workspace
from .erasure import Eraser

_PLACEHOLDERS = {
    "name": r"(?P<name>[A-Za-z0-9][A-Za-z0-9_.-]*)",
    "word": r"[^/]+",
    "path": r".+",
    "number": r"\d+",
    "digest": r"[0-9a-f]{16}",
    "sha256": r"[0-9a-f]{64}",
    "source": r"[0-9a-f]{12}",
    "run": r"\d{8}T\d{6}\.\d{6}-[a-z-]+-[0-9a-f]{4}",
    "file": r"\d{6,}-[0-9a-f]{12}\.parquet",  # of a table with a manifest
    "version": r"\d{6,}(?:\.copy)?\.json",  # of that manifest
}


@dataclass(frozen=True)
class Scope:
    """The memes that a result rests on: those that a table lists."""

    table: str
    """The key of some labels or predictions."""
    set: str | None = None
    """A set that the memes are also in."""
    without_splits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Input:
    """One thing that a result was made from."""

    kind: str
    """One of `features.inputs.SOURCES`."""
    name: str = ""
    scope: Scope | None = None
    digest: str | None = None
    """Of its content at the time. None if that was not recorded."""
    corpus_stamp: str | None = None
    """If the corpus still has this stamp, the digest need not be worked out again."""


class Kind(ABC):
    """A subclass gives the first three attributes and `erase`, and overrides whatever else applies to it."""

    name: ClassVar[str]
    patterns: ClassVar[tuple[str, ...]]
    """The keys that it owns, with placeholders such as `{name}` and `{digest}`. No other key is ever deleted, so a
    pattern should be too narrow to match a user's own file."""
    remedy: ClassVar[str | None]
    """What to do about a damaged one. None if nothing depends on its content, so that it needs no check."""
    is_dispensable: ClassVar[bool] = False
    """Whether a rerun makes it again. Then `verify --repair` deletes a damaged one."""
    renewed_by: ClassVar[str | None] = None
    """For a result, which goes stale when one of its `inputs` changes: the command that makes it again."""
    removed_with: ClassVar[tuple[str, ...]] = ()
    """The options of `remove` that take the one of the same name out of use."""
    may_precede_workspace: ClassVar[bool] = False
    """Whether a folder that holds some can still become a workspace."""

    @abstractmethod
    def erase(self, eraser: Eraser) -> None:
        """Deletes or blanks the captions and images that are being erased. It must be safe to do twice."""

    def checks(self, workspace: Workspace) -> list[Check]:
        """Returns what `verify` checks: by default, that each object parses."""
        if self.remedy is None:
            return []
        return [Check(key, self.remedy, self.is_dispensable) for key in self.keys(workspace)]

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        """Returns what the one of this name was made from."""
        return []

    def members(self, workspace: Workspace, name: str) -> pa.Array | pa.ChunkedArray | None:
        """Returns the ids of the memes that the one of this name lists, if it lists any."""
        return None

    def logs(self, workspace: Workspace) -> list[Log]:
        """Returns its tables that grow by files, which `verify` checks against their manifests and `compact` merges."""
        return []

    def leftovers(self, workspace: Workspace) -> list[str]:
        """Returns the keys that nothing needs any more, which `compact` deletes."""
        return []

    def describe(self, name: str) -> str:
        return f"the {self.name} {name!r}"

    def key(self, name: str) -> str:
        """Returns the key that its first pattern gives for a name."""
        return self.patterns[0].format(name=name)

    def owns(self, key: str) -> bool:
        return self._match(key) is not None

    def keys(self, workspace: Workspace, name: str | None = None) -> list[str]:
        """Returns the stored keys of this kind, or of the one of this name, sorted."""
        patterns = [each.replace("{name}", name) for each in self.patterns] if name else self.patterns
        found = [each for each in patterns if "{" not in each and workspace.exists(each)]
        folders = {each.partition("{")[0].rpartition("/")[0] for each in patterns if "{" in each}
        for folder in folders:
            if not any(folder.startswith(f"{other}/") for other in folders):
                found += workspace.keys(folder)
        return sorted({key for key in found if self.owns(key) and name in (None, self.name_in(key))})

    def names(self, workspace: Workspace) -> list[str]:
        return sorted(set(filter(None, map(self.name_in, self.keys(workspace)))))

    def name_in(self, key: str) -> str | None:
        match = self._match(key)
        return match.groupdict().get("name") if match else None

    def delete(self, workspace: Workspace, name: str | None = None) -> None:
        """Deletes all of this kind, or the one of this name."""
        workspace.delete_many(self.keys(workspace, name))

    @property
    def top_level_names(self) -> set[str]:
        return {pattern.partition("/")[0] for pattern in self.patterns}

    def _match(self, key: str) -> re.Match[str] | None:
        return next(filter(None, (regex.fullmatch(key) for regex in self._regexes)), None)

    @cached_property
    def _regexes(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern.replace(".", r"\.").format(**_PLACEHOLDERS)) for pattern in self.patterns]
