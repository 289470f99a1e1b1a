"""The hub commit that a workspace first used of each checkpoint. Workers load that one, whatever is pushed later."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, TypeVar

from pydantic import StringConstraints

from ...corpus.erasure import Eraser
from ...corpus.kind import Kind
from ...storage.workspace import Workspace, digest, json_bytes
from .catalog import EncoderSpec

Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
Spec = TypeVar("Spec", bound=EncoderSpec)


class HubCommits(Kind):
    name = "hub commit"
    patterns = ("hub/{digest}.json",)
    remedy = "run the command that stopped again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        """They hold nothing of any meme."""


HUB_COMMITS = HubCommits()


@dataclass(frozen=True)
class _Record:
    source: str
    commit: Commit


def pinned(workspace: Workspace, spec: Spec) -> Spec:
    """Returns the spec with the workspace's commit for its source, if one is on record."""
    if spec.is_folder or not workspace.exists(_key(spec)):
        return spec
    return replace(spec, commit=workspace.read_json(_key(spec), _Record).commit)


def pin(workspace: Workspace, spec: EncoderSpec) -> None:
    """Records the spec's commit, unless the workspace has one for that source already."""
    if spec.commit and not workspace.exists(_key(spec)):
        workspace.create(_key(spec), json_bytes(asdict(_Record(spec.source, spec.commit))))


def _key(spec: EncoderSpec) -> str:
    return f"hub/{digest(spec.source)}.json"
