"""Marks of finished imports and scrapes. They spare a rerun its source, while the corpus has what that gave it."""

from typing import TypeVar

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.workspace import Workspace, json_bytes, read_mark
from .run_files import blank_json
from .summary import Summary

Done = TypeVar("Done", bound=Summary)


class ImportMarks(Kind):
    name = "mark of an import"
    patterns = ("imports/done/{digest}.json",)
    remedy = None  # a damaged one counts as none

    def erase(self, eraser: Eraser) -> None:
        """A mark has the summary, whose notes may quote a row."""
        blank_json(eraser.workspace, self.keys(eraser.workspace), eraser.erasure.captions.blanked)


IMPORT_MARKS = ImportMarks()


def finished_before(workspace: Workspace, inputs: str, summary_type: type[Done]) -> Done | None:
    return read_mark(workspace, _key(inputs), summary_type)


def mark_finished(workspace: Workspace, inputs: str, summary: Summary) -> None:
    workspace.write(_key(inputs), json_bytes(summary.as_dict()))


def _key(inputs: str) -> str:
    return IMPORT_MARKS.patterns[0].format(digest=inputs)
