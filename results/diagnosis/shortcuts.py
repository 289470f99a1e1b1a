"""The ways in which a model might score without understanding the meme: by its text, picture or template alone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...analysis.learning.predictions import as_columns
from ...features.blocks import Stored
from ...features.recipes import available_blocks
from ...features.store.layout import Embedding
from ...features.views import VIEWS
from ..training.plan import FoldPlan


def halves_of(recipe: str, embeddings: Mapping[str, Embedding]) -> tuple[str, str]:
    """Returns a recipe of its blocks that see only text, and one of those that see only a picture, or else ""."""
    blocks = available_blocks(embeddings)
    text = []
    picture = []
    for name in map(str.strip, recipe.split("+")):
        block = blocks[name]
        if not isinstance(block, Stored):
            text.append(name)
            continue
        for view in block.views:
            own = name if len(block.views) == 1 else f"{block.embedding}-{'picture' if view == 'template' else view}"
            if VIEWS[view].image is None:
                text.append(own)
            elif VIEWS[view].text is None:
                picture.append(own)
    return "+".join(dict.fromkeys(text)), "+".join(dict.fromkeys(picture))


def by_family_alone(plan: FoldPlan, family: NDArray[np.integer], classes: int) -> pd.DataFrame:
    """Predicts each tested meme from the labels of its family outside its fold. `family` follows the plan's memes.

    The shares of all those labels count as one more meme, so a meme without relatives there gets them.
    """
    memes = plan.memes.select(["meme_id", "group", "label", "fold"]).to_pandas().astype({"group": str})
    is_of_class = np.eye(classes)[memes["label"]]
    tested: list[pd.DataFrame] = []
    for fold in plan.folds:
        is_tested = (memes["fold"] == fold.test).to_numpy()
        counts = np.zeros((family.max() + 1, classes))
        np.add.at(counts, family[~is_tested], is_of_class[~is_tested])
        own = counts[family[is_tested]] + is_of_class[~is_tested].mean(axis=0)
        tested.append(memes[is_tested].assign(**as_columns(own / own.sum(axis=1, keepdims=True))))
    return pd.concat(tested, ignore_index=True)
