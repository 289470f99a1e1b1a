"""A workspace of synthetic vectors, with labels that follow from them through noise."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from memetrics.corpus.changes import add_memes
from memetrics.corpus.labels import LABELS, write_labels
from memetrics.corpus.schema import table_of
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.store.layout import Embedding, create_embedding
from memetrics.jobs import Workspace
from tests.support.store import fill

TEMPLATES = 100


def plant(workspace: Workspace, memes: int, width: int, threshold: float = 0) -> None:
    """The labels are called `planted`, and the vectors `minilm`. A `threshold` above 0 makes class 1 the rarer."""
    rng = np.random.default_rng(0)
    causes = rng.standard_normal((memes, 64))
    x = (causes @ rng.standard_normal((64, width)) + 4 * rng.standard_normal((memes, width))).astype(np.float32)
    y = (causes[:, 0] + rng.standard_normal(memes) > threshold).astype(int)
    ids = list(map(str, range(memes)))
    workspace.initialize()
    add_memes(workspace, table_of([{"meme_id": each, "template": str(int(each) % TEMPLATES)} for each in ids]))
    write_labels(workspace, "planted", pa.table([ids, y, [None] * memes], schema=LABELS))
    group = create_embedding(workspace, replace(Embedding.plan(EncoderSpec.parse("minilm")), width=width))
    fill(workspace, group, ids, make=lambda some: x[list(map(int, some))])
