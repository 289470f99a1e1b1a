"""How long the explorer's pages take at 7,000 memes and at 693,465, on the first visit to each.

Real captions are dealt out over real templates. The labels are synthetic, and the vectors are random.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pyarrow as pa
from playwright.sync_api import Page, sync_playwright

from benchmarks.fits import write_noise
from benchmarks.measuring import MEMETRICS, apart, timed
from benchmarks.workloads import PER_TEMPLATE, meme_id, template_memes
from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import table_of
from memetrics.corpus.stored_images import image_key
from memetrics.jobs.embedding import filling
from memetrics.pages.explorer.gallery import PER_PAGE

SIZES = (7000, 693_465)
VISITS = 5
_IMAGES = 40  # the same at both sizes, so that pictures cost the same
_WORDS = ["the", "you", "when", "what", "that", "this", "have", "not", "like", "your", "people"]  # each fills a page


def addresses(turn: int) -> dict[str, str]:
    """An address of each kind. No two turns share one, so the server works each out anew."""
    queries = {
        "gallery": {"page": 2 + turn},
        "filtered_and_sorted": {"template": f"t{turn}", "labels.rated.label": 1, "sort": "labels.rated.score"},
        "where": {"where": f"votes > {10 + turn} AND length(caption) < 80"},
        "words": {"q": _WORDS[turn]},
        "meaning": {"q": f"{_WORDS[turn]} cat sleeps", "by": "minilm"},
        "mistakes": {"judge/rated:outcome": "wrong", "template": f"t{20 + turn}", "sort": "judge/rated:sureness"},
    }
    return {kind: f"?{urlencode(query)}" for kind, query in queries.items()} | {
        "meme": f"meme?id={meme_id(500 * turn)}",
        "matrix": "matrix?of=judge/rated",
    }


def run(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        for size in SIZES:
            apart(fill, data, f"{folder}/{size}", size)
        small, large = (_measure(f"{folder}/{size}", browser.new_page()) for size in SIZES)
    ratios = {
        measure: {kind: round(large[measure][kind] / ours, 2) for kind, ours in small[measure].items()}
        for measure in ("whole_page_ms", "html_ms", "html_again_ms")
    }
    return {"ratios": ratios, "sizes": dict(zip(SIZES, (small, large), strict=True)), "corpus": "synthetic"}


def fill(data: Path, folder: str, count: int) -> None:
    (workspace := jobs.Workspace(folder)).initialize()
    memes, rng = template_memes(data, count), np.random.default_rng(0)
    images = memes[: _IMAGES * PER_TEMPLATE : PER_TEMPLATE]
    for each in images:
        workspace.write(image_key(each.template), each.image)
    rows = [
        {"meme_id": meme_id(n), "template": f"t{n % _IMAGES}", "template_id": image.template, "boxes": meme.boxes}
        | {"votes": n * 7919 % 100}
        for n, (meme, image) in enumerate(zip(memes, cycle(images), strict=False))
    ]
    add_memes(workspace, table_of(rows))
    ids, score = [row["meme_id"] for row in rows], rng.normal(size=count) + [len(row["boxes"]) - 2 for row in rows]
    labels = pa.table({"meme_id": ids, "label": pa.array(score > 0).cast(pa.int16()), "score": score})
    write_labels(workspace, "rated", labels)
    write_labels(workspace, "few", labels[:2000])
    with jobs.Cluster() as cluster, patch.object(filling, "embed_shards", write_noise):
        jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"), cluster)
        jobs.train(workspace, jobs.TrainSettings(labels="few", name="judge", model="minilm", head="linear"), cluster)
        jobs.predict(workspace, jobs.PredictSettings(model="judge", out=f"{folder}.csv"), cluster)


def _measure(workspace: str, page: Page) -> dict[str, Any]:
    opener = build_opener(ProxyHandler({}))

    def html(url: str) -> None:
        with opener.open(url) as response:
            text = response.read().decode()
        assert "/?" not in url or text.count("<img") == PER_PAGE, f"{url} is not a full page"

    def whole_page(url: str) -> None:
        page.goto(url, timeout=120_000)
        page.wait_for_function(
            "() => !document.querySelector('#neighbours > p:only-child') "
            "&& [...document.images].every(image => image.naturalWidth)",
            timeout=120_000,
        )

    def milliseconds(visit: Any, turns: Sequence[int]) -> dict[str, float]:
        def once(kind: str, turn: int) -> float:
            return timed(lambda: visit(address + addresses(turn)[kind]))[0]

        return {kind: round(1000 * median(once(kind, turn) for turn in turns), 1) for kind in addresses(0)}

    with _explorer(workspace) as (address, pid, start):
        return {
            "start_seconds": round(start, 1),
            "first_of_its_kind_ms": milliseconds(whole_page, range(1)),
            "whole_page_ms": milliseconds(whole_page, range(1, 1 + VISITS)),
            "html_ms": milliseconds(html, range(1 + VISITS, 1 + 2 * VISITS)),
            "html_again_ms": milliseconds(html, [2 * VISITS] * VISITS),
            "peak_megabytes": int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
            * 1024
            // 10**6,
        }


@contextmanager
def _explorer(workspace: str) -> Iterator[tuple[str, int, float]]:
    command = [str(MEMETRICS), "explore", "--port", "0", "-w", workspace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            seconds, line = timed(process.stdout.readline)
            yield line.split()[-1], process.pid, seconds
        finally:
            process.terminate()
