"""Links between twins: templates that are one picture in different files. They form a group, and share a fold."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.log import Log
from ..storage.parquet import parquet_bytes
from ..storage.workspace import Workspace
from .memes import Corpus
from .schema import look_up, template_groups

FOLDER = "template_links"

Node = TypeVar("Node", bound=Hashable)


def add_links(workspace: Workspace, links: Iterable[tuple[str, str]]) -> None:
    ordered = {(min(link), max(link)) for link in links if link[0] != link[1]}
    if new := sorted(ordered.difference(_read_links(workspace))):
        table = pa.table(list(map(list, zip(*new, strict=True))), names=["template_id", "twin_id"])
        Log(workspace, FOLDER).append(parquet_bytes(table))


def grouped_memes(corpus: Corpus) -> pa.Table:
    """Returns every meme's template and boxes, with the `group` of that template and its twins."""
    memes = corpus.require_memes().read(["template", "template_id", "boxes"])
    groups = template_groups(memes)
    if links := _read_links(corpus.workspace):  # twins take the id of the first of them
        groups = pc.coalesce(look_up(groups, first_of_linked(links)), groups)
    return memes.append_column("group", groups)


def first_of_linked(links: Iterable[tuple[Node, Node]]) -> dict[Node, Node]:
    """Maps each linked node to the least node that a chain of links joins it to."""
    from scipy.cluster.hierarchy import DisjointSet

    linked: Any = DisjointSet()
    for first, second in links:
        linked.add(first)
        linked.add(second)
        linked.merge(first, second)
    return {node: least for nodes in linked.subsets() for least in [min(nodes)] for node in nodes}


def _read_links(workspace: Workspace) -> list[tuple[str, str]]:
    tables = Log(workspace, FOLDER).read()
    return [(row["template_id"], row["twin_id"]) for table in tables for row in table.to_pylist()]
