"""Labels, filters and verdicts each come with a set of their name, so either shows that the other is lost."""

from contextlib import suppress

from ..corpus.kind import Kind
from ..corpus.labels import LABEL_TABLES
from ..corpus.sets import SETS
from ..storage.checks import Check
from ..storage.errors import DamagedError
from ..storage.parquet import read_note
from ..storage.workspace import Workspace
from .filters import FILTERS
from .runs import read_record, run_ids, step_of
from .verdict_tables import VERDICT_TABLES

_SET_MAKERS = {"labels": LABEL_TABLES, "filter": FILTERS, "identify": VERDICT_TABLES}
"""By the step that makes them: the kinds of which each comes with a set of its name."""


def checks_of_implied_tables(workspace: Workspace) -> list[Check]:
    """Returns a check for each missing set whose table is there, and for each missing table whose set is."""
    sets = set(SETS.names(workspace))
    made = {name for kind in _SET_MAKERS.values() for name in kind.names(workspace)}
    checks = [Check(SETS.key(name), SETS.remedy) for name in sorted(made - sets)]
    for name in sorted(sets - made):
        with suppress(DamagedError):
            if not read_note(workspace, SETS.key(name)):  # a set that stands alone has one
                remedy = f"run the labels, filter or identify command that made it, or `memetrics remove --set {name}`"
                checks.append(Check(_maker_of(workspace, name).key(name), remedy))
    return checks


def _maker_of(workspace: Workspace, name: str) -> Kind:
    """Returns the kind of a set's lost table, going by the last run that had its name."""
    for run in reversed(run_ids(workspace)):
        record = read_record(workspace, run) if step_of(run) in _SET_MAKERS else None
        if record and record.state == "done" and record.settings.get("name") == name:
            return _SET_MAKERS[record.step]
    return LABEL_TABLES
