"""The room that a workspace takes, and the half-written files that writers leave in a folder when they are killed."""

from collections.abc import Iterable
from pathlib import Path

from .files import filesystem, is_local, plain_errors
from .workspace import HALF_WRITTEN, Workspace


def sizes_of(workspace: Workspace, folder: str = "") -> dict[str, int]:
    """Returns the size of each object, or of each below a folder, by its key. It sees names that start with a dot."""
    fs, root = filesystem(workspace.url, workspace.storage_options)
    start = f"{root}/{folder}".rstrip("/")
    with plain_errors(workspace.url):
        found = fs.find(start, detail=True)
    return {path[len(root) + 1 :]: info["size"] for path, info in found.items() if path.startswith(f"{start}/")}


def delete_half_written(workspace: Workspace, folders: Iterable[str]) -> None:
    """Deletes them at the top of the workspace and below these folders. A writer that is at work starts again."""
    if not is_local(workspace.url):
        return
    root = Path(workspace.url)
    with plain_errors(workspace.url):
        candidates = list(root.glob(".*.tmp"))
        for folder in folders:
            candidates += (root / folder).rglob(".*.tmp")
        for path in candidates:
            if HALF_WRITTEN.fullmatch(path.name):
                path.unlink(missing_ok=True)
