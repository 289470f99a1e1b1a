"""What all settings share: their base class, their kinds of field, and validation in plain words."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic.fields import FieldInfo

from ..features.encoders.catalog import EncoderSpec, folder_or_hub_name
from ..storage.errors import InputError, suggest
from ..storage.files import absolute
from ..storage.workspace import check_name


@dataclass(frozen=True)
class Flag:
    """How a setting is spelt on the command line, where that is not its own name. No name is positional."""

    name: str | None
    metavar: str | None = None


JOB_ONLY = Flag("")
"""Marks a setting that only job files have."""


NameKind = Literal["file", "set", "labels", "study", "model", "experiment", "embedding", "recipe"]
PathKind = Literal["input", "output", "checkpoint"]


@dataclass(frozen=True)
class Uses:
    """Marks a setting that names something which must exist before its step runs."""

    kind: NameKind


@dataclass(frozen=True)
class Makes:
    """Marks a setting that names something which later steps may use.

    To make a recipe is to embed what it lacks. A new embedding is more than a name, so `makes` must return it.
    """

    kind: NameKind


def base_of(info: ValidationInfo) -> str:
    return str((info.context or {}).get("base", "."))


def _location(value: Any, info: ValidationInfo) -> str:
    text = str(value)
    if not text.strip():
        raise ValueError("the path is empty")
    if re.search(r"[\0-\x1f]", text):
        raise ValueError(f"{text!r} holds a control character. In a job file, put Windows paths in 'single quotes'")
    return absolute(text.replace("\\", "/"), base_of(info))


def _encoder(value: str, info: ValidationInfo) -> str:
    return str(EncoderSpec.parse(value, base_of(info)))


def _checkpoint(value: Any, info: ValidationInfo) -> str:
    text = str(value).strip()
    if not text:
        raise ValueError("give a hub name or a folder")
    return folder_or_hub_name(text, base_of(info))


def _model(value: str, info: ValidationInfo) -> str:
    return _location(value, info) if "/" in value or "\\" in value else check_name(value)


def _site_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise ValueError("give an http:// or https:// address, without a user name or password")
    return value.rstrip("/")


def _encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)
    except (LookupError, ValueError):
        raise ValueError(f"there is no encoding {name!r}. Give one such as utf-8, cp1252 or shift_jis") from None
    return name


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _locations(value: Any, info: ValidationInfo) -> str | tuple[str, ...]:
    several = value if isinstance(value, list | tuple) else [value]
    locations = tuple(dict.fromkeys(_location(each, info) for each in several))
    if not locations:
        raise ValueError("give at least one path")
    return locations if len(locations) > 1 else locations[0]


def _pairs(form: str, value: Any) -> Any:
    if isinstance(value, dict):  # TOML can give `harmful = 1`
        return {str(key): str(each) if isinstance(each, int) else each for key, each in value.items()}
    if not isinstance(value, list | tuple):
        return value
    odd = [pair for pair in value if "=" not in str(pair)]
    if odd:
        raise ValueError(f"{odd[0]!r} is not of the form {form}")
    return dict(str(pair).split("=", 1) for pair in value)


Item = TypeVar("Item")
Location = Annotated[str, BeforeValidator(_location)]
Locations = Annotated[tuple[str, ...] | str, BeforeValidator(_locations)]
"""One path as a string, or several as a tuple. `one_or_many` lists them."""
OptionalFile = Annotated[Location | None, Uses("file")]
Several = Annotated[tuple[Item, ...], BeforeValidator(one_or_many)]
Name = Annotated[str, AfterValidator(check_name)]
EncoderName = Annotated[str, AfterValidator(_encoder)]
Checkpoint = Annotated[str, BeforeValidator(_checkpoint)]
ModelName = Annotated[str, AfterValidator(_model)]
SiteUrl = Annotated[str, AfterValidator(_site_url)]
SetName = Annotated[Name | None, Field(description="Only the memes in this set."), Flag("--set", "NAME"), Uses("set")]
Columns = Annotated[
    dict[str, str],
    BeforeValidator(partial(_pairs, "FIELD=HEADER")),
    Field(description="The column that holds a field. HEADER.0 is the first of a list. An empty HEADER means none."),
    Flag("--column", "FIELD=HEADER"),
]
Encoding = Annotated[
    Annotated[str, AfterValidator(_encoding)] | None,
    Field(description="The text's encoding, such as cp1251. By default it is told from the bytes."),
    Flag("--encoding", "NAME"),
]
DecimalMark = Annotated[
    Literal["point", "comma"] | None,
    Field(description="The decimal mark, for a table that leaves open what 1,200 or 1.200 means."),
]
Renaming = Annotated[dict[str, str], BeforeValidator(partial(_pairs, "OLD=NEW")), Flag("--map", "OLD=NEW")]
IdPrefix = Annotated[str, Field(description="Put this before every id, to keep two sources' ids apart.")]


class Settings(BaseModel):
    """One command's options. Its flags, its keys in a job file and its help all come from these fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    def uses(self) -> list[tuple[NameKind, Any]]:
        """Returns what the step needs, for the check of a job. Override it where `Uses` cannot say that."""
        return self._marked(Uses)

    def makes(self) -> list[tuple[NameKind, Any]]:
        """Returns what the step leaves for later ones. Override it where `Makes` cannot say that."""
        return self._marked(Makes)

    def paths(self, kind: PathKind) -> dict[str, list[str]]:
        """Returns, by setting, the files and folders that the step reads, writes, or loads weights from."""
        found = {}
        for name, field in type(self).model_fields.items():
            if _path_kind(field) == kind:
                values = one_or_many(getattr(self, name)) or ()
                if kind == "checkpoint":
                    sources = (value if Path(value).is_absolute() else value.partition("=")[2] for value in values)
                    values = [source for source in sources if Path(source).is_absolute()]
                found[name] = [value for value in values if "/" in value or "\\" in value]  # a model may be just a name
        return {name: values for name, values in found.items() if values}

    def _marked(self, mark: type[Uses | Makes]) -> list[tuple[NameKind, Any]]:
        return [
            (note.kind, value)
            for name, field in type(self).model_fields.items()
            for note in field.metadata
            if isinstance(note, mark)
            for value in one_or_many(getattr(self, name)) or ()
        ]


