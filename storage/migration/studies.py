"""Studies that began in an older format keep their look: text without a position went beneath the picture."""

from contextlib import suppress

from ..parquet import read_parquet
from ..workspace import Workspace, json_bytes, read_mark
from .changes import Changes

_POSITION = ("x", "y", "width", "height", "angle", "style")


def plan_studies(workspace: Workspace, changes: Changes) -> None:
    exported = _exported_studies(workspace)
    for name in workspace.folders("studies"):
        entries = set(workspace.entries(f"studies/{name}"))
        has_begun = name in exported or entries & {"server.json", "answers", "export"}
        if has_begun and "look.json" not in entries:
            changes.added[f"studies/{name}/look.json"] = _look


def _exported_studies(workspace: Workspace) -> set[str]:
    """An export to another folder left no trace but the record of its run."""
    records = [read_mark(workspace, key, dict) or {} for key in workspace.keys("runs") if "-bws-export-" in key]
    return {record.get("settings", {}).get("study") for record in records}


def _look(workspace: Workspace) -> bytes:
    positions: dict[str, list[list[object]]] = {"*": []}
    with suppress(FileNotFoundError):
        for row in read_parquet(workspace, "positions/boxes.parquet").to_pylist():
            own = positions.setdefault(row["template_id"], [])
            if row["x"] is not None:
                own.append([row[name] for name in _POSITION])
    return json_bytes({"positions": positions, "drawn": []})
