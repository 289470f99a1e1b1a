"""An encoder that stops in mid-job while the file `shut` lies in its worker's folder."""

import time
import zlib
from pathlib import Path

from memetrics.features import CustomEncoder

BEFORE_THE_GATE = 300


def vector_of(text):
    return [len(text), zlib.crc32(text.encode()) % 1000]


def install(folder):
    """Makes it the encoder `gated` wherever this folder is on Python's path."""
    (about := folder / "gated-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: gated\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[memetrics.encoders]\ngated = {__name__}:Gated\n")


class Gated(CustomEncoder):
    view, width, version = "caption", 2, "1"
    seen = 0

    def encode(self, texts, images):
        while self.seen > BEFORE_THE_GATE and Path("shut").exists():
            time.sleep(0.05)
        self.seen += len(texts)
        return list(map(vector_of, texts))
