"""How identify's time and memory grow, on synthetic memes. As in the paper's corpus, each template has many."""

import random
import time
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.drawn_memes import captions_of
from benchmarks.measuring import apart, peak_megabytes
from memetrics.analysis.memetics.verdicts import MEMES
from memetrics.corpus.images import decode, jpeg_bytes
from memetrics.corpus.lettering import lettering_at
from memetrics.corpus.positions import Position
from memetrics.jobs import Cluster, IdentifySettings, identify

SIZES = (10_000, 100_000)
MEMES_A_TEMPLATE = 50
_SIDE = 300
_STRIP = (_SIDE, _SIDE // 5)
_CAPTIONS = 500


def run(data: Path, scratch: Path) -> dict[str, Any]:
    sizes = {}
    for size in SIZES:
        _draw(data, size, scratch / f"memes-{size}")
        sizes[size] = apart(_measure, scratch / f"memes-{size}", scratch / f"cache-{size}")
        print(size, sizes[size], flush=True)
    small, large = (sizes[size]["seconds"] for size in SIZES)
    return {"sizes": sizes, "time_ratio": round(large / small, 1)}


def _measure(folder: Path, workspace: Path) -> dict[str, Any]:
    started = time.perf_counter()
    with Cluster() as cluster:
        summary = identify(workspace, IdentifySettings(folder=folder, out=workspace.with_suffix(".csv")), cluster)
        return {
            "seconds": round(time.perf_counter() - started),
            "peak_megabytes": peak_megabytes(cluster),
            "memes": sum(summary.counts[verdict] for verdict in MEMES),
            "families": summary.families,
        }


def _draw(data: Path, count: int, folder: Path) -> None:
    """Pastes two of some lettered strips on each blank, which is far quicker than lettering each meme."""
    chance = random.Random(0)
    captions = chance.sample(captions_of(data), _CAPTIONS)
    strips = list(filter(None, (lettering_at([Position(0, 0, 1, 1)], [each], _STRIP) for each in captions)))
    for file in sorted((data / "memegenerator/templates").iterdir())[: count // MEMES_A_TEMPLATE]:
        blank = decode(file.read_bytes()).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
        (folder / file.stem).mkdir(parents=True)
        for number in range(MEMES_A_TEMPLATE):
            meme = blank.copy()
            for top, strip in zip((0, _SIDE - _STRIP[1]), chance.sample(strips, 2), strict=True):
                meme.paste(strip, (0, top), strip)
            (folder / file.stem / f"{number}.jpg").write_bytes(jpeg_bytes(meme))
