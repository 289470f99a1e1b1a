"""Two simpler ways to families: pHash, and DINOv2 with FAISS. Each calls an image with any look-alike a meme.

Each gets the threshold that suits these very labels best, which favours it.
"""

import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pandas as pd
import torch
import transformers
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import f1_score

from benchmarks.families import pair_f1
from benchmarks.measuring import peer_packages
from memetrics.analysis.memetics.verdicts import MEMES
from memetrics.corpus.images import decode

_BATCH = 16


def run(folder: Path, families: "pd.Series[str]", verdicts: "pd.Series[str]") -> dict[str, Any]:
    files = [folder / name for name in families.index]
    sys.path.append(str(peer_packages("imagehash", dependencies=False)))

    def score(likeness_of: Callable[[list[Path]], np.ndarray], thresholds: Iterable[float]) -> dict[str, Any]:
        started = time.process_time()
        likeness = likeness_of(files)
        seconds = time.process_time() - started
        scores = [_scores(likeness >= each, families, verdicts) for each in thresholds]
        best = {name: max(each[name] for each in scores) for name in scores[0]}
        return best | {"core_seconds_an_image": round(seconds / len(files), 3)}

    return {"phash": score(_equal_bits, range(40, 64, 2)), "dinov2_faiss": score(_cosines, np.arange(0.6, 0.98, 0.02))}


def _equal_bits(files: list[Path]) -> np.ndarray:
    import imagehash

    bits = np.array([imagehash.phash(decode(file.read_bytes())).hash.ravel() for file in files])
    return (bits[:, None] == bits).sum(axis=2)


@torch.inference_mode()
def _cosines(files: list[Path]) -> np.ndarray:
    torch.set_num_threads(1)
    processor = transformers.AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    batches = []
    for start in range(0, len(files), _BATCH):
        images = [decode(file.read_bytes()) for file in files[start : start + _BATCH]]
        batches.append(model(**processor(images, return_tensors="pt")).pooler_output)
    vectors = torch.nn.functional.normalize(torch.cat(batches)).numpy()
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    nearest, rows = index.search(vectors, 50)
    cosines = np.zeros((len(files), len(files)))
    np.put_along_axis(cosines, rows, nearest, axis=1)
    return cosines


def _scores(are_alike: np.ndarray, families: "pd.Series[str]", verdicts: "pd.Series[str]") -> dict[str, float]:
    found = pd.Series(connected_components(are_alike, directed=False)[1], families.index).astype(str)
    scored = verdicts.notna()
    called_meme = found.duplicated(keep=False)[scored]
    return {"family_f1": pair_f1(families, found), "f1": round(f1_score(verdicts[scored].isin(MEMES), called_meme), 3)}
