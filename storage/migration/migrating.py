"""Plans the changes that an old workspace needs, and either stores them or hands them to the adapter."""

import logging

from ..lease import sole_lease
from ..workspace import FORMAT_VERSION, MARKER, Workspace, marker_bytes
from .adapter import OldWorkspace
from .changes import Changes
from .ledgers import plan_ledgers
from .records import complete_for_writers, plan_records
from .studies import plan_studies
from .tables import plan_tables

log = logging.getLogger(__name__)


def migrate(workspace: Workspace) -> None:
    """Each step can be done twice, so the next command finishes a migration that was killed."""
    # As for a compaction, the steps that are running end first. They may be an older release's.
    with sole_lease(workspace, "compact"):
        if workspace.check():  # another process came first
            return
        log.info("Migrating %s to format %d, which older releases of memetrics refuse.", workspace.url, FORMAT_VERSION)
        workspace.write(MARKER, marker_bytes(is_migrating=True))
        while not _plan(workspace).apply(workspace):
            pass
        complete_for_writers(workspace)
        workspace.write(MARKER, marker_bytes())


def adapted(workspace: Workspace, why_not_migrated: str) -> Workspace:
    return OldWorkspace(workspace, _plan(workspace), why_not_migrated)


def _plan(workspace: Workspace) -> Changes:
    changes = Changes()
    plan_tables(workspace, changes)
    plan_ledgers(workspace, changes)
    plan_records(workspace, changes)
    plan_studies(workspace, changes)
    return changes
