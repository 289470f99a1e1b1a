"""Works out what a compaction has to erase."""

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.erasure import Captions, Erasure
from ..corpus.memes import Corpus
from ..corpus.revisions import differ
from ..corpus.stored_images import IMAGE_COLUMNS, SPARE_IMAGES, unused_images
from ..corpus.web.archive_files import DOWNLOADS, downloaded_images
from .image_searches import near_copies_of
from .staging import STAGING


def due_for_erasure(corpus: Corpus) -> Erasure | None:
    """Returns what removals and corrections have left in the corpus's old rows, or None if they have left nothing."""
    amended = corpus.amendments.ids
    stored = corpus.revisions(["boxes", *IMAGE_COLUMNS], amended)
    today = corpus.look_up(amended, ["boxes"])
    today = today.take(pc.index_in(stored["meme_id"], today["meme_id"]))
    is_outdated = differ(stored["boxes"], today["boxes"])

    images = {image for name in IMAGE_COLUMNS for image in stored[name].drop_null().to_pylist()}
    images = unused_images(corpus, images)
    if not (today["meme_id"].null_count or is_outdated.any() or images):
        return None
    new_boxes = (boxes or [] for boxes in today["boxes"].filter(is_outdated).to_pylist())
    reworded = dict(zip(stored["meme_id"].filter(is_outdated).to_pylist(), new_boxes, strict=True))
    return erasure_of(corpus, reworded, stored["boxes"].filter(is_outdated), images)


def erasure_of(
    corpus: Corpus, reworded: dict[str, list[str]], captions: pa.ChunkedArray | None, images: set[str]
) -> Erasure:
    """Adds the images' near-copies, and the memes that were erased before, in case something of them is left."""
    removed = frozenset(corpus.amendments.removed.to_pylist())
    near_copies = unused_images(corpus, near_copies_of(corpus.workspace, images))
    return Erasure(
        ids=removed,
        reworded=reworded | {meme_id: [] for meme_id in removed},
        captions=Captions([] if captions is None else captions.to_pylist()),
        images=frozenset(images | near_copies),
    )


def stray_images(corpus: Corpus) -> set[str]:
    """Returns the images that this workspace stored for rows which were refused, or whose import never committed."""
    workspace = corpus.workspace
    strays = unused_images(corpus, SPARE_IMAGES.read(workspace) | STAGING.imported_images(workspace))
    if strays:  # a crawl counts on what it has downloaded
        strays.difference_update(downloaded_images(workspace, DOWNLOADS.keys(workspace)))
    return strays
