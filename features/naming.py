"""Which names a new embedding may take."""

from collections.abc import Mapping

from ..storage.errors import InputError
from .recipes import available_blocks, default_embeddings
from .store.layout import Embedding


def require_own_name(new: Embedding, stored: Mapping[str, Embedding]) -> None:
    """Raises if its name is that of a block or of Zarr's own file, or if a stored name hides one of its blocks."""
    if new.name in stored:
        return

    def blocks_of(embedding: Embedding) -> set[str]:
        return available_blocks({embedding.name: embedding}).keys() - {embedding.name}

    advice = "Choose another name." if new.question else "Choose another name with --as."
    if new.question and new.name in default_embeddings():
        raise InputError(f"{new.name!r} is an encoder's name. {advice}")
    if new.name.casefold() == "zarr.json":
        raise InputError(f"{new.name!r} is one of the store's own files. {advice}")
    if any(new.name in blocks_of(other) for other in [*default_embeddings().values(), *stored.values()]):
        raise InputError(f"{new.name!r} already means a block in recipes. {advice}")
    for hidden in blocks_of(new).intersection(stored).difference(available_blocks({})):
        raise InputError(
            f"{new.name!r} would give the block {hidden!r}, and the cache has vectors of that name. {advice}"
        )
