"""Watches what steps write, so that any test fails in which one writes a key that no kind owns."""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from memetrics.jobs import Workspace
from memetrics.jobs.run import Run


@contextmanager
def watching_keys():
    """Yields a set that gets each key which a step writes and no kind owns."""
    from memetrics.results.kinds import is_owned  # only now, as one of its libraries would silence caplog

    unowned = set()
    files_at_start = {}  # by open run
    enter = Run.__enter__
    leave = Run.__exit__
    put = Workspace._put

    def note(run, keys):
        # The user may ask for an output inside the workspace.
        outputs = tuple(value for value in run._record.settings.values() if isinstance(value, str) and "/" in value)
        for key in keys:
            if not (is_owned(key) or Path(key).name.startswith(".") or run.workspace.url_of(key).startswith(outputs)):
                unowned.add(key)

    def watched_enter(run):
        files_at_start[run] = _files_in(run.workspace)
        return enter(run)

    def watched_exit(run, *error):
        try:
            return leave(run, *error)
        finally:
            if run in files_at_start:  # this finds what workers wrote, and left
                note(run, _files_in(run.workspace) - files_at_start.pop(run))

    def watched_put(place, key, *arguments, **options):
        url = place.url_of(key)
        for run in list(files_at_start):
            if url.startswith(f"{run.workspace.url}/"):
                note(run, [url.removeprefix(f"{run.workspace.url}/")])
        return put(place, key, *arguments, **options)

    with (
        patch.multiple(Run, __enter__=watched_enter, __exit__=watched_exit),
        patch.object(Workspace, "_put", watched_put),
    ):
        yield unowned


def _files_in(workspace):
    root = workspace.url
    return {f"{folder}/{name}"[len(root) + 1 :] for folder, _, names in os.walk(root) for name in names}
