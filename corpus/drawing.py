"""The one way to show a meme: its finished image, else its boxes at known positions, else its caption below."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image, ImageOps

from ..storage.errors import RowError
from ..storage.workspace import Workspace
from .images import jpeg_bytes, load_image
from .lettering import Layout, have_room, lettering_at, lettering_in_band
from .positions import Position
from .schema import tidy_boxes

WIDTH = 600
ZOOMED_WIDTH = 1000
_TALLEST_PICTURE = 4  # widths
_LONGEST_JPEG_SIDE = 65_000


@dataclass(frozen=True)
class Drawing:
    image: Image.Image
    picture_share: float = 1
    """How much of its height, from the top, is the picture. The rest is the caption."""

    @property
    def is_text_beneath(self) -> bool:
        return self.picture_share < 1

    def jpeg(self) -> bytes:
        is_too_long = max(self.image.size) > _LONGEST_JPEG_SIDE
        return jpeg_bytes(ImageOps.contain(self.image, (_LONGEST_JPEG_SIDE,) * 2) if is_too_long else self.image)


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
    size = _size_at(template.size, width)
    picture = template.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    boxes = _trimmed(boxes)
    if not boxes:
        return Drawing(picture)
    layer = lettering_at(Layout(boxes, positions, size)) if len(boxes) <= len(positions) else None
    if layer:
        picture.paste(layer, (0, 0), layer)
        return Drawing(picture)
    band = lettering_in_band(boxes, width)
    meme = Image.new("RGB", (width, picture.height + band.height), "white")
    meme.paste(picture, ((width - picture.width) // 2, 0))
    meme.paste(band, (0, picture.height), band)
    return Drawing(meme, picture.height / meme.height)


def with_text_beneath(workspace: Workspace, memes: Iterable[Mapping[str, Any]]) -> list[str]:
    """Returns the ids of the memes whose text would go beneath their picture. It is quicker than drawing them."""
    unplaced = []
    placed = []
    for meme in memes:
        boxes = _trimmed(meme["boxes"] or [])
        if meme["rendered_id"] or not (meme["template_id"] and boxes):
            continue
        if len(boxes) > len(meme["positions"]):
            unplaced.append(meme["meme_id"])
        else:
            placed.append(meme)

    templates = list({meme["template_id"] for meme in placed})
    sizes = dict(zip(templates, workspace.concurrently(partial(_zoomed_size, workspace), templates), strict=True))
    layouts = {
        meme["meme_id"]: Layout(_trimmed(meme["boxes"]), meme["positions"], size)
        for meme in placed
        if (size := sizes[meme["template_id"]])
    }
    too_long = [key for key, fits in zip(layouts, have_room(list(layouts.values())), strict=True) if not fits]
    return sorted(unplaced + too_long)


def _zoomed_size(workspace: Workspace, template_id: str) -> tuple[int, int] | None:
    """Returns None for an image that cannot be read. Whatever draws it will say why."""
    try:
        return _size_at(load_image(workspace, template_id).size, ZOOMED_WIDTH)
    except RowError:
        return None


def _size_at(size: tuple[int, int], width: int) -> tuple[int, int]:
    scale = min(width / size[0], _TALLEST_PICTURE * width / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _trimmed(boxes: Iterable[str]) -> list[str]:
    return tidy_boxes(box.strip() for box in boxes) or []
