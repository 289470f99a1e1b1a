"""Takes named things out of use by moving them to `removed/`, from where they can return until compaction."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from ..corpus.predictions import predictions_key
from ..corpus.sets import SET_MAKERS, names_in, set_key
from ..features.store.layout import ROOT, embedding_names, read_embeddings, record_key
from ..features.store.publish import publish, unpublish
from ..storage.errors import DamagedError, InputError, suggest
from ..storage.lease import lease
from ..storage.workspace import Workspace
from .dependents import dependents_of_embedding, dependents_of_labels, dependents_of_set
from .models import MODELS

REMOVED = "removed"


@dataclass(frozen=True)
class _Kind:
    names: Callable[[Workspace], list[str]]
    keys: Callable[[Workspace, str], list[str]]
    """Lists the objects that one of that name may have, in the order to delete them."""
    dependents: Callable[[Workspace, str], list[str]] = lambda *_: []


def _filled(folder: str) -> Callable[[Workspace], list[str]]:
    return lambda workspace: [name for name in workspace.folders(folder) if workspace.keys(f"{folder}/{name}")]


def _embedding_dependents(workspace: Workspace, name: str) -> list[str]:
    return dependents_of_embedding(workspace, read_embeddings(workspace)[name])


def _set_names(workspace: Workspace) -> list[str]:
    names = {name for folder in ("sets", *SET_MAKERS) for name in names_in(workspace, folder)}
    return sorted(names.difference(names_in(workspace, "labels")))


KINDS = {
    "set": _Kind(
        _set_names,
        lambda _, name: [set_key(name), f"filters/{name}.parquet", f"identifications/{name}.parquet"],
        dependents_of_set,
    ),
    "labels": _Kind(
        lambda workspace: names_in(workspace, "labels"),
        lambda _, name: [set_key(name), f"leakage/{name}.parquet", f"labels/{name}.parquet"],
        dependents_of_labels,
    ),
    "encoder": _Kind(embedding_names, lambda _, name: [record_key(name)], _embedding_dependents),
    "experiment": _Kind(_filled("experiments"), lambda workspace, name: workspace.keys(f"experiments/{name}")[::-1]),
    "model": _Kind(
        _filled(MODELS), lambda workspace, name: [predictions_key(name), *workspace.keys(f"{MODELS}/{name}")[::-1]]
    ),
}


@dataclass(frozen=True)
class Named:
    """A set, labels, an encoder's vectors, an experiment or a model."""

    workspace: Workspace
    kind: str
    name: str

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"

    @property
    def is_in_use(self) -> bool:
        return self.name in KINDS[self.kind].names(self.workspace)

    @property
    def is_removed(self) -> bool:
        return self.name in KINDS[self.kind].names(self._bin)

    def require_known(self) -> None:
        if self.is_in_use or self.is_removed:
            return
        if self.kind == "set" and self.name in names_in(self.workspace, "labels"):
            raise InputError(f"The set {self.name!r} belongs to the labels of that name. Use --labels {self.name}.")
        choices = suggest(self.name, KINDS[self.kind].names(self.workspace))
        raise InputError(f"There is no {self.kind} {self.name!r}, so nothing was changed. {choices}")

    def dependents(self) -> list[str]:
        with suppress(DamagedError):  # which may be why it is removed
            return KINDS[self.kind].dependents(self.workspace, self.name)
        return []

    def remove(self) -> None:
        with ExitStack() as stack:
            if self.kind == "encoder":  # its shards stay where they are
                stack.enter_context(lease(self.workspace, f"embed-{self.name}"))
                unpublish(self.workspace, self.name)
            self._forget_namesake()
            self._move(self.workspace, self._bin)

    def restore(self) -> None:
        self._move(self._bin, self.workspace)
        if self.kind == "encoder":
            publish(self.workspace, read_embeddings(self.workspace)[self.name])

    def forget(self) -> None:
        """Deletes what was removed under this name."""
        for key in KINDS[self.kind].keys(self._bin, self.name):
            self._bin.delete(key)

    def _forget_namesake(self) -> None:
        """Keeps the objects of an earlier one from mixing with these. Equal ones are from a removal that died."""
        keys = KINDS[self.kind].keys(self.workspace, self.name)
        pairs = zip(self.workspace.read_many(keys), self._bin.read_many(keys), strict=True)
        if any(ours not in (None, theirs) for ours, theirs in pairs):
            self.forget()

    @property
    def _bin(self) -> Workspace:
        return self.workspace.below(REMOVED)

    def _move(self, source: Workspace, target: Workspace) -> None:
        keys = KINDS[self.kind].keys(source, self.name)
        for key, data in reversed(list(zip(keys, source.read_many(keys), strict=True))):
            if data is not None:
                target.write(key, data)
        for key in keys:
            source.delete(key)


def removed_things(workspace: Workspace) -> list[Named]:
    removed = workspace.below(REMOVED)
    return [Named(workspace, kind, name) for kind, each in KINDS.items() for name in each.names(removed)]


def erase_removed(workspace: Workspace) -> None:
    """Deletes the removed things for good, with the vectors of removed encoders."""
    workspace.clear(REMOVED)
    for name in workspace.folders(ROOT):
        if name not in embedding_names(workspace):
            with lease(workspace, f"embed-{name}"):
                if name not in embedding_names(workspace):
                    workspace.clear(f"{ROOT}/{name}")
