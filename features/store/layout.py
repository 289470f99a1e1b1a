"""What an embedding of the store is, and where its objects lie."""

import json
import re
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...corpus.erasure import Eraser
from ...corpus.kind import Kind
from ...storage.errors import DamagedError, InputError, some_of
from ...storage.workspace import Workspace, json_bytes
from ..encoders.catalog import EncoderSpec, Question
from ..views import VIEWS

ROOT = "features.zarr"
METADATA = "zarr.json"
ROW = "row"
TEMPLATE_ROW = "template_row"
IMAGE_SHARD_ROWS = 256
CHUNK_ROWS = 64

_INDEX_ARRAYS = ("meme_id", "ready", "truncated", "template_index", "template_id", "template_ready")

Vectors = NDArray[np.float32]


class Embeddings(Kind):
    name = "encoder"
    patterns = (
        "features.zarr/zarr.json",
        "features.zarr/{name}/zarr.json",
        "features.zarr/{name}/_ledger/{path}",
        *(f"features.zarr/{{name}}/{array}/{{path}}" for array in (*VIEWS, *_INDEX_ARRAYS)),
    )
    remedy = None  # verify reads every shard against the ledger
    removed_with = ("encoder",)

    def erase(self, eraser: Eraser) -> None:
        """Compaction has the workers rewrite the shards."""

    def names(self, workspace: Workspace) -> list[str]:
        """Damaged embeddings count. Any other folder is what a removed one has left."""
        return [name for name in workspace.folders(ROOT) if any(map(workspace.exists, _record_keys(name)))]

    def leftovers(self, workspace: Workspace) -> list[str]:
        """Returns what removed encoders have left."""
        removed = set(workspace.folders(ROOT)).difference(self.names(workspace))
        return [key for name in sorted(removed) for key in self.keys(workspace, name)]


EMBEDDINGS = Embeddings()


@dataclass(frozen=True)
class Embedding:
    """One encoder's vectors in the cache under one name: a Zarr group, and what made it."""

    name: str
    encoder: str
    source: str
    method: str
    views: tuple[str, ...]
    shard_rows: int
    shared_space: bool
    command: str
    """The command that adds to this embedding."""
    # The rest is known only once a worker has seen the weights.
    fingerprint: str = ""
    width: int = 0
    untrained: bool = False
    question: Question | None = None
    """If `ask` made it, what was asked. A vector is then the probabilities of the answers."""

    @classmethod
    def plan(cls, spec: EncoderSpec, view: str | None = None, name: str | None = None) -> "Embedding":
        """Describes the embedding that `embed` would make of this encoder, `--view` and `--as`."""
        kind = spec.kind
        if view is not None and view not in kind.other_views:
            others = f"Its other views are {some_of(kind.other_views)}." if kind.other_views else "It has no others."
            raise InputError(f"Leave --view out to apply {spec.encoder} to {' and '.join(kind.views)}. {others}")
        options = []
        if view:
            options += ["--view", view]
        if name:
            options += ["--as", name]
        return cls(
            name=name or "-".join(filter(None, [spec.encoder, view])),
            encoder=spec.encoder,
            source=spec.source,
            method=kind.method,
            views=(view,) if view else kind.views,
            shard_rows=IMAGE_SHARD_ROWS if view == "rendered" else kind.shard_rows,
            shared_space=kind.shared_space,
            command=shlex.join(["memetrics", "embed", "--encoder", str(spec), *options]),
        )

    @classmethod
    def plan_answers(cls, name: str, source: str, question: Question) -> "Embedding":
        """Describes the embedding in which `ask` would keep a model's answers."""
        spec = EncoderSpec("vlm", source, question=question)
        command = ["memetrics", "ask", name, "--question", question.text]
        for answer in question.answers:
            command += ["--answer", answer]
        if source != spec.kind.default_source:
            command += ["--checkpoint", source]
        return replace(cls.plan(spec, name=name), command=shlex.join(command), question=question)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Embedding":
        asked = fields.get("question")
        question = Question(asked["text"], tuple(asked["answers"])) if asked else None
        return replace(cls(**fields), views=tuple(fields["views"]), question=question)

    def as_json(self) -> dict[str, Any]:
        """Returns its record. Only a question's has that field, so the records of earlier releases still match."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def spec(self) -> EncoderSpec:
        return EncoderSpec(self.encoder, self.source, question=self.question)

    @property
    def whose_answers(self) -> str:
        """Words to follow "the answers of", wherever those of its question show."""
        assert self.question is not None
        untrained = ", whose weights are UNTRAINED," if self.untrained else ""
        return f"the MODEL {self.source}{untrained} to {self.question.text!r}"

    @property
    def rows(self) -> "Axis":
        view = next((view for view in self.views if view != "template"), None)
        return Axis(self, ROW, view, self.shard_rows)

    @property
    def templates(self) -> "Axis | None":
        return Axis(self, TEMPLATE_ROW, "template", IMAGE_SHARD_ROWS) if "template" in self.views else None

    @property
    def axes(self) -> "list[Axis]":
        return [self.rows, *filter(None, [self.templates])]

    def axis(self, dimension: str) -> "Axis":
        return next(axis for axis in self.axes if axis.dimension == dimension)

    @property
    def ledger(self) -> str:
        return f"{ROOT}/{self.name}/_ledger"


@dataclass(frozen=True)
class Axis:
    """A dimension of an embedding, with at most one array of vectors, which is named after its view."""

    embedding: Embedding
    dimension: str
    view: str | None
    shard_rows: int

    @property
    def reservations(self) -> str:
        return f"{self.embedding.ledger}/{self.dimension}/reserved"

    @property
    def marks(self) -> str:
        return f"{self.embedding.ledger}/{self.dimension}/done"

    @property
    def shards(self) -> str:
        return f"{ROOT}/{self.embedding.name}/{self.view}/c"

    def shard_key(self, shard: int) -> str:
        return f"{self.shards}/{shard}/0"

    def mark_key(self, shard: int) -> str:
        return f"{self.marks}/{shard:08d}.json"

    def stored_shards(self, workspace: Workspace) -> dict[str, int]:
        """Returns the key of each stored shard and mark, with its shard's number."""
        keys = [*workspace.keys(self.shards), *workspace.keys(self.marks)]
        matches = {key: re.search(r"/(\d+)(/0|\.json)$", key) for key in keys}
        return {key: int(match[1]) for key, match in matches.items() if match}


