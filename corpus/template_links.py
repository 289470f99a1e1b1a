"""Links between twins: templates that are one picture in different files. They form a group, and share a fold."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.log import Log
from ..storage.parquet import parquet_bytes
from ..storage.workspace import Workspace
from .erasure import Eraser
from .kind import Kind
from .memes import Corpus
from .schema import GENERATED, look_up, namesakes, template_keys, with_columns

_FOLDER = "template_links"
_REPETITIVE = ("template", "template_id", GENERATED, "group")

Node = TypeVar("Node", bound=Hashable)


class TemplateLinks(Kind):
    name = "template links"
    patterns = ("template_links/{file}", "template_links.manifest/{version}")
    remedy = None  # its log is checked

    def erase(self, eraser: Eraser) -> None:
        """They hold only hashes."""

    def logs(self, workspace: Workspace) -> list[Log]:
        return [Log(workspace, _FOLDER)]


TEMPLATE_LINKS = TemplateLinks()


def add_links(workspace: Workspace, links: Iterable[tuple[str, str]]) -> None:
    ordered = {(min(link), max(link)) for link in links if link[0] != link[1]}
    new = sorted(ordered.difference(_read_links(workspace)))
    if new:
        table = pa.Table.from_pylist([{"template_id": first, "twin_id": second} for first, second in new])
        Log(workspace, _FOLDER).append(parquet_bytes(table))


def stamp_of_links(workspace: Workspace) -> list[str]:
    """Changes whenever the links do."""
    return Log(workspace, _FOLDER).files


def grouped_memes(corpus: Corpus, columns: Sequence[str] = ()) -> pa.Table:
    """Returns every meme's id and these columns, with the `group` of its template and that template's twins.

    Columns that repeat a few long values are dictionary-encoded, so that millions fit. `spelt_out` undoes that.
    """
    memes, images = corpus.require_memes().manifest.following(lambda: _read_keyed(corpus, columns))
    keys = memes["group"].combine_chunks()
    groups = pc.coalesce(look_up(keys.dictionary, images), keys.dictionary)
    links = _read_links(corpus.workspace)
    if links:  # twins take the id of the first of them
        groups = pc.coalesce(look_up(groups, first_of_linked(links)), groups)
    names = pc.unique(groups).sort()
    group = pa.DictionaryArray.from_arrays(pc.index_in(groups, names).take(keys.indices), names)
    return with_columns(memes, {"group": group})


def group_numbers(memes: pa.Table) -> NDArray[np.int32]:
    """Returns a number for each meme's group. They are in the order of the groups' names."""
    return np.asarray(memes["group"].combine_chunks().indices)


def spelt_out(memes: pa.Table) -> pa.Table:
    """Returns the table with plain strings in every column."""
    return with_columns(memes, {name: memes[name].cast(pa.string()) for name in {*_REPETITIVE} & {*memes.column_names}})


def _read_keyed(corpus: Corpus, columns: Sequence[str]) -> tuple[pa.Table, dict[str, str]]:
    """Returns the memes with their own keys for a `group`, and their `namesakes`. It holds one batch in full."""
    tables = []
    pairs = []
    for batch in corpus.batches():
        memes = corpus.read_batch(batch, ["template", "template_id", *columns])
        pairs.append(memes.group_by(["template", "template_id"]).aggregate([]))
        memes = memes.select(["meme_id", *columns]).append_column("group", template_keys(memes))
        repetitive = {*_REPETITIVE} & {*memes.column_names}
        tables.append(with_columns(memes, {name: memes[name].dictionary_encode() for name in repetitive}))
    return pa.concat_tables(tables), namesakes(pa.concat_tables(pairs))


def first_of_linked(links: Iterable[tuple[Node, Node]]) -> dict[Node, Node]:
    """Maps each linked node to the least node that a chain of links joins it to."""
    from scipy.cluster.hierarchy import DisjointSet

    linked: Any = DisjointSet()
    for first, second in links:
        linked.add(first)
        linked.add(second)
        linked.merge(first, second)
    first_of: dict[Node, Node] = {}
    for nodes in linked.subsets():
        first_of |= dict.fromkeys(nodes, min(nodes))
    return first_of


def _read_links(workspace: Workspace) -> list[tuple[str, str]]:
    tables = Log(workspace, _FOLDER).read()
    return [(row["template_id"], row["twin_id"]) for table in tables for row in table.to_pylist()]
