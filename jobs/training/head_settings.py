"""The kinds of setting that name a head, the values to try for it, and the code that a saved one may run."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationInfo

from ...analysis.learning.heads import HEADS
from ...storage.errors import InputError, suggest
from ..settings import Flag, base_of, one_or_many

AUTO = "auto"
ONLY_TO_SHOW = {"imports heads": False}
"""The context in which to check stored settings. They may be a stranger's, so a head that they name is not imported."""

_ABOUT_HEADS = {
    AUTO: "chosen from the labels",
    **{name: head.about for name, head in HEADS.items()},
    "package.module:Name": "any scikit-learn estimator, also from a file of your own",
}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


@contextmanager
def as_value_error() -> Iterator[None]:
    """Lets pydantic add a refusal to its others, under the name of the setting."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error)) from None


def importable(name: str) -> str:
    """Takes an import path that may start with a folder. Has Python look in that, and returns the rest."""
    folder, _, rest = name.rpartition("/")
    if folder and folder not in sys.path:
        sys.path.insert(0, folder)
    return rest


def _with_its_folder(name: str, info: ValidationInfo) -> str:
    """Puts the folder before an import path whose module lies in the current folder, or beside the job file."""
    path = Path(base_of(info), Path(name.replace("\\", "/")).expanduser()).absolute()
    module = re.split("[.:]", path.name)[0]
    is_there = path.with_name(f"{module}.py").is_file() or any(path.parent.glob(f"{module}/*.py"))
    return path.as_posix() if is_there else name


def _head(value: Any, info: ValidationInfo) -> Any:
    """Returns a built-in head's name, or else an `OwnHead`, which takes the user's code along to a cluster."""
    if info.context == ONLY_TO_SHOW or (isinstance(value, str) and value in (AUTO, *HEADS)):
        return value
    if isinstance(value, str) and not re.search("[.:]", value):
        raise ValueError(f"there is no head {value!r}. {suggest(value, _ABOUT_HEADS)}")
    from ...analysis.learning.heads.own import OwnHead  # which takes half a second

    with as_value_error():
        if isinstance(value, str):
            return OwnHead.imported(importable(_with_its_folder(value.replace(".py:", ":"), info)))
        return value if isinstance(value, OwnHead) else OwnHead.of(value)


def _tries(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: _several(values) for name, values in given.items()}
    tries = {}
    for text in one_or_many(given):
        name, _, values = (part.strip() for part in str(text).partition("="))
        if not (name and values):
            raise ValueError(f"{text!r} is not of the form NAME=A,B")
        if name in tries:
            raise ValueError(f"{name} is given twice. List its values once, as in {name}=A,B")
        tries[name] = _typed_values(values)
    return tries


def _several(values: Any) -> tuple[Any, ...]:
    if isinstance(values, str):
        return _typed_values(values)
    if isinstance(values, dict) or not isinstance(values, Iterable):
        return (values,)
    return tuple(values)


def _typed_values(text: str) -> tuple[Any, ...]:
    """Reads `0.1,1e-3,rbf,None,(64,64)`. What is no Python literal is text."""
    parts = re.findall(r"(?:\([^)]*\)|\[[^]]*]|\{[^}]*}|[^,])+", text)
    return tuple(_typed_value(part.strip()) for part in parts if part.strip())


def _typed_value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)


def _as_typed(tries: dict[str, tuple[Any, ...]]) -> dict[str, str]:
    return {name: ",".join(map(repr, values)) for name, values in tries.items()}


HeadOrEstimator = Annotated[
    Any,
    BeforeValidator(_head),
    PlainSerializer(str),
    Field(description=" ".join(f"{name}: {about}." for name, about in _ABOUT_HEADS.items())),
    Flag("--head", "HEAD"),
]
Tries = Annotated[
    dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]],
    BeforeValidator(_tries),
    PlainSerializer(_as_typed),
    Flag("--try", "NAME=A,B"),
]
Trust = Annotated[
    tuple[Annotated[str, AfterValidator(_with_its_folder)], ...],
    BeforeValidator(one_or_many),
    Field(description="A class or function that a model with your own head may run as it opens. Repeat for more."),
    Flag("--trust", "NAME"),
]
