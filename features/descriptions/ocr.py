"""Finds and reads an image's text, with the two networks in RapidOCR's wheel."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...analysis.memetics.blocks import blocks_of
from ...analysis.memetics.lettering import (
    STRIP_HEIGHT,
    are_bold,
    count_strokes,
    may_lack_letters,
    outlined_letters,
    strip_of,
)
from ...analysis.memetics.picture import Keypoints, Line, Picture, Pixels, grown
from ...analysis.memetics.text import letter_count

_FINDER = "PP-OCRv6_det_small.onnx"
_READER = "PP-OCRv6_rec_small.onnx"

_GLANCE_SIDE = 256
_CLOSER_SIDE = 416
_FINDER_STEP = 32
_FAINT = 0.03
_LARGE = 0.05  # of the image
_THICKEST = 0.25  # of its side
_PLAINLY_TEXT = 20  # letters
# Both are in pixels as the finder saw them.
_THINNEST_CLEAR_LINE = 10
_MOST_DOUBTED = 250

_READER_HEIGHT = 48
_PIXELS_A_STROKE = 9
_PIXELS_AN_OUTLINED_STROKE = 12
_SPACE = 0.03
_SURE = 0.8
_LEGIBLE = 0.5
_CLEARLY_MORE = 0.12  # about half a sure character
_LIKE_CAPITALS = set("clopsuvwxz")


class _Reading(NamedTuple):
    text: str
    chances: NDArray[np.float32]
    """The network's belief in each character, spaces aside."""

    @property
    def evidence(self) -> float:
        """Grows with each sure letter or digit, and falls with each doubtful one. A speck can pass for punctuation."""
        characters = zip(self.text.replace(" ", ""), self.chances.tolist(), strict=False)
        return float(sum(chance - _SURE for character, chance in characters if character.isalnum()))


def find_lines(pixels: Pixels, *, small_print: bool = True) -> list[Line]:
    """Finds lines of text in reading order, unread. Small print needs a closer look, which takes thrice as long.

    Without `small_print`, it looks closer only if it might otherwise take the image for one without text.
    """
    side = (pixels.shape[0] * pixels.shape[1]) ** 0.5
    lines, is_clear = _find_at(pixels, _GLANCE_SIDE / side)
    is_enough = not small_print and sum(map(letter_count, lines)) >= _PLAINLY_TEXT
    if not (is_clear or is_enough):
        lines, _ = _find_at(pixels, _CLOSER_SIDE / side)
    return [line for block in blocks_of(lines) for line in block]


def read_lines(picture: Picture, wanted: Collection[Line]) -> Picture:
    """Returns the picture with the wanted lines read. Those that turn out to be no text are left out."""
    lines = (_read_line(picture, line) if line in wanted else line for line in picture.lines)
    return replace(picture, lines=list(filter(None, lines)))


@cache
def fingerprint() -> str:
    hashed = hashlib.sha256()
    for name in (_FINDER, _READER):
        hashed.update(_weights(name).read_bytes())
    return hashed.hexdigest()


def _find_at(pixels: Pixels, scale: float) -> tuple[list[Line], bool]:
    """Returns the lines, and whether the network was clear about them: none is very thin, and it doubted little."""
    from rapidocr.ch_ppocr_det.utils import DBPostProcess

    height, width = pixels.shape[:2]
    size = [max(1, round(side * scale / _FINDER_STEP)) * _FINDER_STEP for side in (width, height)]
    chances = _run(_FINDER, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    found, _ = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)(chances, (height, width))
    proposed = list(map(_line_at, found))
    picture = Picture(pixels, proposed, Keypoints.none())
    # The network can take a face, or a whole photo, for one letter. Such a line would hide the picture.
    lines = [line for line in proposed if not _is_suspect(line, picture) or _read_line(picture, line)]
    thin = sum(line.thickness * scale < _THINNEST_CLEAR_LINE for line in lines)
    doubted = (chances[0, 0] > _FAINT) & ~grown(chances[0, 0] > _SURE, 7)
    return lines, lines == proposed and thin <= 1 and doubted.sum() < _MOST_DOUBTED


