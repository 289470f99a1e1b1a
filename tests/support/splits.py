"""Labels with splits, stored without a file."""

import pyarrow as pa

from memetrics.corpus.labels import LABELS, YES_OR_NO, write_labels


def write_splits(workspace, name, splits, labels=None, classes=YES_OR_NO):
    """`splits` and `labels` go by meme id."""
    rows = [{"meme_id": each, "label": (labels or {}).get(each), "split": split} for each, split in splits.items()]
    write_labels(workspace, name, pa.Table.from_pylist(rows, LABELS.append(pa.field("split", "str"))), classes=classes)
