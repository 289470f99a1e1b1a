"""identify on `wild/`: its accuracy, alone and with blank templates, and its cost as the references grow.

The stages share one cache, as each holds the references of the last. A stage's cost includes all describing so far.
"""

import json
import shutil
import tempfile
import zlib
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import f1_score, precision_score, recall_score

from benchmarks.measuring import peak_megabytes
from memetrics.analysis.memetics.verdicts import MEMES
from memetrics.corpus.drawing import draw_meme
from memetrics.corpus.images import decode
from memetrics.corpus.positions import Position
from memetrics.jobs import Cluster, IdentifySettings, identify

SIZES = (1_000, 10_000)
DESCRIBING = ("decoding", "text and keypoints", "layout", "embedding", "writing")


def run(data: Path) -> dict[str, Any]:
    labels = pd.read_csv(data / "wild/labels.csv", index_col="file")
    blanks = sorted((data / "memegenerator/templates").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        stages = _Stages(Path(scratch), data / "wild/images")
        alone = stages.run()
        for blank in blanks[: SIZES[0] - len(labels)]:
            shutil.copy(blank, stages.references)
        stages.run()
        shutil.copytree(blanks[0].parent, stages.references, dirs_exist_ok=True)
        with_blanks = stages.run()
        _draw_memes(blanks, data, SIZES[1] - len(labels) - len(blanks), stages.references)
        stages.run()
    is_tuned_on = labels["family"].fillna(labels["copy_group"]).fillna(labels.index.to_series()).map(_is_even)
    return {
        "labels": "model-labelled",
        "all": _accuracy(labels, alone),
        "tuning_half": _accuracy(labels[is_tuned_on], alone),
        "held_out_half": _accuracy(labels[~is_tuned_on], alone),
        "with_blanks": _accuracy(labels, with_blanks),
        "cost": stages.costs,
    }


class _Stages:
    def __init__(self, scratch: Path, candidates: Path) -> None:
        self._scratch, self._candidates, self._describing = scratch, candidates, 0.0
        self.references = scratch / "references"
        self.references.mkdir()
        self.costs: list[dict[str, Any]] = []

    def run(self) -> "pd.Series[str]":
        out = self._scratch / f"verdicts-{len(self.costs)}.csv"
        settings = IdentifySettings(folder=self._candidates, references=[self.references] * bool(self.costs), out=out)
        with Cluster() as cluster:
            summary = identify(self._scratch / "workspace", settings, cluster)
            memory = peak_megabytes(cluster)
        seconds = json.loads(max((self._scratch / "workspace/runs").iterdir()).read_text())["task_seconds"]
        self._describing += sum(seconds.pop(activity, 0) for activity in DESCRIBING)
        costs = {
            "describing_core_seconds": round(self._describing),
            "matching_core_seconds": round(sum(seconds.values())),
        }
        self.costs.append({"references": summary.references, **costs, "peak_megabytes": memory})
        return pd.read_csv(out, index_col="file")["verdict"]


def _draw_memes(blanks: list[Path], data: Path, count: int, folder: Path) -> None:
    """Synthetic references: real captions, paired at random with the blank templates."""
    captions = pd.read_csv(data / "caption-contest/memes.csv", keep_default_na=False)["caption"]
    short = captions[captions.str.len() < 50].drop_duplicates().sample(count, replace=True, random_state=0)
    for number, (blank, caption) in enumerate(zip(cycle(blanks), short, strict=False)):
        meme = draw_meme(decode(blank.read_bytes()), [caption], [Position(0, 0, 1, 1 / 3)]).image
        meme.reduce(2).save(folder / f"synthetic-{number}.jpg")


def _is_even(group: str) -> bool:
    return zlib.crc32(group.encode()) % 2 == 0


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
    return {"images": len(labels)} | {name: round(float(value), 3) for name, value in figures.items()}
