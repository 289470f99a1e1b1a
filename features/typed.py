"""Memes that are not in the workspace. They are embedded in this process, and nothing is stored."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.image_bytes import image_id_of
from ..corpus.images import decode
from ..corpus.schema import tidy_boxes
from ..storage.errors import InputError
from ..storage.workspace import Workspace
from .cache import Cache, Sample
from .encoders.commits import pinned
from .store.layout import Embedding, Vectors, require_same
from .views import VIEWS


def typed_memes(known: pa.Table, texts: Sequence[str], image: bytes | None) -> pa.Table:
    """Makes memes on one template from captions with `|` between boxes. If `known` has it, they join its group."""
    boxes = [tidy_boxes(box.strip() for box in text.split("|")) for text in texts]
    if not all(boxes):
        raise InputError("A caption is empty. Write each as 'upper text | lower text'.")
    template = pa.scalar(image and image_id_of(image), pa.string())
    group = known["group"].filter(pc.equal(known["template_id"], template))[:1].to_pylist() or [""]
    return pa.table(
        {
            "meme_id": pa.nulls(len(boxes), pa.string()),
            "template_id": pa.repeat(template, len(boxes)),
            "rendered_id": pa.nulls(len(boxes), pa.string()),
            "boxes": boxes,
            "group": group * len(boxes),
        }
    )


class TypedSample(Sample):
    def __init__(
        self, cache: Cache, embeddings: dict[str, Embedding], texts: Sequence[str], image: bytes | None
    ) -> None:
        self.memes = typed_memes(cache.memes, texts, image)
        super().__init__(cache, self.memes["meme_id"])
        self._embeddings = embeddings
        self._image = image

    def vectors(self, embedding: str, view: str) -> Vectors:
        column = VIEWS[view].image
        if column and self.memes[column].null_count:
            raise InputError(f"{embedding} looks at the {view}, which a typed caption alone does not have.")
        inputs = [(row["text"], row["image_id"]) for row in VIEWS[view].inputs(self.ids, self.memes).to_pylist()]
        return embed_typed(self.cache.workspace, self._embeddings[embedding], inputs, self._image)


def embed_typed(
    workspace: Workspace, stored: Embedding, inputs: Sequence[tuple[str | None, str | None]], image: bytes | None
) -> Vectors:
    """Embeds texts, with or without the id of this one image, by the weights that made the stored vectors."""
    from .encoders.loading import load_encoder
    from .encoders.weights import locate
    from .encoding import embed_inputs

    checkpoint = locate(pinned(workspace, stored.spec))
    require_same(stored, replace(stored, fingerprint=checkpoint.fingerprint))
    encoder = load_encoder(checkpoint, "cpu")  # a few captions are done before a GPU has the weights
    embedded = embed_inputs(encoder, inputs, lambda _: decode(image or b""), uuid.uuid4().hex)
    if embedded.reasons:
        raise InputError(f"{stored.name} cannot embed this meme: {next(iter(embedded.reasons.values()))}.")
    return embedded.vectors
