"""Takes one family apart."""

import math
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image
from pydantic import BaseModel

from ...analysis.memetics.picture import Box, Line, Picture
from ...analysis.memetics.text import caption_lines, read_boxes
from ...analysis.templates.blanks import recover_blank
from ...analysis.templates.boxes import TextBox, fill_boxes, learn_boxes, with_other_half
from ...analysis.templates.members import Member, choose_base
from ...corpus.images import jpeg_bytes
from ...corpus.positions import Position
from ...corpus.schema import tidy_boxes
from ...features.descriptions.store import Stored, read_description
from ...storage.workspace import Workspace
from .families import Family

_SMALLEST_SHARE = 0.02
_QUALITY = 95
_LIGHT = 110
_ENOUGH_TO_SEE_ALL_BOXES = 3


class Parts(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """What a family's memes are made of."""

    blank: bytes
    """A JPEG file. It is empty if the family has a reference."""
    positions: list[Position]
    boxes: dict[str, list[str] | None]
    """Each member's caption, by its image. One that only a chain of look-alikes joined to the family is left out."""


def take_apart(workspace: Workspace, family: Family, known: Sequence[Position] = ()) -> Parts:
    """Recovers what the family lacks. Captions go into the `known` positions, if there are any."""
    if family.reference_stored:
        blank = read_description(workspace, family.reference_stored).picture
    else:
        blank = blank_of(workspace, family.samples)

    def member(stored: Stored) -> Member:
        return Member.on(blank, read_description(workspace, stored).picture)

    boxes = [_in_pixels(position, blank.frame) for position in known]
    if not boxes:
        samples = list(map(member, family.samples))
        aligned = [each for each in samples if each.is_aligned] or samples
        boxes = learn_boxes([_caption(each, blank) for each in aligned])
        if len(aligned) < _ENOUGH_TO_SEE_ALL_BOXES:
            boxes = with_other_half(boxes, blank.frame)
    members = ((stored.image, member(stored)) for stored in family.members)
    return Parts(
        blank=b"" if family.reference else blank_file(blank),
        positions=[_in_shares(box, blank) for box in boxes],
        boxes={image: _boxes(each, blank, boxes) for image, each in members if each.shows(blank)},
    )


def blank_of(workspace: Workspace, samples: Sequence[Stored]) -> Picture:
    """Returns the blank, with the keypoints of the meme whose frame it has."""
    descriptions = [read_description(workspace, stored) for stored in samples]
    pictures = [each.picture for each in descriptions]
    base = choose_base(pictures, [each.layout for each in descriptions])
    others = [Member.on(base, picture) for picture in pictures if picture is not base]
    members = [Member.itself(base), *(each for each in others if each.is_aligned)]
    return replace(base, pixels=recover_blank(base, members), lines=[])


def blank_file(blank: Picture) -> bytes:
    return jpeg_bytes(Image.fromarray(blank.pixels), _QUALITY)


def _caption(member: Member, blank: Picture) -> list[Line]:
    """Returns the lines that the meme added to the blank, in the blank's frame."""
    added = [line for line in caption_lines(member.picture) if not member.has_in_common(line, blank.pixels)]
    return [member.on_base(line) for line in added]


def _boxes(member: Member, blank: Picture, boxes: Sequence[TextBox]) -> list[str] | None:
    lines = _caption(member, blank)
    if lines and not boxes:  # no sample had any text
        return tidy_boxes(read_boxes(member.picture))
    return tidy_boxes(fill_boxes(boxes, lines))


def _in_shares(box: TextBox, blank: Picture) -> Position:
    """A caption in white space may lie beyond the blank, and is then moved onto it."""
    frame = blank.frame
    x, width = _within_one(box.x / frame.width, box.width / frame.width)
    y, height = _within_one(box.y / frame.height, box.height / frame.height)
    rows = slice(int(y * frame.height), math.ceil((y + height) * frame.height))
    columns = slice(int(x * frame.width), math.ceil((x + width) * frame.width))
    shows_black = blank.pixels[rows, columns].mean() > _LIGHT
    return Position(x, y, width, height, box.angle, "plain" if shows_black and not box.outlined else "outlined")


def _within_one(start: float, length: float) -> tuple[float, float]:
    length = min(max(length, _SMALLEST_SHARE), 1)
    return round(min(max(start, 0), 1 - length), 3), round(length, 3)


def _in_pixels(position: Position, frame: Box) -> TextBox:
    x, y, width, height, angle, style = position
    across = frame.width
    down = frame.height
    return TextBox(x * across, y * down, width * across, height * down, angle, style == "outlined")
