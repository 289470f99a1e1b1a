"""The head and the recipe to use when the user names none. They follow from the labels and the memes."""

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.splits import split_names
from ...features.cache import Cache

FINISHED_RECIPE = "siglip"
_WHOLE_MEME_VIEWS = {"template", "caption", "meme", "whole"}


def are_finished(cache: Cache, memes: pa.Table) -> bool:
    """Tells whether most of these memes are finished images."""
    finished = pc.sum(pc.is_in(memes["meme_id"], cache.finished), min_count=0).as_py()
    return bool(finished > len(memes) / 2)


def head_to_test(cache: Cache, memes: pa.Table, classes: int) -> str:
    """Returns the humor paper's head for labels like its own, and else the one that `train` would choose."""
    has_plain_labels = classes == 2 and not split_names(memes) and "weight" not in memes.column_names
    if has_plain_labels and not are_finished(cache, memes):
        return "mlp"
    return head_to_train(cache, memes, classes)


def is_paper_protocol(head: str, classes: int, *, follows_splits: bool) -> bool:
    """Tells whether a test is the humor paper's, which tunes by accuracy and gives a standard error over fits."""
    return head == "mlp" and classes == 2 and not follows_splits


def head_to_train(cache: Cache, memes: pa.Table, classes: int) -> str:
    if classes == 2 and rankable_share(memes) >= 0.5:
        return "ranking"
    if "weight" in memes.column_names:
        return "regression"
    if are_finished(cache, memes):
        return "fusion"
    if classes > 2 or memes["score"].null_count:
        return "linear"
    return "regression"


def recipe_for_finished(cache: Cache, memes: pa.Table) -> str:
    """Returns every cached vector of the picture, the caption or both that nearly all these memes have."""
    names = [
        name
        for name, embedding in sorted(cache.embeddings.items())
        if set(embedding.views) <= _WHOLE_MEME_VIEWS
        and not embedding.question
        and cache.has_vectors(name, memes["meme_id"]).mean() > 0.9
    ]
    return "+".join(names) or FINISHED_RECIPE


def rankable_share(memes: pa.Table) -> float:
    """Returns the share of memes on templates whose memes differ in what a head would learn."""
    target = "label" if memes["score"].null_count else "score"
    memes = pa.table({"template": templates_in(memes), target: memes[target]})
    groups = memes.group_by("template").aggregate([(target, "min"), (target, "max"), (target, "count")]).to_pandas()
    counts = groups[f"{target}_count"]
    differ = groups[f"{target}_min"] < groups[f"{target}_max"]
    return float(counts[differ].sum() / max(1, counts.sum()))


def templates_in(memes: pa.Table) -> pa.ChunkedArray:
    """Returns each meme's template. That is its `group`, unless the memes were grouped by a column."""
    return memes["template" if "template" in memes.column_names else "group"]
