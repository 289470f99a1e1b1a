"""The settings of the built-in heads, and the values that each may take."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from ....storage.errors import InputError, suggest
from . import HEADS

_Count = Annotated[int, Field(gt=0)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Share = Annotated[float, Field(ge=0, lt=1)]
_TYPES: dict[str, Any] = {
    "epochs": _Count,
    "batch_size": _Count,
    "width": _Count,
    "learning_rate": _Positive,
    "C": _Positive,
    "penalty": _Positive,
    "weight_decay": Annotated[float, Field(ge=0, allow_inf_nan=False)],
    "dropout": _Share,
    "input_dropout": _Share,
}


def checked_settings(head: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with the types that the head needs, or raises an `InputError`."""
    known = HEADS[head].settings
    checked = {}
    for name, value in settings.items():
        if name not in known:
            raise InputError(f"The {head} head has no setting {name!r}. {suggest(name, known)}")
        try:
            checked[name] = TypeAdapter(_TYPES.get(name, Any)).validate_python(value)
        except ValidationError as error:
            raise InputError(f"The {head} head cannot have {name}={value!r}: {error.errors()[0]['msg']}.") from None
    return checked
