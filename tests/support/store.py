"""A feature store filled without a model: each id's vector is a function of the id."""

import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa

from memetrics.features import planning
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.store.layout import Embedding, create_embedding
from memetrics.features.store.publish import publish
from memetrics.features.store.shards import commit_shard

WIDTH = 8


def vectors_of(ids):
    rows = [np.random.default_rng(zlib.crc32(meme_id.encode())).normal(size=WIDTH) for meme_id in ids]
    return np.array(rows, np.float32).reshape(-1, WIDTH)


def new_embedding(workspace, name="minilm"):
    group = Embedding.plan(EncoderSpec.parse("minilm"), name=None if name == "minilm" else name)
    return create_embedding(workspace, replace(group, fingerprint=name, width=WIDTH, shard_rows=64))


def reserve(workspace, group, ids, workers=2):
    memes = pa.table({"meme_id": ids, "template_id": ["t"] * len(ids), "boxes": [[meme_id] for meme_id in ids]})
    inputs = planning.meme_inputs(group.rows, memes, np.full(len(ids), -1))
    return planning.reserve_missing(workspace, group.rows, inputs, workers)


def complete(workspace, shard, failing=(), make=vectors_of):
    ids = shard.inputs(workspace)["text"].to_pylist()
    vectors = make(ids)
    reasons = {offset: "scripted" for offset, meme_id in enumerate(ids) if meme_id in failing}
    vectors[list(reasons)] = np.nan
    commit_shard(workspace, shard.axis, shard.number, vectors, reasons, [], "float32")
    return ids


def fill(workspace, group, ids, make=vectors_of):
    for shard in reserve(workspace, group, ids):
        complete(workspace, shard, make=make)
    publish(workspace, group)
