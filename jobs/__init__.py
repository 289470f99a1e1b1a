"""The commands, as functions. Each name is imported when it is first used; `__init__.pyi` lists them for editors."""

from pkgutil import resolve_name
from typing import Any

_OTHER_NAMES = {
    "Cluster": "cluster.connection",
    "ExploreSettings": "jobs.upkeep.settings",
    "Workspace": "storage.workspace",
    "cancel_job": "jobs.background.cancel",
    "explore": "jobs.upkeep.explore",
    "job_log": "jobs.background.logs",
    "job_status": "jobs.background.jobs",
    "list_jobs": "jobs.background.jobs",
    "read_judgments": "results.studies.files",
    "run_job": "jobs.job_files.run",
    "submit_job": "jobs.background.submit",
    **dict.fromkeys(["IncompleteError", "InputError", "MemetricsError"], "storage.errors"),
}


def __getattr__(name: str) -> Any:
    if name in _OTHER_NAMES:
        return resolve_name(f"memetrics.{_OTHER_NAMES[name]}:{name}")
    from .steps import STEPS

    functions = {step.path.partition(":")[2]: step for step in STEPS.values()}
    settings = {step.settings.__name__: step.settings for step in STEPS.values()}
    if name == "__all__":
        return sorted([*_OTHER_NAMES, *functions, *settings])
    if name not in functions | settings:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return functions[name].load() if name in functions else settings[name]


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
