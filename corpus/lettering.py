"""Turns a caption into pixels. Typst shapes each script, breaks its lines and finds a font for each letter."""

import io
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import typst
from PIL import Image

from ..storage.errors import RowError
from .positions import Position

_MAX_CHARACTERS = 100_000
_MEASURED_AT_ONCE = 500

_SOURCE = Path(__file__).with_suffix(".typ").read_bytes()
_FONT_PACKAGES = ("manimgx_fonts", "manimgx_fonts_cjk")  # they hold Noto Sans, and nothing else
_EMOJI = ["Noto Color Emoji", "Apple Color Emoji", "Segoe UI Emoji", "Noto Emoji"]  # the last one is always there
_FORMS_OF_HAN = {"JP": "[\u3040-\u30ff]", "KR": "[\uac00-\ud7af]", "SC": ""}


class Layout(NamedTuple):
    """Boxes, each with a position on a picture of this size."""

    boxes: Sequence[str]
    positions: Sequence[Position]
    size: tuple[int, int]


def lettering_at(layout: Layout) -> Image.Image | None:
    """Returns a clear layer with each box at its position, as large as fits. None if one would be too small to read."""
    return _typeset(_placed_entries(layout), *layout.size)


def have_room(layouts: Sequence[Layout]) -> list[bool]:
    """Tells for each layout whether `lettering_at` would find room. It only measures, and takes many at once."""
    jobs = [_job(_placed_entries(layout), *layout.size) for layout in layouts]
    fits = []
    for start in range(0, len(jobs), _MEASURED_AT_ONCE):
        inputs = {"trials": json.dumps(jobs[start : start + _MEASURED_AT_ONCE])}
        fits += json.loads(typst.query(_SOURCE, "metadata", field="value", font_paths=_fonts(), sys_inputs=inputs))
    return fits


def _placed_entries(layout: Layout) -> list[dict[str, Any]]:
    return [
        _entry(box.upper() if at.style == "outlined" else box)
        | _frame(at, *layout.size)
        | {"angle": at.angle, "outlined": at.style == "outlined"}
        for at, box in zip(layout.positions, layout.boxes, strict=False)
        if box.strip()
    ]


def lettering_in_band(boxes: Sequence[str], width: int) -> Image.Image:
    """Returns a clear layer with the boxes below one another, as tall as they need."""
    band = _typeset([_entry(box) for box in boxes if box.strip()], width, None)
    if band is None:
        raise RowError("its caption is too long to draw")
    return band


def _frame(at: Position, picture_width: int, picture_height: int) -> dict[str, float]:
    """Returns the rectangle in pixels, made smaller about its middle if turning it would take it off the picture."""
    width = at.width * picture_width
    height = at.height * picture_height
    x = at.x * picture_width + width / 2
    y = at.y * picture_height + height / 2
    cos, sin = (abs(part(math.radians(at.angle))) for part in (math.cos, math.sin))
    across = 2 * min(x, picture_width - x) / (width * cos + height * sin)
    down = 2 * min(y, picture_height - y) / (width * sin + height * cos)
    width, height = (side * min(1, across, down) for side in (width, height))
    return {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}


def _entry(box: str) -> dict[str, Any]:
    first = next((kind for kind in map(unicodedata.bidirectional, box) if kind in ("L", "R", "AL")), "L")
    lines = (re.sub("[\0- \x7f-\x9f]+", " ", line).strip() for line in box.splitlines())
    return {"text": "\n".join(filter(None, lines)), "rtl": first != "L"}


def _job(entries: Sequence[dict[str, Any]], width: int, height: int | None) -> dict[str, Any] | None:
    """Returns what lettering.typ reads, or None if the text is too long to try."""
    text = "".join(entry["text"] for entry in entries)
    if len(text) > _MAX_CHARACTERS:
        return None
    han = next(form for form, sign in _FORMS_OF_HAN.items() if re.search(sign, text))
    fonts = ["Noto Sans", *_EMOJI, f"Noto Sans CJK {han}", *_packaged_families()]
    return {"boxes": entries, "width": width, "height": height, "fonts": fonts}


def _typeset(entries: Sequence[dict[str, Any]], width: int, height: int | None) -> Image.Image | None:
    """Returns None if there is no room."""
    job = _job(entries, width, height)
    if job is None:
        return None
    try:
        png = typst.compile(_SOURCE, font_paths=_fonts(), format="png", ppi=72, sys_inputs={"job": json.dumps(job)})
    except typst.TypstError as error:
        if "no room" in error.message:
            return None
        raise
    assert isinstance(png, bytes)  # there is one page, since it has no fixed height
    return Image.open(io.BytesIO(png)).convert("RGBA")


@cache
def _fonts(*, packaged_only: bool = False) -> typst.Fonts:
    return typst.Fonts(not packaged_only, not packaged_only, [str(files(package)) for package in _FONT_PACKAGES])


@cache
def _packaged_families() -> list[str]:
    """They come before the machine's own fonts, so that a caption looks the same on every machine."""
    return _fonts(packaged_only=True).families()
