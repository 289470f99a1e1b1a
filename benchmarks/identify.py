"""identify: its accuracy on `wild/`, and its cost beside the last release's and beside two simpler methods."""

import subprocess
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import f1_score, precision_score, recall_score

from benchmarks import identify_growth, identify_peers
from benchmarks.drawn_memes import draw_memes, memegen_blanks
from benchmarks.families import pair_f1
from benchmarks.measuring import ROOT, core_seconds_of, peer_packages, processor
from memetrics.analysis.memetics.verdicts import MEMES

RELEASE = "cf565cf"
REPEATS = 150
REPEATED_TEMPLATES = 8


def run(data: Path, parts: Sequence[str] = ("wild", "repeats", "peers", "release", "growth")) -> dict[str, Any]:
    labels = pd.read_csv(data / "wild/labels.csv", index_col="file")
    results: dict[str, Any] = {"processor": processor(), "labels": "model-labelled"}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        versions = {"now": []} | ({RELEASE: _release(scratch)} if "release" in parts else {})
        if "wild" in parts:
            results["wild"] = {each: _on_wild(data, labels, scratch, path) for each, path in versions.items()}
        if "repeats" in parts:
            for blank in islice(memegen_blanks(data), 0, 20 * REPEATED_TEMPLATES, 20):
                draw_memes(blank, REPEATS, data, scratch / "repeats")
            results["synthetic_repeats"] = {each: _on_repeats(scratch, path) for each, path in versions.items()}
        if "peers" in parts:
            results["peers"] = identify_peers.run(data / "wild/images", true_families(labels), labels["verdict"])
        if "growth" in parts:
            results["synthetic_growth"] = identify_growth.run(data, scratch)
    return results


def true_families(labels: pd.DataFrame) -> "pd.Series[str]":
    return labels["family"].fillna(labels["copy_group"])


def _release(scratch: Path) -> list[Path]:
    """Returns the folders that hold the release, and a package that only it needs."""
    (scratch / "release/memetrics").mkdir(parents=True)
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", scratch / "release/memetrics"], input=archive, check=True)
    return [scratch / "release", peer_packages("chardet")]


def _identify(folder: Path, scratch: Path, path: list[Path]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Runs the command with an empty cache. The cost includes the start of its processes."""
    out = scratch / "verdicts.csv"
    out.unlink(missing_ok=True)
    seconds = core_seconds_of(["identify", folder, "--out", out], path)
    rows = pd.read_csv(out, index_col="file")
    return rows, {"images": len(rows), "core_seconds_an_image": round(seconds / len(rows), 3)}


def _on_wild(data: Path, labels: pd.DataFrame, scratch: Path, path: list[Path]) -> dict[str, Any]:
    rows, cost = _identify(data / "wild/images", scratch, path)
    return cost | {"family_f1": pair_f1(true_families(labels), rows["family"])} | _accuracy(labels, rows["verdict"])


def _on_repeats(scratch: Path, path: list[Path]) -> dict[str, Any]:
    rows, cost = _identify(scratch / "repeats", scratch, path)
    return cost | {
        "called_memes": round(rows["verdict"].isin(MEMES).mean(), 3),
        "family_f1": pair_f1(rows.index.to_series().str.rpartition("-")[0], rows["family"]),
    }


def _accuracy(labels: pd.DataFrame, verdicts: "pd.Series[str]") -> dict[str, float]:
    labels = labels.dropna(subset="verdict")
    truth, found = labels["verdict"], verdicts[labels.index]
    is_meme, called_meme = truth.isin(MEMES), found.isin(MEMES)
    figures = {
        "f1": f1_score(is_meme, called_meme),
        "precision": precision_score(is_meme, called_meme),
        "recall": recall_score(is_meme, called_meme),
        "reposts_called_memes": called_meme[labels["kind"] == "repost_only"].mean(),
        "type_right": (truth == found)[is_meme & called_meme].mean(),
        "nmm_f1": f1_score(truth == "nMM", found == "nMM"),
    }
    return {"scored": len(labels)} | {name: round(float(value), 3) for name, value in figures.items()}
