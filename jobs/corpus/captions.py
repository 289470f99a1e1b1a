"""Has the workers read the captions that finished images lack."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import in_batches
from ...cluster.worker import timed
from ...corpus.changes import add_memes
from ...corpus.images import load_image
from ...corpus.memes import Corpus
from ...corpus.schema import INFERRED, inferred_too, table_of, tidy_boxes
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest
from ..run import Run

_IMAGES_PER_UNIT = 16
_SECONDS_PER_IMAGE = 0.2
_READ = pa.schema({"image": pa.string(), "boxes": pa.list_(pa.string())})


def read_captions(run: Run, ids: pa.ChunkedArray, staging: str) -> tuple[int, int]:
    """Gives those of these memes that lack one a caption. Returns how many got one, and how many show no text."""
    memes = Corpus(run.workspace).read(["rendered_id", "boxes", INFERRED])
    lacks_caption = pc.field("boxes").is_null() & pc.field("rendered_id").is_valid()
    memes = memes.filter(lacks_caption)
    memes = memes.filter(pc.is_in(memes["meme_id"], ids))
    batches = in_batches(sorted(pc.unique(memes["rendered_id"]).to_pylist()), _IMAGES_PER_UNIT)
    units = {f"{staging}/captions-{digest(batch)}.parquet": batch for batch in batches}
    runner = run.runner(seconds=_SECONDS_PER_IMAGE * len(memes))
    run.stored_stage("read captions", partial(_read, run.workspace), units, size=len, runner=runner)
    read = {
        row["image"]: row["boxes"] for some in read_parquets(run.workspace, list(units)) for row in some.to_pylist()
    }
    rows = [
        {"meme_id": meme["meme_id"], "boxes": read[meme["rendered_id"]], INFERRED: inferred_too(meme, ["boxes"])}
        for meme in memes.to_pylist()
        if read[meme["rendered_id"]]
    ]
    if rows:
        add_memes(run.workspace, table_of(rows))
    return len(rows), len(memes) - len(rows)


@timed("reading captions")
def _read(workspace: Workspace, images: Sequence[str]) -> bytes:
    from ...analysis.memetics.picture import Keypoints, Picture
    from ...analysis.memetics.text import read_boxes
    from ...features.descriptions.ocr import find_lines, read_lines
    from ...features.descriptions.working_copy import working_copy

    boxes = []
    for image in images:
        pixels = working_copy(load_image(workspace, image))
        picture = Picture(pixels, find_lines(pixels), Keypoints.none())
        boxes.append(tidy_boxes(read_boxes(read_lines(picture, picture.lines))))
    return parquet_bytes(pa.table([images, boxes], schema=_READ))
