"""The terms on which a study is served. They are stored with it, so that a restart changes nothing for annotators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

from ...storage.workspace import Workspace, json_bytes


@dataclass(frozen=True)
class Terms:
    """Each is explained at its option of `bws serve`."""

    database: str
    completion_code: str | None = None
    consent: Sequence[str] = ()
    """Its paragraphs."""
    tasks_each: int | None = None
    attention_checks: int = 0
    min_seconds: float | None = None


def terms_key(study: str) -> str:
    return f"studies/{study}/server.json"


def read_terms(workspace: Workspace, study: str) -> Terms | None:
    """Returns None if the study has never been served."""
    with suppress(FileNotFoundError):
        return workspace.read_json(terms_key(study), Terms)
    return None


def write_terms(workspace: Workspace, study: str, terms: Terms) -> None:
    workspace.write(terms_key(study), json_bytes(asdict(terms)))
