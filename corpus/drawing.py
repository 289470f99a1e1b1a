"""The one way to show a meme: its finished image, else its boxes at known positions, else its caption below."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps

from ..storage.errors import RowError
from ..storage.workspace import Workspace
from .images import jpeg_bytes, load_image
from .lettering import lettering_at, lettering_in_band
from .memes import Corpus
from .positions import Position, positions_on, read_positions
from .schema import GENERATED, tidy_boxes

WIDTH = 600
ZOOMED_WIDTH = 1000
_TALLEST_PICTURE = 4  # widths
_LONGEST_JPEG_SIDE = 65_000


@dataclass(frozen=True)
class Drawing:
    image: Image.Image
    picture_share: float = 1
    """How much of its height, from the top, is the picture. The rest is the caption."""

    def jpeg(self) -> bytes:
        is_too_long = max(self.image.size) > _LONGEST_JPEG_SIDE
        return jpeg_bytes(ImageOps.contain(self.image, (_LONGEST_JPEG_SIDE,) * 2) if is_too_long else self.image)


def memes_by_id(workspace: Workspace, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns what `meme_drawing` needs, by id. Unknown ids are left out."""
    positions = read_positions(workspace)
    memes = Corpus(workspace).find(ids, ["template", "template_id", "rendered_id", "boxes", GENERATED])
    return {key: meme | {"positions": positions_on(positions, meme["template_id"])} for key, meme in memes.items()}


def shown_blind(workspace: Workspace, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns `memes_by_id` for a study. If any is generated, all are drawn, so that none looks like a person's."""
    memes = memes_by_id(workspace, ids)
    authors = {meme.pop(GENERATED) for meme in memes.values()}
    for meme in memes.values():
        if any(authors) and meme["template_id"] and meme["boxes"]:
            meme["rendered_id"] = None
    return memes


def meme_drawing(workspace: Workspace, meme: Mapping[str, Any], width: int | None = WIDTH) -> Drawing:
    """Returns the meme at this width. A finished image is never enlarged, and keeps its own size without one."""
    if meme["rendered_id"]:
        image = load_image(workspace, meme["rendered_id"])
        image.thumbnail((width or image.width, image.height))
        return Drawing(image)
    if meme["template_id"]:
        template = load_image(workspace, meme["template_id"])
        return draw_meme(template, meme["boxes"] or [], meme["positions"], width or WIDTH)
    raise RowError("it has no image")


def draw_meme(
    template: Image.Image, boxes: Sequence[str], positions: Sequence[Position] = (), width: int = WIDTH
) -> Drawing:
    """Writes the boxes on the template if each has a position with room for it, and else all of them below it."""
    scale = min(width / template.width, _TALLEST_PICTURE * width / template.height)
    size = max(1, round(template.width * scale)), max(1, round(template.height * scale))
    picture = template.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    boxes = tidy_boxes(box.strip() for box in boxes) or []
    if not boxes:
        return Drawing(picture)
    layer = lettering_at(positions[: len(boxes)], boxes, size) if len(boxes) <= len(positions) else None
    if layer:
        picture.paste(layer, (0, 0), layer)
        return Drawing(picture)
    band = lettering_in_band(boxes, width)
    meme = Image.new("RGB", (width, picture.height + band.height), "white")
    meme.paste(picture, ((width - picture.width) // 2, 0))
    meme.paste(band, (0, picture.height), band)
    return Drawing(meme, picture.height / meme.height)
