"""What results are made from, and a digest of each as it is now.

A result is stale when a digest that it recorded differs. Digests are of content, so they stay the same through a
compaction, and when the same labels are added again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.kind import Input, Scope
from ..corpus.labels import ANSWERS, LABEL_TABLES, read_labels, share_columns
from ..corpus.memes import Corpus, without
from ..corpus.schema import FINISHED, GENERATED, as_shown, is_finished
from ..corpus.sets import SETS, read_set
from ..corpus.splits import in_splits
from ..corpus.template_links import grouped_memes, stamp_of_links
from ..storage.parquet import read_note, read_parquet
from ..storage.workspace import adapter_of, digest
from .blocks import Context
from .cache import Cache
from .pools import Pools
from .recipes import Recipe

NOT_RECORDED = "on inputs that were not recorded, so it cannot be vouched for"
CONTENT = "_content"
"""The column of stored predictions with a hash of each meme as it was."""

_CONTENT_COLUMNS = ("boxes", "template_id", "rendered_id", FINISHED, GENERATED)
_LABEL_COLUMNS = ("meme_id", "label", "score", "split", "weight", ANSWERS)
_HASHED_AT_ONCE = 2**16


@dataclass(frozen=True)
class Source:
    """A kind of input."""

    digest: Callable[["Present", Input], str]
    """It raises `FileNotFoundError` if the input is gone."""
    what: str
    change: str | Callable[["Present", Input], str]
    """What has happened to an input whose digest differs, in a word."""
    reads_corpus: bool = False
    """Whether its digest follows from the corpus and the scope's ids alone. Another input must cover those ids."""


class Present:
    """A workspace's inputs as they stand. Each digest is worked out once.

    Record a result's inputs before reading them for the work. Then a change in between makes it stale.
    """

    def __init__(self, source: Cache, more_sources: Mapping[str, Source] | None = None) -> None:
        self.cache = source
        self.workspace = source.workspace
        self._sources = {**SOURCES, **(more_sources or {})}
        self._digests: dict[Input, str] = {}
        self._listed: dict[Scope, pa.Table] = {}

    def record(self, inputs: Iterable[Input]) -> list[Input]:
        """Returns the inputs with their digests."""
        recorded = []
        for each in inputs:
            stamp = self._corpus_stamp if self._sources[each.kind].reads_corpus else None
            try:
                recorded.append(replace(each, corpus_stamp=stamp, digest=self._digest(each)))
            except FileNotFoundError:
                self._explain_absence(each)
                raise
        return recorded

    def why_stale(self, recorded: Sequence[Input]) -> str | None:
        """Returns words such as "on labels since REPLACED" for the first input that has changed, if any has."""
        for each in recorded:
            if each.digest is None or each.kind not in self._sources:
                return NOT_RECORDED
            if each.corpus_stamp and each.corpus_stamp == self._corpus_stamp:
                continue
            source = self._sources[each.kind]
            try:
                is_same = self._digest(Input(each.kind, each.name, each.scope)) == each.digest
            except FileNotFoundError:
                return f"on {source.what} since REMOVED"
            if not is_same:
                change = source.change if isinstance(source.change, str) else source.change(self, each)
                return f"on {source.what} since {change}"
        return None

    def listed(self, scope: Scope) -> pa.Table:
        """Returns the scope's rows as they are stored, so with those of removed memes."""
        if scope not in self._listed:
            self._listed[scope] = self._read(scope)
        return self._listed[scope]

    def will_list(self, scope: Scope, rows: pa.Table) -> None:
        """Takes these rows for a table that is about to be stored."""
        self._listed[scope] = rows
        self._digests.clear()

    def in_use(self, scope: Scope) -> pa.Array:
        """Returns the ids of the scope's memes that have not been removed."""
        ids = without(self.listed(scope).select(["meme_id"]), self._gone)["meme_id"]
        return ids.cast(pa.string()).combine_chunks()

    def _explain_absence(self, needed: Input) -> None:
        """Raises the error that names the labels or the sets that there are."""
        if needed.kind == "labels":
            read_labels(self.workspace, needed.name)
        elif needed.kind == "set":
            read_set(self.workspace, needed.name)

    def _read(self, scope: Scope) -> pa.Table:
        rows = read_parquet(self.workspace, scope.table)
        if scope.without_splits and "split" in rows.column_names:
            rows = rows.filter(pc.invert(in_splits(rows, scope.without_splits)))
        if scope.set:
            members = read_parquet(self.workspace, SETS.key(scope.set))["meme_id"]
            rows = rows.filter(pc.is_in(rows["meme_id"], members))
        return rows

    def with_groups(self, scope: Scope) -> pa.Table:
        """Returns the `meme_id` and `group` of the scope's memes."""
        return self._groups.filter(pc.is_in(self._groups["meme_id"], self.in_use(scope)))

    def group_names(self, scope: Scope) -> list[str]:
        return list(pc.unique(self.with_groups(scope)["group"]).cast(pa.string()).to_pylist())

    @cached_property
    def pools(self) -> Pools:
        return Pools.read(self.cache.corpus)

    def _digest(self, unrecorded: Input) -> str:
        if unrecorded not in self._digests:
            self._digests[unrecorded] = self._sources[unrecorded.kind].digest(self, unrecorded)
        return self._digests[unrecorded]

    @cached_property
    def _corpus_stamp(self) -> str:
        return digest(self.cache.corpus.stamp, stamp_of_links(self.workspace))

    @cached_property
    def _gone(self) -> pa.ChunkedArray:
        return self.cache.corpus.gone()

    @cached_property
    def _groups(self) -> pa.Table:
        return grouped_memes(self.cache.corpus)


