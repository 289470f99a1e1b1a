"""Takes a user's object to the workers together with the user's own code. It is never stored.

A worker need not have that code, and one that imported it before an edit must not go on with the old version.
"""

import dis
import hashlib
import io
import pickle
import re
import site
import sys
import sysconfig
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_CLASS_TAG = re.compile(r"[0-9a-f]{32}")


class LateImportError(Exception):
    """The user's code imports another of the user's files inside a function."""


@dataclass(frozen=True)
class Portable:
    data: bytes = field(repr=False)
    libraries: tuple[str, ...]
    """The installed packages that the object needs."""

    @classmethod
    def of(cls, value: Any) -> "Portable":
        file = io.BytesIO()
        pickler = _Pickler(file)
        try:
            pickler.dump(value)
        finally:
            for module in pickler.own_modules:
                cloudpickle.unregister_pickle_by_value(module)
        return cls(file.getvalue(), tuple(sorted(pickler.libraries)))

    def load(self) -> Any:
        """Returns a new copy."""
        return pickle.loads(self.data)

    @property
    def version(self) -> str:
        """It changes with the object's values, with the user's code, and with the version of a library."""
        versions = [getattr(sys.modules.get(name), "__version__", None) for name in self.libraries]
        return hashlib.sha256(self.data + repr(versions).encode()).hexdigest()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.own_modules: list[ModuleType] = []
        self.libraries: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self._notice(value)
        elif isinstance(value, type | FunctionType) and value.__module__ in sys.modules:
            self._notice(sys.modules[value.__module__])
            if isinstance(value, FunctionType) and value.__module__ in (
                "__main__",
                *cloudpickle.list_registry_pickle_by_value(),
            ):
                _require_no_late_import(value.__code__)
        reduced = super().reducer_override(value)
        if not isinstance(value, type) or reduced is NotImplemented:
            return reduced
        # cloudpickle tags each class that it writes out with a random number, which would give every run a new version.
        make, arguments, *rest = reduced
        untagged = [None if isinstance(each, str) and _CLASS_TAG.fullmatch(each) else each for each in arguments]
        return make, tuple(untagged), *rest

    def _notice(self, module: ModuleType) -> None:
        if _is_installed(module):
            self.libraries.add(module.__name__.partition(".")[0])
        elif module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.own_modules.append(module)


def _require_no_late_import(code: CodeType) -> None:
    """A file of the user's that is imported inside a function would not travel, and no edit of it would be noticed."""
    instructions = list(dis.get_instructions(code))
    for level, instruction in zip(instructions, instructions[2:], strict=False):
        if instruction.opname != "IMPORT_NAME":
            continue
        package = instruction.argval.partition(".")[0]
        spec = None if level.argval or package == "memetrics" else find_spec(package)
        if level.argval or (spec and spec.has_location and not is_library_file(str(spec.origin))):
            raise LateImportError(f"{code.co_name} imports {instruction.argval or 'from its package'} as it runs")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _require_no_late_import(constant)


def _is_installed(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return module.__name__.partition(".")[0] == "memetrics" or not file or is_library_file(file)


def is_library_file(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return any(Path(file).is_relative_to(folder) for folder in folders) or "site-packages" in Path(file).parts
