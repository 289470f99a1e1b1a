"""Job files: steps in TOML, checked in full before any of them runs."""

import posixpath
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from ...cluster.connection import is_scheduler_file
from ...storage.errors import InputError, suggest
from ...storage.files import absolute
from ...storage.tables import read_text
from ..settings import Location, Settings, parse_settings
from ..steps import STEPS


class _Layout(Settings):
    workspace: Location | None = None
    scheduler: str | None = None
    workers: PositiveInt | None = None
    steps: list[dict[str, Any]]


@dataclass(frozen=True)
class Job:
    steps: list[tuple[str, Settings]]
    workspace: str | None = None
    scheduler: str | None = None
    workers: int | None = None
    file: str | None = None


def read_job(path: str | Path) -> Job:
    """Returns the job in a file, with every setting checked. Its relative paths start at its folder."""
    url = absolute(path)
    base = posixpath.dirname(url)
    text = read_text(url)
    try:
        layout = parse_settings(_Layout, tomllib.loads(text), base=base)
        steps = [_read_step(number, values, base) for number, values in enumerate(layout.steps, 1)]
    except tomllib.TOMLDecodeError as error:
        hint = " Put Windows paths in 'single quotes'." if "\\" in text else ""
        raise InputError(f"{url} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise InputError(f"{url} nests too deeply to be a job file.") from None
    except InputError as error:
        raise InputError(f"{url}: {error}") from None
    scheduler = layout.scheduler
    if scheduler and is_scheduler_file(scheduler):
        scheduler = absolute(scheduler, base)
    return Job(steps, layout.workspace, scheduler, layout.workers, url)


def _read_step(number: int, values: dict[str, Any], base: str) -> tuple[str, Settings]:
    name = str(values.pop("run", ""))
    if name not in STEPS:
        problem = f"there is no step {name!r}" if name else 'it needs a line such as run = "import"'
        raise InputError(f"step {number}: {problem}. {suggest(name, STEPS)}")
    try:
        return name, parse_settings(STEPS[name].settings, values, base=base)
    except InputError as error:
        raise InputError(f"step {number} ({name}): {error}") from None
