"""The room that a workspace takes, and the drafts that writers leave in a folder when they are killed."""

from pathlib import Path

from .files import filesystem, is_local, plain_errors
from .workspace import DRAFTS, Workspace


def sizes_of(workspace: Workspace, folder: str = "") -> dict[str, int]:
    """Returns the size of each object, or of each below a folder, by its key. It sees names that start with a dot."""
    fs, root = filesystem(workspace.url, workspace.storage_options)
    with plain_errors(workspace.url):
        found = fs.find(start := f"{root}/{folder}".rstrip("/"), detail=True)
    return {path[len(root) + 1 :]: info["size"] for path, info in found.items() if path.startswith(f"{start}/")}


def delete_drafts(workspace: Workspace) -> None:
    """Deletes half-written objects. A writer that is still at work starts its own again."""
    if is_local(workspace.url):
        with plain_errors(workspace.url):
            for draft in Path(workspace.url).rglob(DRAFTS):
                draft.unlink(missing_ok=True)
