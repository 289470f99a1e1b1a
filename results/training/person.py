"""Sets one person's agreement with the others beside a model's score."""

import numpy as np
import pandas as pd

from ...analysis.learning.annotators import Person, person_of
from ...corpus.labels import ANSWERS, LABEL_TABLES, share_columns
from ...storage.parquet import column_names, read_parquet
from ...storage.workspace import Workspace


def person_on(workspace: Workspace, labels: str, predictions: pd.DataFrame) -> Person | None:
    """Returns the agreement on the memes that these predictions are scored on, if several people gave their classes."""
    key = LABEL_TABLES.key(labels)
    shares = share_columns(column_names(workspace, key))
    if not shares:
        return None
    answers = read_parquet(workspace, key, ["meme_id", ANSWERS, *shares]).drop_null().to_pandas()
    memes = predictions.dropna(subset="label").drop_duplicates("meme_id")[["meme_id", "group"]].merge(answers)
    counts = np.rint(memes[shares].to_numpy() * memes[[ANSWERS]].to_numpy()).astype(int)
    return person_of(counts, memes["group"].astype(str))
