"""The room that a workspace takes, and the drafts that writers leave in a folder when they are killed."""

from collections.abc import Collection
from pathlib import Path

from .files import filesystem, is_local, plain_errors
from .workspace import DRAFTS, Workspace


def bytes_used(workspace: Workspace, without: Collection[str] = ()) -> int:
    """Adds up the objects' sizes, but for those in the folders that `without` names."""
    fs, root = filesystem(workspace.url, workspace.storage_options)
    with plain_errors(workspace.url):
        found = fs.find(root, detail=True)
    return sum(info["size"] for path, info in found.items() if path[len(root) + 1 :].partition("/")[0] not in without)


def delete_drafts(workspace: Workspace) -> None:
    """Deletes half-written objects. A writer that is still at work starts its own again."""
    if is_local(workspace.url):
        with plain_errors(workspace.url):
            for draft in Path(workspace.url).rglob(DRAFTS):
                draft.unlink(missing_ok=True)
