"""Recipes: feature blocks joined by `+`, such as `vilt+clip-incongruity`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..analysis.learning.text import plain_features, word_features
from ..storage.errors import InputError, suggest
from .blocks import PHRASES, Block, Context, Crowd, Echo, Stored, Written
from .cache import Cache, Sample
from .encoders.catalog import KINDS, EncoderSpec
from .store.layout import Embedding, Vectors


@dataclass(frozen=True)
class Recipe:
    blocks: list[Block]
    embeddings: dict[str, Embedding]

    @classmethod
    def parse(cls, text: str, embeddings: Mapping[str, Embedding]) -> "Recipe":
        if not isinstance(text, str):
            raise InputError(f"A recipe is one string, with + between its blocks, not {text!r}.")
        known = available_blocks(embeddings)
        names = [name.strip() for name in text.split("+")]
        for name in names:
            if name not in known:
                raise InputError(f"The recipe {text!r} cannot be built. {_explain(name, embeddings, known)}")
        blocks = [known[name] for name in names]
        if blocks.count(PHRASES) > 1:
            raise InputError(f"The recipe {text!r} has phrases twice. Leave one out.")
        return cls(blocks, {block.embedding: embeddings[block.embedding] for block in blocks if block.embedding})

    @property
    def context_embeddings(self) -> set[str]:
        """The embeddings in which the other captions of a meme's template need a vector too."""
        return {block.embedding for block in self.blocks if isinstance(block, Context | Crowd)}

    @property
    def has_context(self) -> bool:
        """Whether a meme's features depend on the other captions of its template."""
        return any(isinstance(block, Context | Crowd | Echo) for block in self.blocks)

    @property
    def phrases_part(self) -> int | None:
        """The place of `phrases` among the parts, if it is one."""
        parts = [block for block in self.blocks for _ in block.pictures]
        return parts.index(PHRASES) if PHRASES in parts else None

    @property
    def pictures(self) -> list[bool]:
        """For each part, whether it is the vector of an image alone."""
        return [is_picture for block in self.blocks for is_picture in block.pictures]

    def parts(self, sample: Sample) -> list[Vectors]:
        return [part for block in self.blocks for part in block.parts(sample)]

    def matrix(self, sample: Sample) -> Vectors:
        parts = self.parts(sample)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def covers(self, cache: Cache, ids: pa.Array) -> NDArray[np.bool_]:
        """Flags the memes that have a vector in each of the recipe's embeddings."""
        covered = np.ones(len(ids), bool)
        for name in self.embeddings:
            covered &= cache.has_vectors(name, ids)
        return covered


def available_blocks(embeddings: Mapping[str, Embedding]) -> dict[str, Block]:
    blocks: dict[str, Block] = {
        "plain": Written(plain_features),
        "words": Written(word_features),
        "phrases": PHRASES,
        "echo": Echo(),
    }
    for name, embedding in embeddings.items():
        if len(embedding.views) > 1:
            blocks[f"{name}-full"] = Stored(name, embedding.views)
            blocks |= {f"{name}-{view}": Stored(name, (view,)) for view in embedding.views}
            if "template" in embedding.views:
                blocks[f"{name}-picture"] = blocks[f"{name}-template"]
                blocks[f"{name}-template"] = Stored(name, ("template",), needs_blank=True)
            if embedding.shared_space:
                blocks[f"{name}-incongruity"] = Stored(name, embedding.views, subtract=True, needs_blank=True)
        if "caption" in embedding.views:
            blocks[f"{name}-context"] = Context(name)
    if "minilm-context" in blocks:
        blocks |= {"context": blocks["minilm-context"], "crowd": Crowd("minilm")}
    return blocks | {name: Stored(name, embedding.views) for name, embedding in embeddings.items()}


def default_embeddings() -> dict[str, Embedding]:
    """Returns the embeddings that `embed` makes when it is given only an encoder and a view."""
    specs = [EncoderSpec.parse(name) for name, kind in KINDS.items() if kind.default_source]
    embeddings = [Embedding.plan(spec, view) for spec in specs for view in (None, *spec.kind.other_views)]
    return {embedding.name: embedding for embedding in embeddings}


def _explain(name: str, embeddings: Mapping[str, Embedding], blocks: Mapping[str, Block]) -> str:
    possible = default_embeddings() | dict(embeddings)
    block = available_blocks(possible).get(name)
    if block and block.embedding:
        return f"The cache has no {name!r} yet: run `{possible[block.embedding].command}`."
    first, _, second = name.partition("-")
    if first in possible and (second == "incongruity" or second in blocks):
        return (
            "Subtraction needs an image and a caption vector in one space, as CLIP's are in "
            "clip-incongruity. An equal length is not enough. Join these blocks with + instead."
        )
    return f"The cache has no block {name!r}. {suggest(name, blocks)}"
