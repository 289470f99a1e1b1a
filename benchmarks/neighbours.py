"""Near-duplicates among as many vectors as the humor paper has memes, beside a tenth of them and an exact search.

The vectors are MiniLM's, of real captions from Imgflip and The New Yorker's contest. The workspace is kept in
`.venv/benchmarks`, since embedding takes most of the time.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import ROOT, apart, own_peak_megabytes, processor, timed
from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features import open_features

MEMES = 693_465
MIN_COSINE = 0.95
SAMPLED = 5000
WORKSPACE = jobs.Workspace(ROOT / ".venv/benchmarks/neighbours")


def run(data: Path) -> dict[str, Any]:
    _prepare(data)
    small, large = (apart(_search, set_name) for set_name in ("tenth", None))
    return {
        "growth": round(large["seconds"] / small["seconds"], 1),
        "tenth": small,
        "all": large,
        "processor": processor(),
    }


def _prepare(data: Path) -> None:
    if not WORKSPACE.exists("sets/tenth.parquet"):
        rows = []
        for path in sorted((data / "imgflip/dataset/memes").glob("*.json")):
            rows += [(path.stem, " ".join(meme["boxes"])) for meme in json.loads(path.read_bytes())]
        contest = pd.read_parquet(data / "caption-contest/all-memes.parquet", columns=["template", "caption"])
        rows += contest.astype(str).itertuples(index=False)
        rows = [row for row in rows if row[1].strip()][:MEMES]
        memes = [{"meme_id": f"{n:06d}", "template": name, "boxes": [text]} for n, (name, text) in enumerate(rows)]
        WORKSPACE.initialize()
        add_memes(WORKSPACE, table_of(memes))
        jobs.make_set(WORKSPACE, jobs.SetSettings(name="tenth", sample=MEMES // 10))
    jobs.embed(WORKSPACE, jobs.EmbedSettings(encoders="minilm"))


def _search(set_name: str | None) -> dict[str, Any]:
    """Times the call from the cache on, and then checks it on the pairs that a sample of the memes is in."""
    memes = open_features(WORKSPACE.url).select(set_name)
    memes_for_warming = open_features(WORKSPACE.url).select(ids=memes.ids[:21_000])
    memes_for_warming.near_duplicates("minilm")  # so that neither size pays for imports
    del memes_for_warming
    seconds, pairs = timed(lambda: memes.near_duplicates("minilm", MIN_COSINE))
    megabytes = own_peak_megabytes()

    ids = np.array(memes.ids)
    x = memes.to_numpy("minilm")
    x /= np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    sample = np.random.default_rng(0).choice(len(x), SAMPLED, replace=False)
    exact = set()
    for some in np.array_split(sample, 50):
        cosines = x[some] @ x.T
        ours, theirs = np.nonzero(cosines >= MIN_COSINE)
        exact |= {
            (*sorted(ids[[a, b]]), cosines[n, b] < 0.999)
            for n, a, b in zip(ours, some[ours], theirs, strict=True)
            if a != b
        }
    found = set(zip(pairs["first"], pairs["second"], strict=True))
    return {
        "memes": len(ids),
        "seconds": round(seconds, 1),
        "peak_megabytes": megabytes,
        "pairs": len(pairs),
        "sampled_pairs": len(exact),
        "recall": round(np.mean([(a, b) in found for a, b, _ in exact]), 4),
        "recall_without_equal_vectors": round(np.mean([(a, b) in found for a, b, differ in exact if differ]), 4),
    }