def inputs_of_labelled_memes(
    labels: str, set_name: str | None = None, unused_splits: Sequence[str] = ()
) -> list[Input]:
    """Returns the labels, the set and the memes of a fit, in the order that best explains a change."""
    scope = Scope(LABEL_TABLES.key(labels), set_name, tuple(unused_splits))
    inputs = [Input("labels", labels, replace(scope, set=None))]
    if set_name:
        inputs.append(Input("set", set_name, scope))
    return inputs + [Input(kind, scope=scope) for kind in ("memes", "content", "groups")]


def inputs_of_recipes(scope: Scope, recipes: Sequence[Recipe], *, lack_vectors: bool) -> list[Input]:
    """Returns what these recipes' features are made from. With `lack_vectors`, some memes were left out for that."""
    encoders = sorted({name for recipe in recipes for name in recipe.embeddings})
    inputs = [Input("encoder", name) for name in encoders]
    if lack_vectors:
        inputs += [Input("embedded memes", name, scope) for name in encoders]
    return inputs + inputs_of_context(scope, recipes)


def scope_of_memes(inputs: Iterable[Input]) -> Scope | None:
    """Returns the scope of the memes that a result was made from, if it has one."""
    return next((each.scope for each in inputs if each.kind == "memes"), None)


def inputs_of_context(scope: Scope, recipes: Sequence[Recipe]) -> list[Input]:
    """Returns the inputs of the blocks that look at other memes than the one in hand."""
    inputs = []
    if any(recipe.has_context for recipe in recipes):
        inputs.append(Input("context", scope=scope))
    if any(isinstance(block, Context) for recipe in recipes for block in recipe.blocks):
        inputs.append(Input("borrowed context", scope=scope))
    return inputs


def as_note(inputs: Iterable[Input]) -> list[dict[str, Any]]:
    return [asdict(each) for each in inputs]


def inputs_in(note: Mapping[str, Any] | None, field: str = "made_from") -> list[Input]:
    """Returns the inputs in a table's note. Without a record, one input that has no digest stands for them."""
    if not note or field not in note:
        return [Input("corpus")]
    return adapter_of(list[Input]).validate_python(note[field])


