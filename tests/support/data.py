"""Synthetic memes for tests, and the real data where it is present."""

import csv
import io
import os
import random
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memetrics.jobs import ImportSettings, import_memes

ROOT = Path(__file__).resolve().parents[2]
REAL = ROOT.parent / "shared/data"

SMALL_WRITER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
WORDS = ["cat", "dog", "monday", "coffee", "when", "you", "sleep", "exam", "pizza", "boss", "wifi", "why", "me"]


def require(available, what):
    """Skips a test for lack of something, except in CI, which must have it."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def real_data(name):
    if not REAL.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return REAL / name


def picture(seed, size=(96, 64), format="PNG"):
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return encoded(Image.fromarray(blocks).resize(size), format)


def encoded(image, format="PNG", **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def meme_rows(templates=3, each=5, start=0):
    """Memes with distinct captions of varied length."""
    rows = []
    for template in range(templates):
        for number in range(start, start + each):
            rng = random.Random(f"{template}-{number}")
            upper, lower = (" ".join(rng.sample(WORDS, rng.randint(1, 3))) for _ in range(2))
            rows.append(
                {
                    "meme_id": f"m{template}-{number}",
                    "image": f"t{template}.png",
                    "upper": f"{number} {upper}",
                    "lower": lower,
                    "votes": number,
                }
            )
    return rows


def write_source(folder, rows):
    """A table, and beside it a picture for each image name that has none yet."""
    folder.mkdir(exist_ok=True)
    for name in {row["image"] for row in rows if row.get("image")}:
        if not (folder / name).exists():
            seed = zlib.crc32(name.encode())
            (folder / name).write_bytes(picture(seed, (96, 48 + seed % 80)))
    return write_csv(folder / "memes.csv", rows)


def import_rows(workspace, cluster, folder, rows, **settings):
    return import_memes(workspace, ImportSettings(source=write_source(folder, rows), **settings), cluster)


def lose(workspace, folder):
    """Deletes all that is in one of the workspace's folders."""
    workspace.delete_many(workspace.keys(folder))
