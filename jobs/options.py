"""Command-line options: the shared ones, and those derived from a step's settings."""

import shlex
from inspect import Parameter
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from .settings import JOB_ONLY, Flag, Settings

WorkspaceOption = Annotated[
    str | None,
    typer.Option("--workspace", "-w", envvar="MEMETRICS_WORKSPACE", metavar="URL", help="A folder or s3:// prefix."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="A Dask scheduler's address or scheduler file.")
]
WorkersOption = Annotated[int | None, typer.Option("--workers", metavar="N", help="Start this many CPU workers here.")]


def parameter(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def parameters_of(settings: type[Settings]) -> list[Parameter]:
    return [_parameter(name, field) for name, field in settings.model_fields.items() if JOB_ONLY not in field.metadata]


def spelling(settings: type[Settings], name: str) -> str:
    return _flag(name, settings.model_fields[name]).name or name.upper()


def command_line(command: str, settings: Settings, workspace: str) -> str:
    """Returns the command that has these settings, quoted so that it can be pasted into a shell."""
    words = ["memetrics", *command.split()]
    for name, value in settings.model_dump(exclude_defaults=True).items():
        flag = _flag(name, type(settings).model_fields[name]).name
        if isinstance(value, bool):
            words.append(str(flag) if value else f"--no-{str(flag)[2:]}")
            continue
        if isinstance(value, dict):
            value = tuple(f"{key}={each}" for key, each in value.items())
        for each in value if isinstance(value, tuple) else [value]:
            words += [*filter(None, [flag]), str(each)]
    return shlex.join([*words, "-w", workspace])


def _flag(name: str, field: FieldInfo) -> Flag:
    return next((note for note in field.metadata if isinstance(note, Flag)), Flag(f"--{name.replace('_', '-')}"))


def _parameter(name: str, field: FieldInfo) -> Parameter:
    flag = _flag(name, field)
    kind = _plain_type(field.annotation)
    default: Any = Parameter.empty if field.is_required() else field.default
    if kind == list[str] and not field.is_required():
        default = list(map(str, field.default)) or None
    if flag.name is None:
        return parameter(name, Annotated[kind, typer.Argument(help=field.description)], default)
    names = f"{flag.name}/--no-{flag.name[2:]}" if default is True else flag.name
    return parameter(name, Annotated[kind, typer.Option(names, metavar=flag.metavar, help=field.description)], default)


def _plain_type(annotation: Any) -> Any:
    """Returns the type that Typer should parse. The settings check the rest."""
    if get_origin(annotation) in (tuple, dict):
        return list[str]
    if annotation is Any:
        return str
    if get_origin(annotation) in (None, Literal):
        return annotation
    return _plain_type(get_args(annotation)[0])
