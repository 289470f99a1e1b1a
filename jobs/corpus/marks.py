"""Marks of finished imports and scrapes. They spare a rerun its source, while the corpus has what that gave it."""

from typing import TypeVar

from ...corpus.memes import Corpus
from ...results.summary import Summary
from ...storage.workspace import Workspace, json_bytes, read_mark

_FOLDER = "imports"

Done = TypeVar("Done", bound=Summary)


def finished_before(workspace: Workspace, name: str, kind: type[Done]) -> Done | None:
    return read_mark(workspace, _key(name), kind)


def mark_finished(workspace: Workspace, name: str, summary: Summary) -> None:
    Corpus(workspace).manifest.draft()  # which gives a corpus of format 1 its manifest
    workspace.write(_key(name), json_bytes(summary.as_dict()))


def forget_marks(workspace: Workspace) -> None:
    workspace.clear(_FOLDER)


def _key(name: str) -> str:
    # Format 1's marks lie elsewhere and do not count, since it could not tell that a file of memes was lost.
    return f"{_FOLDER}/done/{name}.json"
