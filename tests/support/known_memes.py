"""A workspace with every kind of thing that an expression can name, and the same as a data frame."""

import numpy as np
import pandas as pd
import pyarrow as pa

from memetrics.corpus.changes import add_memes
from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import FINISHED, table_of
from memetrics.corpus.sets import write_set
from memetrics.jobs import Workspace
from tests.support.stored_results import store_leaks, store_predictions, store_verdicts

CLASSES = ["cat", "dog", "sea-lion"]


def truth(count=120):
    """Returns all that the workspace is to know, a row for each meme."""
    rng = np.random.default_rng(0)

    def some(values, missing=0.0):
        return pd.Series(rng.choice(values, count)).convert_dtypes().mask(rng.random(count) < missing)

    frame = pd.DataFrame(
        {
            "meme_id": [f"{number:03}" for number in range(count)],
            "template": some(["t0", "t1", "it's"], 0.1),
            "upper": some(["One", "two"]),
            "lower": some(["cat", "dog"]),
            "votes": some(range(20), 0.2),
            "finished": some([True, False]),
            "year": some(["999", "2019", "2020", "2021", "unknown"], 0.1),
            "code": some(["007", "7", "70"]),
            "width": some(["9", "10.5", "100"]),
            "height": some(["20", "8"]),
            "topic": some(CLASSES, 0.2),
            "split": some(["train", "dev", "test"]),
            "funny": some([0, 1], 0.3),
            "score": some(np.linspace(-1, 1, 10)),
            "verdict": some(["CM", "MI", "nMM"], 0.1),
            "confidence": some([0.25, 0.75]),
            "probability": some(np.linspace(0.05, 0.95, 10), 0.4),
            "best": some([True, False]),
        }
    )
    return frame.assign(
        number=pd.to_numeric(frame["year"], errors="coerce"), leaked=(frame["split"] == "test") & frame["best"]
    )


T = truth()


def rows_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def build(workspace, frame=T):
    memes = [
        {key: row[key] for key in ("meme_id", "template", "votes", "year", "code", "width", "height")}
        | {"boxes": [row["upper"], row["lower"]], FINISHED: row["finished"] or None, "Posted by": "me", "upper": "x"}
        for row in rows_of(frame)
    ]
    add_memes(workspace, table_of([{"meme_id": frame["meme_id"][frame["votes"].idxmax()], "votes": 99}]))  # revised
    add_memes(workspace, table_of(memes))
    ids = frame["meme_id"].tolist()
    topics = pa.array([row["topic"] and CLASSES.index(row["topic"]) for row in rows_of(frame)], pa.int16())
    no_scores, splits = pa.nulls(len(ids), pa.float64()), frame["split"].tolist()
    labels = pa.table({"meme_id": ids, "label": topics, "score": no_scores, "split": splits})
    write_labels(workspace, "topic", labels, classes=CLASSES)
    write_labels(workspace, "is.funny", pa.table({"meme_id": ids, "label": frame["funny"], "score": frame["score"]}))
    verdicts = (
        frame[["meme_id", "verdict", "confidence"]]
        .rename(columns={"meme_id": "file"})
        .assign(family="f", corrected_from=None)
    )
    store_verdicts(workspace, "memes", rows_of(verdicts))
    known = frame[["meme_id", "probability"]].dropna()
    binary = known.assign(**{"class": np.where(known["probability"] > 0.5, "1", "0")})
    store_predictions(workspace, "first", pa.Table.from_pylist(rows_of(binary)))
    many = known.rename(columns={"probability": "probability_sea-lion"}).assign(probability_cat=0, **{"class": "cat"})
    store_predictions(workspace, "second", pa.Table.from_pylist(rows_of(many)))
    write_set(workspace, "best-1", pa.array(frame["meme_id"][frame["best"]].tolist()))
    return workspace


def build_with_leaks(folder):
    (workspace := Workspace(folder)).initialize()
    store_leaks(build(workspace), "topic", [{"meme_id": each} for each in T["meme_id"][T["leaked"]]])
    return workspace


def ids_where(mask):
    return T["meme_id"][mask.fillna(False)].tolist()


def stored(workspace):
    folders = {*workspace.folders("")} - {"runs"}  # where a refused run is on record too
    return {key: workspace.read(key) for folder in folders for key in workspace.keys(folder)}
