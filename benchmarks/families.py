"""How well found families agree with true ones."""

import pandas as pd
from sklearn.metrics.cluster import pair_confusion_matrix


def pair_f1(true: "pd.Series[str]", found: "pd.Series[str]") -> float:
    """Returns the F1 over pairs of images. Both are by file, and an image without a family is its own."""
    alone = true.index.to_series()
    (_, invented), (missed, both) = pair_confusion_matrix(true.fillna(alone), found[true.index].fillna(alone))
    return round(float(2 * both / (2 * both + invented + missed)), 3)