def _is_suspect(line: Line, picture: Picture) -> bool:
    is_squat = line.length < 2 * line.thickness and line.box.area > _LARGE * picture.frame.area
    return is_squat or line.thickness > _THICKEST * picture.frame.area**0.5


def _line_at(corners: NDArray[np.int32]) -> Line:
    line = Line.at(corners)
    runs_downwards = line.thickness >= 1.5 * line.length
    return Line.at(np.roll(corners, -1, axis=0)) if runs_downwards else line


def _read_line(picture: Picture, line: Line) -> Line | None:
    strip = strip_of(picture.pixels, line)
    letters = outlined_letters(strip)
    text, chances = _read(strip) if letters is None else _read_outlined(strip, letters)
    if not text or chances.mean() < _LEGIBLE:
        return None
    if len(text) == 1 and chances.min() < _SURE:  # eyes and wheels read as O
        return None
    if _is_suspect(line, picture) and (len(text) == 1 or chances.min() < _SURE):
        return None
    return replace(line, text=_in_one_case(text), outlined=letters is not None)


def _read_outlined(strip: Pixels, letters: Pixels) -> _Reading:
    """Reads bold letters as black on white, since their edges run together and hide the spaces."""
    if not are_bold(letters):  # they would only lose by being cut out
        return _read(strip)
    alone = _read(np.repeat(255 - letters[..., None], 3, axis=2), _PIXELS_AN_OUTLINED_STROKE)
    if alone.text and alone.chances.min() > _SURE and not may_lack_letters(strip, letters):
        return alone
    whole = _read(strip, _PIXELS_AN_OUTLINED_STROKE)
    return whole if whole.evidence > alone.evidence + _CLEARLY_MORE else alone


def _in_one_case(text: str) -> str:
    """Mends a line of capitals. A capital I and a small l have one shape in many fonts, as have C and c, and others."""
    small = list(filter(str.islower, text))
    capitals = list(filter(str.isupper, text))
    if _LIKE_CAPITALS.issuperset(small) and len(capitals) > 3 * len(small):
        return text.replace("l", "I").upper()
    return text


def _read(strip: Pixels, pixels_a_stroke: int = _PIXELS_A_STROKE) -> _Reading:
    """Reading costs by the pixel, so wide letters are squeezed. Narrow ones are stretched, or they would merge."""
    natural = strip.shape[1] * _READER_HEIGHT / STRIP_HEIGHT
    width = np.clip(pixels_a_stroke * count_strokes(strip) + _READER_HEIGHT / 2, 0.7 * natural, 1.3 * natural)
    steps = _run(_READER, cv2.resize(strip, (max(16, int(width)), _READER_HEIGHT), interpolation=cv2.INTER_AREA))[0]
    likeliest = steps.argmax(axis=1)
    starts = np.flatnonzero((likeliest != 0) & (np.diff(likeliest, prepend=0) != 0))
    if not len(starts):
        return _Reading("", np.empty(0, np.float32))
    text = _characters()[likeliest[starts[0]]]
    for last, start in pairwise(starts):
        # The network is shy of spaces, so a small chance of one is enough.
        if steps[last + 1 : start, -1].max(initial=0) > _SPACE:
            text += " "
        text += _characters()[likeliest[start]]
    is_space = likeliest[starts] == steps.shape[1] - 1
    return _Reading(" ".join(text.split()), steps[starts[~is_space]].max(axis=1))


@cache
def _characters() -> list[str]:
    """Returns what each of the reader's outputs stands for. The first is no character, and the last a space."""
    return ["", *_network(_READER).get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


def _run(name: str, pixels: Pixels) -> NDArray[np.float32]:
    batch = cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    return np.asarray(_network(name).run(None, {"x": batch})[0])


@cache
def _network(name: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(_weights(name), options, ["CPUExecutionProvider"])


def _weights(name: str) -> Path:
    return Path(str(files("rapidocr") / "models" / name))
