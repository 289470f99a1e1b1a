"""Synthetic memes: real captions, paired at random with real blanks, and drawn at those blanks' positions."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
from PIL import Image

from memetrics.corpus.drawing import draw_meme
from memetrics.corpus.images import decode
from memetrics.corpus.positions import Position

_TRIES = 20
_CAPTION_FILES = 12


@dataclass(frozen=True)
class Blank:
    name: str
    image: Image.Image
    positions: list[Position]


def memegen_blanks(data: Path) -> Iterator[Blank]:
    positions = pd.read_csv(data / "memegen/positions.csv", dtype={"template": str})
    files = {file.stem: file for file in (data / "memegen/templates").iterdir()}
    for name, rows in positions.groupby("template"):
        own = [Position(*row) for row in rows[list(Position._fields)].itertuples(index=False)]
        yield Blank(str(name), decode(files[str(name)].read_bytes()), own)


def draw_memes(blank: Blank, count: int, data: Path, folder: Path, width: int = 500) -> dict[str, list[str]]:
    """Saves memes on the blank, and returns their boxes by file name. Captions without room are drawn again."""
    chance = random.Random(blank.name)
    folder.mkdir(exist_ok=True)
    drawn = {}
    for number in range(count):
        for _ in range(_TRIES):
            boxes = chance.sample(captions_of(data), len(blank.positions))
            drawing = draw_meme(blank.image, boxes, blank.positions, width)
            if drawing.picture_share == 1:
                drawn[f"{blank.name}-{number}.jpg"] = boxes
                (folder / f"{blank.name}-{number}.jpg").write_bytes(drawing.jpeg())
                break
    return drawn


@cache
def captions_of(data: Path) -> list[str]:
    files = sorted((data / "imgflip/dataset/memes").glob("*.json"))[:_CAPTION_FILES]
    boxes = {box for file in files for meme in json.loads(file.read_text()) for box in meme["boxes"]}
    return sorted(box for box in boxes if box.isascii() and box.isprintable() and 6 < len(box) < 45)
