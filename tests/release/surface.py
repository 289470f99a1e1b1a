"""Lists all that a user's program can rely on, a fact a line.

At a release: `python -m tests.release.surface > tests/release/surface-COMMIT.txt`.
"""

import dataclasses
import importlib
import inspect
import typing
from unittest import mock

import pydantic
import typer

from memetrics import jobs
from memetrics.features.encoders.catalog import KINDS
from memetrics.features.recipes import available_blocks, default_embeddings
from memetrics.jobs.cli import app
from memetrics.jobs.job_files.reading import _Layout
from memetrics.jobs.steps import STEPS
from memetrics.pages.study.app import _Pages, make_app

MODULES = ("memetrics.jobs", "memetrics.features", "memetrics.analysis.bws")


def surface():
    return {*_python(), *_commands(typer.main.get_command(app), "memetrics"), *_job_files(), *_json(), *_routes()}


def _python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield f"name {path}"
            yield from _members(path, value) if inspect.isclass(value) else _parameters(path, value)


def _members(path, cls):
    ours = [each for each in cls.__mro__ if each.__module__.startswith("memetrics.")]
    if issubclass(cls, Exception):
        yield from (f"error {path} is a {base.__name__}" for base in ours[1:])
    elif not issubclass(cls, pydantic.BaseModel):
        yield from _parameters(path, cls)
    else:
        yield from _settings(f"setting {path}", cls)
        return
    for name, member in (item for each in ours for item in (vars(each) | inspect.get_annotations(each)).items()):
        if not name.startswith("_") or name in ("__len__", "__enter__", "__getitem__"):
            yield f"name {path}.{name}"
            if inspect.isfunction(member) or isinstance(member, classmethod):
                yield from _parameters(f"{path}.{name}", getattr(cls, name))


def _parameters(path, function):
    parameters = inspect.signature(function).parameters.values()
    for place, each in enumerate(parameters):
        yield f"parameter {path} {each.name}"
        if each.kind != each.KEYWORD_ONLY:
            yield f"parameter {path} {each.name} at {place}"
        if each.default is each.empty:
            yield f"required parameter {path} {each.name}"


def _settings(prefix, model):
    for name, field in model.model_fields.items():
        yield f"{prefix} {name}"
        if field.is_required():
            yield f"required {prefix} {name}"
        if typing.get_origin(field.annotation) is typing.Literal:
            yield from (f"{prefix} {name} = {choice}" for choice in typing.get_args(field.annotation))


def _commands(command, path):
    yield f"command {path}"
    for each in command.params:
        yield from (f"flag {path} {spelling}" for spelling in [*each.opts, *each.secondary_opts])
        if each.required:
            yield f"required flag {path} {each.opts[0]}"
        if each.envvar:
            yield f"variable {path} {each.envvar}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _job_files():
    yield from _settings("key job", _Layout)
    for name, step in STEPS.items():
        yield from _settings(f"key {name}", step.settings)
    yield from (f"encoder {name}" for name in KINDS)
    yield from (f"block {name}" for name in available_blocks(default_embeddings()))


def _json():
    for name, function in {"run": jobs.run_job, **{name: step.load() for name, step in STEPS.items()}}.items():
        yield from _keys(f"json {name} ", inspect.signature(function).return_annotation)


def _keys(prefix, kind):
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        for field in dataclasses.fields(kind):
            yield f"{prefix}.{field.name}"
            yield from _keys(f"{prefix}.{field.name}", hints[field.name])
    for inner in typing.get_args(kind):
        yield from _keys(prefix + "[]" * (typing.get_origin(kind) in (list, dict)), inner)


def _routes():
    with mock.patch.object(_Pages, "__init__", return_value=None):  # the routes are the same for every study
        routes = make_app(None).routes
    for route in routes:
        for method in route.methods:
            yield f"route {method} {route.path}"
            yield from (f"route {method} {route.path} ?{each.name}" for each in route.dependant.query_params)


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
