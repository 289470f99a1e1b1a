"""Which experiments would come out differently today, and why."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.labels import labels_digest
from ..corpus.sets import names_in, set_digest
from ..corpus.template_links import grouped_memes
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace
from .experiments import Experiment, predictions_key

NEW_LABELS, NEW_SET, REGROUPED = "on labels since REPLACED", "on a set since REPLACED", "on memes since REGROUPED"
CAUSES = {
    NEW_LABELS: "These labels have been replaced",
    NEW_SET: "The set that it learnt from has been replaced",
    REGROUPED: "These memes have been regrouped",
}
"""Each mark as a sentence's start."""


def outdated(workspace: Workspace, experiments: list[Experiment]) -> dict[str, str]:
    """Returns the mark of each stale experiment, by its name."""
    if not experiments:
        return {}
    names = {each.labels for each in experiments}.intersection(names_in(workspace, "labels"))
    labels = {name: labels_digest(workspace, name) for name in names}
    sets, memes, marks = names_in(workspace, "sets"), grouped_memes(workspace), {}
    for each in experiments:
        if each.labels_digest != labels.get(each.labels):
            marks[each.name] = NEW_LABELS
        elif each.train_set in sets and each.train_set_digest != set_digest(workspace, str(each.train_set)):
            marks[each.name] = NEW_SET
        elif _is_regrouped(workspace, each, memes):
            marks[each.name] = REGROUPED
    return marks


def _is_regrouped(workspace: Workspace, experiment: Experiment, memes: pa.Table) -> bool:
    """Tells whether its memes now fall into other groups. Groups that only have other names are the same."""
    then = read_parquet(workspace, predictions_key(experiment), ["meme_id", "group"])
    now = memes["group"].take(pc.index_in(then["meme_id"].cast(pa.string()), memes["meme_id"]))
    pairs = pd.DataFrame({"then": then["group"].to_pandas(), "now": now.to_pandas()}).drop_duplicates()
    return not (pairs["then"].is_unique and pairs["now"].is_unique)
