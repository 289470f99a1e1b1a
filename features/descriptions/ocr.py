"""Finds and reads an image's text, with the weights in RapidOCR's wheel."""

import hashlib
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.memetics.picture import Box, Line, Pixels

_SETTINGS = {
    "Global.use_cls": False,
    "Global.log_level": "critical",
    "Det.limit_side_len": 320,
    # A batch is padded to its longest line, and by default to 320 pixels. That takes nearly twice as long.
    "Rec.rec_batch_num": 1,
    "Rec.rec_img_shape": [3, 48, 64],
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
}
_SURE = 0.8
_MAX_ASPECT = 4
_of_thread = threading.local()


def find_lines(pixels: Pixels, *, read: bool = True) -> list[Line]:
    """Finds text lines, top to bottom. A lone character is left out unless sure, since eyes and wheels read as O."""
    height, width = pixels.shape[:2]
    # The detector scales the short side up, which would make a thin image enormous.
    padding = [(0, max(0, width // _MAX_ASPECT - height)), (0, max(0, height // _MAX_ASPECT - width)), (0, 0)]
    found = _engine()(np.pad(pixels[..., ::-1], padding), use_rec=read)
    if getattr(found, "boxes", None) is None:
        return []
    lines = []
    for corners, text, score in zip(
        found.boxes, found.txts if read else [None] * len(found), found.scores, strict=True
    ):
        low, high = (np.clip(end, 0, (width, height)).astype(int).tolist() for end in (corners.min(0), corners.max(0)))
        box = Box(*low, *high)
        if box.area and (text is None or len(text.strip()) > 1 or (score > _SURE and box.area < height * width / 20)):
            lines.append(Line(box, text))
    return lines


@cache
def fingerprint() -> str:
    import rapidocr

    hashed = hashlib.sha256()
    for weights in sorted(Path(rapidocr.__file__).parent.glob("models/*.onnx")):
        hashed.update(weights.read_bytes())
    return hashed.hexdigest()


def _engine() -> Any:
    """Returns this thread's own engine, since a call changes an engine's settings."""
    from rapidocr import RapidOCR

    if not hasattr(_of_thread, "engine"):
        _of_thread.engine = RapidOCR(params=_SETTINGS)
    return _of_thread.engine
