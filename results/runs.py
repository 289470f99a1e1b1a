"""The record that each run of a step leaves in `runs/`."""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..storage.workspace import Workspace, json_bytes
from .summary import Summary

_LIBRARIES = ("memetrics", "distributed", "zarr", "pyarrow", "torch", "transformers", "open_clip_torch")


class RunRecord:
    def __init__(self, step: str, settings: dict[str, Any]) -> None:
        started, self._clock = datetime.now(UTC), time.monotonic()
        self.id = f"{started:%Y%m%dT%H%M%S.%f}-{step}-{uuid.uuid4().hex[:4]}"
        self._fields = {"step": step, "started": started.isoformat(), "settings": settings}

    def add_summary(self, summary: Summary) -> None:
        self._fields["summary"] = summary.as_dict()

    def save(
        self, workspace: Workspace, error: BaseException | None, timings: Mapping[str, float], source: str
    ) -> None:
        """Stores the record, with how the run ended, its tasks' seconds by activity, and the hash of our source."""
        versions = {"source": source}
        for library in _LIBRARIES:
            with suppress(PackageNotFoundError):
                versions[library] = version(library)
        outcome = {
            "error": error and (str(error) or type(error).__name__),
            "seconds": round(time.monotonic() - self._clock, 3),
            "task_seconds": {activity: round(seconds, 3) for activity, seconds in timings.items()},
            "versions": versions,
        }
        workspace.write(f"runs/{self.id}.json", json_bytes(self._fields | outcome))


def latest_runs(workspace: Workspace, count: int) -> list[dict[str, Any]]:
    return [workspace.read_json(key, dict) for key in workspace.keys("runs")[-count:]]
