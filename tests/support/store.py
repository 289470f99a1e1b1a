"""A feature store filled without a model: each id's vector is a function of the id."""

import zlib
from dataclasses import replace

import numpy as np

from memetrics.corpus.schema import table_of
from memetrics.features import planning
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.store.layout import Embedding, create_embedding
from memetrics.features.store.ledger import Ledger
from memetrics.features.store.publish import publish
from memetrics.features.store.shards import commit_shard

WIDTH = 8


def vectors_of(ids):
    rows = [np.random.default_rng(zlib.crc32(meme_id.encode())).normal(size=WIDTH) for meme_id in ids]
    return np.array(rows, np.float32).reshape(-1, WIDTH)


def new_embedding(workspace, name="minilm", fingerprint=None):
    group = Embedding.plan(EncoderSpec.parse("minilm"), name=None if name == "minilm" else name)
    return create_embedding(workspace, replace(group, fingerprint=fingerprint or name, width=WIDTH, shard_rows=64))


def reserve(workspace, group, ids, workers=2, texts=None):
    """Reserves rows for memes that need not be in the corpus. Each one's text is its id, unless `texts` differ."""
    rows = [
        {"meme_id": each, "template_id": "t", "boxes": [text]} for each, text in zip(ids, texts or ids, strict=True)
    ]
    ledger, shards = Ledger(workspace, group), None
    while shards is None:
        draft = ledger.manifest.draft()
        plan = planning.Survey(ledger, table_of(rows), (0, 10**6)).plan(draft, workers)
        shards = planning.reserve(ledger, draft, [plan], workers)
    return shards


def complete(workspace, shard, failing=(), make=vectors_of):
    inputs, seal = shard.inputs(workspace)
    vectors = make(ids := inputs["text"].to_pylist())
    reasons = {offset: "scripted" for offset, meme_id in enumerate(ids) if meme_id in failing}
    vectors[list(reasons)] = np.nan
    commit_shard(workspace, seal, vectors, reasons, [], "float32")
    return ids


def fill(workspace, group, ids, make=vectors_of):
    for shard in reserve(workspace, group, ids):
        complete(workspace, shard, make=make)
    publish(workspace, group)


def ledger_rows(workspace, group):
    ledger = Ledger(workspace, group)
    return ledger.read(ledger.reservations(group.rows)).to_pandas()
