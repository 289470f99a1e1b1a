"""status: show what a workspace holds."""

from ...results.inventory import Status, take_inventory
from ..run import WorkspaceLike, open_workspace
from .settings import StatusSettings


def status(workspace: WorkspaceLike, settings: StatusSettings | None = None) -> Status:
    """Counts the workspace's memes, sets, labels, vectors and experiments, and says what is left. It writes nothing.

    >>> status("my-memes").memes
    24
    """
    return take_inventory(open_workspace(workspace))
