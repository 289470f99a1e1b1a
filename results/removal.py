"""Takes named things out of use by moving them to `removed/`, from where they can return until compaction."""

from contextlib import ExitStack
from dataclasses import dataclass

from ..corpus.kind import Kind
from ..corpus.labels import LABEL_TABLES
from ..features.store.layout import read_embeddings, record_key
from ..features.store.publish import publish, unpublish
from ..storage.errors import InputError, suggest
from ..storage.lease import lease
from ..storage.workspace import Workspace
from .kinds import KINDS, REMOVED


@dataclass(frozen=True)
class Named:
    """A set, labels, an encoder's vectors, an experiment or a model, with all that is removed along with it."""

    workspace: Workspace
    option: str
    """The option of `remove` that names it, such as "model"."""
    name: str

    def __str__(self) -> str:
        return f"the {self.option} {self.name!r}"

    @property
    def is_in_use(self) -> bool:
        return self.name in _names(self.workspace, self.option)

    @property
    def is_removed(self) -> bool:
        return self.name in _names(self._bin, self.option)

    @property
    def has_namesake(self) -> bool:
        """Whether restoring it would overwrite something. Labels and sets share their names."""
        return bool(self._keys(self.workspace)) or self.is_in_use

    @property
    def parts(self) -> list[Kind]:
        """The kinds that go along with it."""
        return [kind for kind in KINDS if self.option in kind.removed_with]

    def require_known(self) -> None:
        if self.is_in_use or self.is_removed:
            return
        if self.option == "set" and self.name in LABEL_TABLES.names(self.workspace):
            raise InputError(f"The set {self.name!r} belongs to the labels of that name. Use --labels {self.name}.")
        choices = suggest(self.name, _names(self.workspace, self.option))
        raise InputError(f"There is no {self.option} {self.name!r}, so nothing was changed. {choices}")

    def remove(self) -> None:
        with ExitStack() as stack:
            if self.option == "encoder":
                stack.enter_context(lease(self.workspace, f"embed-{self.name}"))
                unpublish(self.workspace, self.name)
            self._forget_namesake()
            self._move(self.workspace, self._bin)

    def restore(self) -> None:
        self._move(self._bin, self.workspace)
        if self.option == "encoder":
            publish(self.workspace, read_embeddings(self.workspace)[self.name])

    def forget(self) -> None:
        """Deletes what was removed under this name."""
        self._bin.delete_many(self._keys(self._bin))

    def _forget_namesake(self) -> None:
        """Keeps the objects of an earlier one from mixing with these. Equal ones are from a removal that died."""
        keys = self._keys(self.workspace)
        if self.workspace.read_many(keys) != self._bin.read_many(keys):
            self.forget()

    @property
    def _bin(self) -> Workspace:
        return self.workspace.below(REMOVED)

    def _keys(self, place: Workspace) -> list[str]:
        """Returns its objects in the order to write them: a folder's JSON record, which readers look for, is last."""
        if self.option == "encoder":  # its shards stay where they are
            return [key for key in [record_key(self.name)] if place.exists(key)]
        return [key for kind in reversed(self.parts) for key in kind.keys(place, self.name)]

    def _move(self, source: Workspace, target: Workspace) -> None:
        keys = self._keys(source)
        for key in keys:
            target.write(key, source.read(key))
        for key in reversed(keys):
            source.delete_many([key])


def removed_things(workspace: Workspace) -> list[Named]:
    options = dict.fromkeys(option for kind in KINDS for option in kind.removed_with)
    removed = workspace.below(REMOVED)
    return [Named(workspace, option, name) for option in options for name in _names(removed, option)]


def _names(place: Workspace, option: str) -> list[str]:
    """Returns what the option can name. One that has lost a part counts, so that its rest can be removed."""
    names = {name for kind in KINDS if kind.removed_with[:1] == (option,) for name in kind.names(place)}
    if option == "set":
        names.difference_update(LABEL_TABLES.names(place))
    return sorted(names)
