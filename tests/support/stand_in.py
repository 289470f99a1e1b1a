"""embed with a stand-in for CLIP: a vector is a function of its caption or of its image's id."""

from contextlib import contextmanager
from unittest.mock import patch

from memetrics.features.store.shards import commit_shard
from memetrics.jobs.embedding import filling
from memetrics.jobs.embedding.tasks import ShardReport
from tests.support.store import WIDTH, vectors_of


def _embed_shards(request, shards):
    for shard in shards:
        try:
            inputs, seal = shard.inputs(request.workspace)
        except FileNotFoundError:  # a task of a run that was killed
            continue
        names = inputs["image_id" if shard.axis.view == "template" else "text"].to_pylist()
        commit_shard(request.workspace, seal, vectors_of(names), {}, [], "float32")
    return ShardReport()


@contextmanager
def stand_in_clip():
    weights = {"identify_weights": lambda _: ("stand-in", None), "inspect_weights": lambda _: (WIDTH, False)}
    with patch.multiple(filling, embed_shards=_embed_shards, **weights):
        yield