def content_hashes(corpus: Corpus, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Returns the `meme_id` of those that are in use, with a hash of their captions and images as `CONTENT`."""

    def read() -> pa.Table:
        tables = [pa.schema({"meme_id": pa.string(), CONTENT: pa.uint64()}).empty_table()]
        for batch in corpus.batches():
            memes = corpus.read_batch(batch, _CONTENT_COLUMNS)
            memes = as_shown(memes.filter(pc.is_in(memes["meme_id"], ids)))
            content = {name: memes[name] for name in ("meme_id", "template_id", "rendered_id", GENERATED)}
            content["boxes"] = pc.binary_join(memes["boxes"], "\x1e")
            content[FINISHED] = is_finished(memes)
            tables.append(pa.table({"meme_id": memes["meme_id"], CONTENT: _row_hashes(pa.table(content))}))
        return pa.concat_tables(tables)

    return corpus.manifest.following(read)


def changed_since_predicted(corpus: Corpus, key: str) -> pa.ChunkedArray:
    """Returns the ids of the memes in some stored predictions whose captions or images are others now."""
    version = (read_note(corpus.workspace, key) or {}).get("corpus_version", 0)
    if version == corpus.version:
        return pa.chunked_array([], pa.string())
    then = read_parquet(corpus.workspace, key, ["meme_id", CONTENT])
    if CONTENT not in then.column_names:  # without a record, corrections are all that is known
        return corpus.amendments.since("corrected", version)
    now = content_hashes(corpus, then["meme_id"])
    earlier = then[CONTENT].take(pc.index_in(now["meme_id"], then["meme_id"]))
    return now["meme_id"].filter(pc.not_equal(now[CONTENT], earlier))


def _row_hashes(rows: pa.Table) -> np.ndarray:
    hashes = [np.empty(0, np.uint64)]
    for start in range(0, len(rows), _HASHED_AT_ONCE):
        cells = [column.cast(pa.string()).fill_null("\x00") for column in rows.slice(start, _HASHED_AT_ONCE).columns]
        texts = pc.binary_join_element_wise(*cells, "\x1f").to_numpy()
        hashes.append(pd.util.hash_array(texts, categorize=False))
    return np.concatenate(hashes)


def _digest_of(hashes: np.ndarray) -> str:
    """Combines rows' hashes so that their order does not matter."""
    return digest(len(hashes), int(hashes.sum(dtype=np.uint64)))


def _scope_of(needed: Input) -> Scope:
    assert needed.scope is not None
    return needed.scope


def _labels(present: Present, needed: Input) -> str:
    scope = _scope_of(needed)
    rows = present.listed(scope)
    rows = rows.select(
        [name for name in _LABEL_COLUMNS if name in rows.column_names] + share_columns(rows.column_names)
    )
    return digest(_digest_of(_row_hashes(rows)), read_note(present.workspace, scope.table))


def _splits(present: Present, needed: Input) -> str:
    rows = present.listed(_scope_of(needed))
    return _digest_of(_row_hashes(rows.select([name for name in ("meme_id", "split") if name in rows.column_names])))


def _set(present: Present, needed: Input) -> str:
    """With a scope, only the members that are in it count."""
    rows = present.listed(needed.scope or Scope(SETS.key(needed.name)))
    return _digest_of(_row_hashes(rows.select(["meme_id"])))


def _memes(present: Present, needed: Input) -> str:
    ids = present.in_use(_scope_of(needed))
    return f"{len(ids)} {_digest_of(_row_hashes(pa.table({'meme_id': ids})))}"


def _removed_or_restored(present: Present, needed: Input) -> str:
    count_then, _, _ = str(needed.digest).partition(" ")
    return "RESTORED" if len(present.in_use(_scope_of(needed))) > int(count_then) else "REMOVED"


def _content(present: Present, needed: Input) -> str:
    return _digest_of(content_hashes(present.cache.corpus, present.in_use(_scope_of(needed)))[CONTENT].to_numpy())


def _predicted_content(present: Present, needed: Input) -> str:
    """Predictions have a hash for each meme, so that a removal, or one correction, leaves the others in use."""
    return digest(len(changed_since_predicted(present.cache.corpus, _scope_of(needed).table)))


def _groups(present: Present, needed: Input) -> str:
    return _digest_of(_row_hashes(present.with_groups(_scope_of(needed))))


def _encoder(present: Present, needed: Input) -> str:
    if needed.name not in present.cache.embeddings:
        raise FileNotFoundError(needed.name)
    embedding = present.cache.embeddings[needed.name]
    return digest(embedding.fingerprint, embedding.views)


def _embedded_memes(present: Present, needed: Input) -> str:
    ids = present.in_use(_scope_of(needed))
    return _digest_of(_row_hashes(pa.table({"meme_id": ids.filter(present.cache.has_vectors(needed.name, ids))})))


def _context(present: Present, needed: Input) -> str:
    """The captions that the memes are compared with on their own templates."""
    return present.pools.digest(present.group_names(_scope_of(needed)))


def _borrowed_context(present: Present, needed: Input) -> str:
    """A template with few captions borrows some from all the others."""
    pools = present.pools
    borrows = any(map(pools.has_few, present.group_names(_scope_of(needed))))
    return pools.digest_of_lenders() if borrows else digest()


def _corpus(present: Present, needed: Input) -> str:
    """For results that looked at every meme that people wrote. It reads none of them."""
    corpus = present.cache.corpus
    by_people = set(corpus.stamp_of_people())
    last_change = max((file.added[1] for file in corpus.files if file.key in by_people), default=0)
    return digest(last_change, sorted(corpus.gone().to_pylist()))


SOURCES = {
    "labels": Source(_labels, "labels", "REPLACED"),
    "splits": Source(_splits, "splits", "REPLACED"),
    "set": Source(_set, "a set", "REPLACED"),
    "memes": Source(_memes, "memes", _removed_or_restored, reads_corpus=True),
    "content": Source(_content, "memes", "CORRECTED", reads_corpus=True),
    "predicted content": Source(_predicted_content, "memes", "CORRECTED"),
    "groups": Source(_groups, "memes", "REGROUPED", reads_corpus=True),
    "encoder": Source(_encoder, "vectors", "REPLACED"),
    "embedded memes": Source(_embedded_memes, "vectors", "FILLED IN"),
    "context": Source(_context, "context captions", "CHANGED", reads_corpus=True),
    "borrowed context": Source(_borrowed_context, "context captions", "CHANGED", reads_corpus=True),
    "corpus": Source(_corpus, "a corpus", "CHANGED"),
}
