"""All that memetrics knows of its older formats. Every other module knows today's alone.

A workspace is migrated by the first command that writes to it. Until then, and where it cannot be written, readers
see it through an adapter that makes the same changes in memory.

The modules here work on plain files, and spell out the layouts that they need. Those are facts about past releases, and
must not change along with the code that writes today's. They are imported only for an old workspace, since commands
such as `jobs` otherwise need none of their libraries.
"""

from ..errors import StorageError
from ..workspace import MARKER, Workspace, marker_bytes


def for_reading(workspace: Workspace) -> Workspace:
    """Returns the workspace as it is in today's format, and changes nothing. It raises if there is none."""
    if workspace.check():
        return workspace
    from .migrating import adapted

    return adapted(workspace, "This command does not migrate it.")


def for_writing(workspace: Workspace) -> Workspace:
    """Returns the workspace in today's format, migrated if need be. If storage refuses that, it can still be read."""
    if workspace.check():
        return workspace
    from .migrating import adapted, migrate

    try:
        migrate(workspace)
    except StorageError as error:
        return adapted(workspace, str(error))
    return workspace


def restore_marker(workspace: Workspace) -> None:
    """Replaces a lost marker. The format is unknown, so a migration follows, which leaves today's files alone."""
    workspace.write(MARKER, marker_bytes(is_migrating=True))
