"""embed: give memes their vectors, unless the cache has them."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...features.cache import Cache
from ...features.naming import require_own_name
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, read_embeddings
from ...results.removal import Named
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from ..run import ClusterLike, Run, WorkspaceLike
from .batches import Wanted
from .filling import EncoderSummary, fill
from .settings import EmbedSettings


@dataclass(frozen=True)
class EmbedSummary(Summary):
    """The counts are of memes, summed over the encoders."""

    embedded: int
    cached: int
    failed: int
    encoders: dict[str, EncoderSummary]

    @classmethod
    def of(cls, done: dict[str, EncoderSummary]) -> "EmbedSummary":
        def total(count: str) -> int:
            return sum(getattr(each, count) for each in done.values())

        return cls(total("embedded"), total("cached"), total("failed"), done)

    @property
    def complete(self) -> bool:
        return not any(encoder.retryable for encoder in self.encoders.values())

    def __str__(self) -> str:
        lines = []
        for name, each in self.encoders.items():
            untrained = " (UNTRAINED weights)" if each.untrained else ""
            lines.append(
                f"{name}{untrained}: {each.embedded:,} embedded, {each.cached:,} "
                f"already cached, {each.failed:,} failed, {each.truncated:,} with a truncated caption."
                + (f" It ran on {each.device} in {each.precision}." if each.device else "")
            )
            lines += [f"  {count:,} failed: {reason}" for reason, count in each.reasons.items()]
        return "\n".join(lines)


def embed(workspace: WorkspaceLike, settings: EmbedSettings, cluster: ClusterLike = None) -> EmbedSummary:
    """Gives every selected meme a vector from each encoder, unless the cache has one.

    >>> embed("my-memes", EmbedSettings(encoders=["minilm"]), cluster).cached
    24
    """
    embeddings = settings.embeddings()
    with Run("embed", workspace, settings, cluster) as run:
        for each in embeddings:
            require_own_name(each, read_embeddings(run.workspace))
        wanted = Wanted(Corpus(run.workspace).require_memes(), settings.set)
        return run.finish(EmbedSummary.of({embedding.name: fill(run, embedding, wanted) for embedding in embeddings}))


def embed_for(run: Run, recipe: Recipe, memes: pa.Table) -> EmbedSummary:
    """Embeds what a recipe lacks for these memes, which have a `meme_id` and a `group`."""
    done = {}
    for name, embedding in recipe.embeddings.items():
        ids = _lacking(run.workspace, name, memes, with_context=name in recipe.context_embeddings)
        if len(ids):
            require_not_removed(run.workspace, embedding)
            corpus = Corpus(run.workspace)
            done[name] = fill(run, embedding, Wanted(corpus, ids=ids if len(ids) < len(corpus.read([])) else None))
    return EmbedSummary.of(done)


def require_not_removed(workspace: Workspace, embedding: Embedding) -> None:
    name = embedding.name
    if name not in read_embeddings(workspace) and Named(workspace, "encoder", name).is_removed:
        raise InputError(
            f"The vectors of {name} have been removed. Bring them back with `memetrics remove --undo "
            f"--encoder {name}`, or start afresh with `{embedding.command}`."
        )


def _lacking(workspace: Workspace, name: str, memes: pa.Table, *, with_context: bool) -> pa.Array:
    """Returns the ids that need a vector in an embedding, or none if all have one."""
    ids = memes["meme_id"].drop_null()
    cache = Cache(workspace)
    if with_context:
        pools = cache.pools.needed_for(pc.unique(memes["group"]).to_pylist())
        ids = pa.chunked_array([*ids.chunks, *pools.chunks], pa.string())
    ids = pc.unique(ids)
    return ids[:0] if name in cache.embeddings and cache.has_vectors(name, ids).all() else ids