def read_embeddings(workspace: Workspace) -> dict[str, Embedding]:
    found = {name: _read_embedding(workspace, name) for name in workspace.folders(ROOT)}
    return {name: embedding for name, embedding in found.items() if embedding}


def read_questions(workspace: Workspace) -> dict[str, Embedding]:
    """Returns the embeddings that `ask` made."""
    return {name: embedding for name, embedding in read_embeddings(workspace).items() if embedding.question}


def _read_embedding(workspace: Workspace, name: str) -> Embedding | None:
    """Reads an embedding's record, or else the copy in the attributes of its Zarr group."""
    is_there = False
    for key in _record_keys(name):
        data = workspace.read_if_present(key)
        if data is not None:
            is_there = True
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                fields = json.loads(data)
                return Embedding.from_json(fields.get("attributes", fields))
    if is_there:
        raise DamagedError(
            f"{workspace.url_of(record_key(name))} is damaged. Restore it, or run `memetrics remove --encoder {name}` "
            "and embed again."
        )
    return None


def create_embedding(workspace: Workspace, embedding: Embedding) -> Embedding:
    """Records the embedding, unless another writer just has. Returns the one on record."""
    if not _read_embedding(workspace, embedding.name):
        EMBEDDINGS.delete(workspace, embedding.name)  # what a removed one of this name has left
        workspace.create(record_key(embedding.name), json_bytes(embedding.as_json()))
    return _read_embedding(workspace, embedding.name) or embedding


def require_same(stored: Embedding, wanted: Embedding) -> None:
    def describe(embedding: Embedding) -> str:
        return f"{embedding.source} on {' and '.join(embedding.views)} (fingerprint {embedding.fingerprint})"

    if (stored.fingerprint, stored.views) == (wanted.fingerprint, wanted.views):
        return
    if stored.question or wanted.question:
        raise InputError(
            f"The name {stored.name!r} is in use for something else: the results of `{stored.command}`, with the "
            f"weights that it had then. Choose another name, or first run `memetrics remove --encoder {stored.name}`."
        )
    raise InputError(
        f"The cache's {stored.name!r} holds {describe(stored)}, and {describe(wanted)} would give other "
        f"vectors. Keep them beside it with --as NAME, or add to it with `{stored.command}`. If its hub "
        "repository has changed since, give the earlier commit once: --checkpoint NAME@COMMIT."
    )


def record_key(name: str) -> str:
    return f"{ROOT}/{name}/_ledger/group.json"


def _record_keys(name: str) -> tuple[str, str]:
    return record_key(name), f"{ROOT}/{name}/{METADATA}"