def _path_kind(field: FieldInfo) -> PathKind | None:
    """Tells it from the field's type, so that no step has to say it twice. A path that is not used is written."""
    checks = {getattr(note, "func", None) for each in (*field.metadata, field.annotation) for note in _within(each)}
    if checks & {_encoder, _checkpoint}:
        return "checkpoint"
    if checks.isdisjoint({_location, _locations, _model}):
        return None
    return "input" if any(isinstance(note, Uses) for note in field.metadata) else "output"


def _within(annotation: Any) -> list[Any]:
    return [annotation, *(inner for each in get_args(annotation) for inner in _within(each))]


Parsed = TypeVar("Parsed", bound=Settings)


def parse_settings(
    kind: type[Parsed], values: Mapping[str, Any], spell: Callable[[str], str] = repr, base: str = "."
) -> Parsed:
    """Returns checked settings, or raises an `InputError`. `spell` names a field as the user wrote it."""
    try:
        return kind.model_validate(values, context={"base": base})  # relative paths start at `base`
    except ValidationError as error:
        problems = []
        for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
            field = str((problem["loc"] or [""])[0])
            message = problem["msg"].removeprefix("Value error, ")
            message += "" if message.endswith((".", "?")) else "."
            if not field:
                problems.append(message)
            elif problem["type"] == "extra_forbidden":
                problems.append(f"There is no setting {field!r}. {suggest(field, kind.model_fields)}")
            elif problem["type"] == "missing":
                problems.append(f"{spell(field)} is required.")
            else:
                problems.append(f"{spell(field)}: {message}")
        raise InputError(" ".join(problems)) from None
