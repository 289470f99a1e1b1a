"""Memes with vectors that are a function of their ids, and labels that follow from those through noise."""

import numpy as np
import pandas as pd

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from tests.support.data import write_csv
from tests.support.store import fill, new_embedding, vectors_of


def planted_memes(count=200, templates=20, noise=0.5):
    ids = [f"m{number:03d}" for number in range(count)]
    signal = vectors_of(ids)[:, 0] + np.random.default_rng(0).normal(0, noise, count)
    columns = {"id": ids, "text": ids, "template": [f"t{number % templates:02d}" for number in range(count)]}
    return pd.DataFrame(columns | {"label": (signal > 0).astype(int)}).set_index("id", drop=False)


def store_planted(folder, memes, make=vectors_of):
    """Returns a workspace with the vectors `signal` and the labels `y`. Other columns become further ones."""
    workspace = jobs.Workspace(folder / "workspace")
    workspace.initialize()
    rows = memes.drop(columns=["label", "split"], errors="ignore").to_dict("records")
    add_memes(workspace, table_of([{"meme_id": row.pop("id"), "boxes": [row.pop("text")], **row} for row in rows]))
    fill(workspace, new_embedding(workspace, "signal"), list(memes.index), make=make)
    store_labels(workspace, folder, memes)
    return workspace


def store_labels(workspace, folder, memes, name="y"):
    file = write_csv(folder / "labels.csv", memes.filter(["id", "label", "split"]).to_dict("records"))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=file, name=name))


def cross_validated(workspace, **settings):
    """Returns the experiment, and its predictions for the real labels by id."""
    usual = {"labels": "y", "models": "signal", "folds": 4, "learning_curve": False}
    result = jobs.cross_validate(workspace, jobs.CrossValidationSettings(**usual | settings))
    kept = pd.read_parquet(workspace.url_of(f"experiments/{result.name}/predictions.parquet"))
    return result, kept[~kept["shuffled"]].set_index("meme_id").sort_index()


def results_in(workspace):
    """Returns all that a refused command must leave as it was."""
    keys = [key for folder in ("experiments", "models", "labels", "sets") for key in workspace.keys(folder)]
    return {key: workspace.read(key) for key in keys}
