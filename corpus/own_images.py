"""Tells when nothing shows whether memes' images are blank templates or the finished memes."""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

_OWN_IMAGE_SHARE = 0.9
_FEWEST_MEMES = 4  # fewer may well be on different templates


def is_one_each(images: int, memes: int) -> bool:
    """Blanks are shared. If finished memes were taken for them, each would be a template, and its text a blank's."""
    return memes >= _FEWEST_MEMES and images >= _OWN_IMAGE_SHARE * memes


def have_own_images(batches: Iterable[pa.Table], known_templates: Collection[str]) -> bool:
    """Tells whether nearly every one of a source's entries has an image of its own, that is not known to be a blank."""
    known = pa.array(known_templates, pa.string())
    images = set()
    memes = 0
    for entries in batches:
        # A row that has a problem, or no image at all, says nothing either way.
        own = pc.coalesce(entries["_template_file"], entries["template_id"])
        counts = pc.and_(pc.is_valid(own), pc.is_null(entries["_problem"]))
        is_blank = pc.or_(entries["_is_blank"].fill_null(False), pc.is_in(entries["template"], known))
        images.update(own.filter(pc.and_not(counts, is_blank)).to_pylist())
        memes += pc.sum(counts, min_count=0).as_py()
    return is_one_each(len(images), memes)
