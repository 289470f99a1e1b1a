"""Sentences that tell a newcomer what a recipe looks at, and what a set of labels holds."""

from collections.abc import Mapping

import pandas as pd

from ...corpus.labels import ANSWERS, class_names, read_labels
from ...features.blocks import PHRASES, Block, Context, Crowd, Echo, Stored
from ...features.recipes import Recipe
from ...features.store.layout import Embedding
from ...features.views import VIEWS
from ...storage.errors import InputError
from ...storage.workspace import Workspace

_CLASSES_LISTED = 12
_COUNTED = {
    "plain": "counts of the caption's length, case and punctuation",
    "words": "the words of the caption",
}
_SEEN_IN_VIEW = {
    "template": "the picture",
    "rendered": "the finished image",
    "caption": "the caption",
    "upper": "the upper text",
    "lower": "the lower text",
}
_MEASURED = {
    "surprise": "how surprising the set-up and the punchline are",
    "vlm-incongruity": "how much likelier the picture makes the caption",
}
_SEEN_AT_ONCE = "the picture and the caption together"


def explain_recipe(text: str, embeddings: Mapping[str, Embedding]) -> str:
    try:
        blocks = Recipe.parse(text, embeddings).blocks
    except InputError:
        return "Some of its vectors are no longer in the workspace, so it cannot be described."
    names = [name.strip() for name in text.split("+")]
    parts = [_explain_block(name, block, embeddings) for name, block in zip(names, blocks, strict=True)]

    views = [VIEWS[view] for block in blocks if isinstance(block, Stored) for view in block.views]
    sees_picture = any(view.image for view in views)
    reads_caption = any(view.text for view in views) or not all(isinstance(block, Stored) for block in blocks)
    if not sees_picture:
        scope = "Text only: it never sees the picture."
    elif not reads_caption:
        scope = "Picture only: it is given no caption, beyond any text in the image."
    else:
        scope = "Picture and text."
    return f"{scope} It uses {'; '.join(parts)}."


def _explain_block(name: str, block: Block, embeddings: Mapping[str, Embedding]) -> str:
    if isinstance(block, Stored):
        return _explain_vectors(block, embeddings[block.embedding])
    if isinstance(block, Context):
        return "how the caption's meaning differs from that of its template's other captions"
    if isinstance(block, Crowd):
        return "how many of its template's other captions have the same idea"
    if isinstance(block, Echo):
        return "how often the caption's wording recurs on its template"
    if block == PHRASES:
        return "the caption's words and pairs of words"
    return _COUNTED[name]


def _explain_vectors(block: Stored, embedding: Embedding) -> str:
    if embedding.question:
        return f"the answers of {embedding.whose_answers}"
    if embedding.encoder in _MEASURED:
        return f"{_MEASURED[embedding.encoder]}, according to {embedding.source}"
    seen = [_SEEN_IN_VIEW.get(view, _SEEN_AT_ONCE) for view in block.views]
    between = " minus " if block.subtract else " and "
    return f"{between.join(seen)}, encoded by {embedding.source or embedding.encoder}"


def explain_labels(workspace: Workspace, name: str) -> str:
    table: pd.DataFrame = read_labels(workspace, name).to_pandas()
    names = class_names(workspace, name)
    classes = [_explain_class(each, table[table["label"] == number]) for number, each in enumerate(names)]
    if len(classes) > _CLASSES_LISTED:
        classes[_CLASSES_LISTED:] = [f"and {len(classes) - _CLASSES_LISTED:,} more classes"]
    sentences = [f"{table['label'].count():,} memes have a class: {'; '.join(classes)}."]

    only_scored = (table["label"].isna() & table["score"].notna()).sum()
    if only_scored:
        sentences.append(f"Another {only_scored:,} have only a score.")
    if "anchors" in table:
        sentences.append("They come from a best-worst study. The higher a score, the more often the meme was the best.")
    if ANSWERS in table:
        sentences.append("Each combines the answers of several people.")
    if "split" in table and table["split"].count():
        sizes = [f"{split} ({memes:,})" for split, memes in table["split"].value_counts().items()]
        sentences.append(f"The splits are {', '.join(sizes)}.")
    return " ".join(sentences)


def _explain_class(name: str, memes: pd.DataFrame) -> str:
    scores = memes["score"].dropna()
    if scores.nunique() < 2:
        return f"{len(memes):,} are {name!r}"
    return f"{len(memes):,} are {name!r}, with scores from {round(scores.min(), 2):,g} to {round(scores.max(), 2):,g}"
