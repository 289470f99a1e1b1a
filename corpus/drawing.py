"""Draws a meme from its template and captions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from ..storage.errors import RowError
from ..storage.workspace import Workspace
from .images import jpeg_bytes, load_image
from .memes import Corpus
from .schema import GENERATED

_MAX_CHARACTERS = 600
_WIDTH, _TALLEST, _MARGIN = 600, 900, 10
_SIZES = range(58, 23, -2)
_SQUEEZE = 0.68  # makes a wide font, with its many alphabets, as narrow as the usual one
_LEADING = 1.08


def memes_by_id(workspace: Workspace, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns the columns that `meme_image` needs, by id. Unknown ids are left out."""
    return Corpus(workspace).find(ids, ["template", "template_id", "rendered_id", "boxes", GENERATED])


def shown_blind(workspace: Workspace, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns `memes_by_id` for a study. If any is generated, all are drawn, so that none looks like a person's."""
    memes = memes_by_id(workspace, ids)
    authors = {meme.pop(GENERATED) for meme in memes.values()}
    for meme in memes.values():
        if any(authors) and meme["template_id"] and meme["boxes"]:
            meme["rendered_id"] = None
    return memes


def meme_image(workspace: Workspace, meme: Mapping[str, Any]) -> Image.Image:
    """Returns the finished image if there is one, since only that has each box in its place. Else draws the meme."""
    if meme["rendered_id"]:
        return load_image(workspace, meme["rendered_id"])
    if meme["template_id"]:
        return draw_meme(load_image(workspace, meme["template_id"]), meme["boxes"] or [])
    raise RowError("it has no image")


def meme_jpeg(workspace: Workspace, meme: Mapping[str, Any], width: int = _WIDTH) -> bytes:
    image = meme_image(workspace, meme)
    image.thumbnail((width, 3 * width))
    return jpeg_bytes(image)


def draw_meme(template: Image.Image, boxes: Sequence[str]) -> Image.Image:
    """Draws the first box at the top and the rest at the bottom. Text too long for its third gets its own band."""
    scale = min(_WIDTH / template.width, _TALLEST / template.height)
    picture = template.resize((round(template.width * scale), round(template.height * scale)), Image.Resampling.LANCZOS)
    room = picture.height // 3
    upper, lower = _lettering(boxes[:1], room), _lettering(boxes[1:], room)
    above, below = (text.height if text.height > room else 0 for text in (upper, lower))
    meme = Image.new("RGB", (_WIDTH, above + picture.height + below))
    meme.paste(picture, ((_WIDTH - picture.width) // 2, above))
    meme.paste(upper, (0, 0), upper)
    meme.paste(lower, (0, meme.height - lower.height), lower)
    return meme


def shortened(box: str) -> str:
    return box if len(box) <= _MAX_CHARACTERS else f"{box[:_MAX_CHARACTERS]}…"


def _lettering(boxes: Sequence[str], room: int) -> Image.Image:
    """Draws the boxes on a clear layer, in white capitals with a black edge, as large as fits."""
    width = round(_WIDTH / _SQUEEZE)
    texts = [shortened(box).upper() for box in boxes if box.strip()]
    if not texts:
        return Image.new("RGBA", (_WIDTH, 0))
    for size in _SIZES:
        lines = [line for text in texts for line in _wrap(text, _font(size), width - 3 * _MARGIN)]
        height = round(len(lines) * size * _LEADING) + 2 * _MARGIN
        if height <= room and (len(lines) <= 2 * len(texts) or size < 42):
            break
    layer = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(layer)
    for number, line in enumerate(lines):
        middle = (width / 2, _MARGIN + (number + 0.5) * size * _LEADING)
        draw.text(middle, line, "white", _font(size), "mm", stroke_width=max(2, size // 13), stroke_fill="black")
    return layer.resize((_WIDTH, height), Image.Resampling.LANCZOS)


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    lines = [""]
    for word in text.split():
        if lines[-1] and font.getlength(f"{lines[-1]} {word}") > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
        while (length := font.getlength(lines[-1])) > width:  # one word, longer than a line
            cut = max(1, int(0.9 * len(lines[-1]) * width / length))
            lines[-1:] = lines[-1][:cut], lines[-1][cut:]
    return lines


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans-Bold.ttf", size)
