"""templates: its captions and families on real memes, and its blanks and positions on synthetic ones."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from rapidfuzz.distance import Levenshtein

from benchmarks.drawn_memes import Blank, draw_memes, memegen_blanks
from benchmarks.families import pair_f1
from memetrics.analysis.memetics.picture import text_mask
from memetrics.corpus.images import decode
from memetrics.corpus.lettering import lettering_at
from memetrics.corpus.positions import Position
from memetrics.features.descriptions.ocr import find_lines
from memetrics.jobs import Cluster, TemplatesSettings, recover_templates

MEMES_A_TEMPLATE = 10
_SIZE = (400, 400)
_SAMPLE = "my own words"
_INSIDE = 0.95


def run(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name, Cluster() as cluster:
        scratch = Path(name)

        def take_apart(folder: Path) -> Path:
            recover_templates(None, TemplatesSettings(folder=folder, out=scratch / f"{folder.name}-apart"), cluster)
            return scratch / f"{folder.name}-apart"

        real = {each: multi3hate(data, each, take_apart(data / "multi3hate/memes" / each)) for each in ("en", "zh")}
        blanks = list(memegen_blanks(data))
        drawn = {blank.name: draw_memes(blank, MEMES_A_TEMPLATE, data, scratch / "drawn") for blank in blanks}
        return {
            "multi3hate": real,
            "synthetic": synthetic(blanks, drawn, scratch / "drawn", take_apart(scratch / "drawn")),
        }


def multi3hate(data: Path, language: str, out: Path) -> dict[str, Any]:
    memes = _memes(out)
    captions = pd.read_csv(data / f"multi3hate/captions/{language}.csv", index_col="Meme ID")["Translation"]
    true = [captions[int(Path(file).stem)].replace("<emp>", "").split("<sep>") for file in memes.index]
    words = _characters if language == "zh" else _words
    pairs = [
        (words(" ".join(ours)), words(" ".join(theirs))) for ours, theirs in zip(memes["boxes"], true, strict=True)
    ]
    return {
        "memes": len(memes),
        "captions_exact": _share([ours == theirs for ours, theirs in pairs]),
        "error_rate": round(
            sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(each) for _, each in pairs), 3
        ),
        "boxes_exact": _share(
            [_filled(map(words, a)) == _filled(map(words, b)) for a, b in zip(memes["boxes"], true, strict=True)]
        ),
        "family_f1": pair_f1(memes.index.to_series().map(lambda file: Path(file).parent.name), memes["template"]),
    }


def synthetic(blanks: list[Blank], drawn: dict[str, dict[str, list[str]]], folder: Path, out: Path) -> dict[str, Any]:
    """A template that was not recovered counts as a miss for its blank and for each of its boxes."""
    memes = _memes(out)
    positions = pd.read_csv(out / "positions.csv", dtype={"template": str})
    errors = {}
    boxes_inside = {}
    for blank in (blank for blank in blanks if drawn[blank.name]):
        own = memes.loc[list(drawn[blank.name])].dropna(subset="template")
        painted_out = _error(_painted_out([folder / file for file in drawn[blank.name]]), blank)
        if own.empty:
            errors[blank.name] = (np.inf, painted_out)
            boxes_inside[blank.name] = [False] * len(blank.positions)
            continue
        errors[blank.name] = (_error(decode((out / own["template_image"].mode()[0]).read_bytes()), blank), painted_out)
        rows = positions[positions["template"] == own["template"].mode()[0]]
        learnt = [Position(*row) for row in rows[list(Position._fields)].itertuples(index=False)]
        boxes_inside[blank.name] = [any(_lies_in(each, true, blank) for each in learnt) for true in blank.positions]
    true_boxes = {file: boxes for own in drawn.values() for file, boxes in own.items()}
    recovered, painted = np.array(list(errors.values())).T
    return {
        "templates": len(errors),
        "memes": len(memes),
        "family_f1": pair_f1(memes.index.to_series().str.rpartition("-")[0], memes["template"]),
        "blanks_nearer_than_painting_out": _share(list(recovered < painted)),
        "median_error_of_255": {
            "recovered": round(np.median(recovered), 2),
            "painted_out": round(np.median(painted), 2),
        },
        "boxes_with_text_inside": _share([each for own in boxes_inside.values() for each in own]),
        "templates_with_all_boxes_right": _share([all(own) for own in boxes_inside.values()]),
        "boxes_exact_in_any_order": _share(
            [
                sorted(map(_words, memes["boxes"][file])) == sorted(map(_words, true))
                for file, true in true_boxes.items()
            ]
        ),
    }


def _memes(out: Path) -> pd.DataFrame:
    return pd.read_csv(out / "memes.csv", index_col="file", converters={"boxes": json.loads}, dtype={"template": str})


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['\u2019]", "", text.casefold()))


def _characters(text: str) -> list[str]:
    return re.findall(r"\w", text.casefold())


def _filled(boxes: Any) -> list[list[str]]:
    return list(filter(None, boxes))


def _share(flags: list[bool]) -> float:
    return round(float(np.mean(flags)), 3)


def _painted_out(files: list[Path]) -> Image.Image:
    """The simple way to a blank: the meme with the least text, with that painted out."""
    pictures = [np.asarray(decode(file.read_bytes())) for file in files]
    masked = [(pixels, text_mask(pixels, find_lines(pixels))) for pixels in pictures]
    pixels, mask = min(masked, key=lambda pair: pair[1].sum())
    return Image.fromarray(cv2.inpaint(pixels, mask.view(np.uint8), 3, cv2.INPAINT_TELEA))


def _error(image: Image.Image, blank: Blank) -> float:
    """Returns the mean absolute difference of the pixels."""
    ours, true = (np.asarray(each.resize(_SIZE, Image.Resampling.LANCZOS), float) for each in (image, blank.image))
    return float(np.abs(ours - true).mean())


def _lies_in(learnt: Position, true: Position, blank: Blank) -> bool:
    """Tells whether new words that are drawn at the learnt position lie inside the true box."""
    size = 600, round(600 * blank.image.height / blank.image.width)
    layer = lettering_at([learnt], [_SAMPLE], size)
    if layer is None:
        return False
    x, y, width, height = np.multiply(true[:4], size * 2)
    corners = cv2.boxPoints(((x + width / 2, y + height / 2), (width, height), true.angle))
    inside = cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), corners.round().astype(np.int32), 1)
    return bool(inside[np.asarray(layer)[..., 3] > 127].mean() >= _INSIDE)
