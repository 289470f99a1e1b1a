"""The columns of a meme, and what follows from them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.workspace import digest

FINISHED = "_finished"
"""True for a meme that is known only as a finished image. The `_` keeps it apart from any column of a source."""

FILE = "file"
"""The further column with the path that a finished image was imported by."""
INFERRED = "inferred"
"""The further column that names the fields which a machine filled in: `boxes` for a caption that OCR read."""
GENERATED = "generated_by_model"
"""The further column that names the language model which wrote a meme's caption. It is empty for people's memes."""

ID_LENGTH = 16
"""How much of an image's hash makes the id of a meme that is only that image."""

MEME = pa.schema(
    {
        "meme_id": pa.string(),
        "template": pa.string(),
        "template_id": pa.string(),  # the SHA-256 of the blank image
        "template_url": pa.string(),
        "boxes": pa.list_(pa.string()),
        "rendered_id": pa.string(),  # the SHA-256 of the finished image
        "rendered_url": pa.string(),
        "votes": pa.int64(),
        "views": pa.int64(),
        "synthetic": pa.bool_(),
        FINISHED: pa.bool_(),
    }
)


def table_of(rows: Sequence[Mapping[str, Any]], schema: pa.Schema = MEME) -> pa.Table:
    """Returns the rows as a table. Keys that the schema lacks become further columns of text."""
    further = dict.fromkeys(key for row in rows for key in row).keys() - set(schema.names)
    return pa.Table.from_pylist(rows, pa.schema([*schema, *((key, pa.string()) for key in sorted(further))]))


def making_way(further: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Returns sources' further columns by the names that they go by: `source_NAME` where NAME is taken."""
    shown: dict[str, str] = {}
    for stored in further:
        name = stored
        while name in taken or name in shown or (name != stored and name in further):
            name = f"source_{name}"
        shown[name] = stored
    return shown


def with_columns(table: pa.Table, columns: Mapping[str, pa.ChunkedArray]) -> pa.Table:
    """Returns the table with some of its columns replaced."""
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


def look_up(keys: pa.ChunkedArray, values: Mapping[str, str | None]) -> pa.ChunkedArray:
    """Returns each key's value, or null where it has none."""
    places = pc.index_in(keys, pa.array(list(values), pa.string()))
    return pc.take(pa.array(values.values(), pa.string()), places)


def is_finished(memes: pa.Table) -> pa.ChunkedArray:
    return memes[FINISHED].fill_null(False)


def count_generated(memes: pa.Table) -> dict[str, int]:
    """Returns how many of the memes each language model wrote."""
    models = memes[GENERATED].drop_null().to_pylist() if GENERATED in memes.column_names else []
    return dict(Counter(models).most_common())


def as_shown(memes: pa.Table) -> pa.Table:
    """Returns the memes as encoders see them. A finished meme has no blank, so its own image takes that place."""
    pictures = pc.if_else(is_finished(memes), memes["rendered_id"], memes["template_id"])
    return with_columns(memes, {"template_id": pictures})


def is_inferred(memes: pa.Table, field: str) -> pa.ChunkedArray:
    """Flags the memes whose `boxes`, `template` or `template_id` a machine filled in."""
    if INFERRED not in memes.column_names:
        return pa.chunked_array([pa.repeat(False, len(memes))])
    return pc.match_substring_regex(memes[INFERRED], rf"\b{field}\b").fill_null(False)


def inferred_too(meme: Mapping[str, Any], fields: Iterable[str]) -> str:
    """Returns the meme's `INFERRED` cell with these fields added."""
    return " ".join(dict.fromkeys([*(meme.get(INFERRED) or "").split(), *fields]))


def tidy_boxes(boxes: Iterable[str]) -> list[str] | None:
    """Drops empty boxes from the end. An empty first box stays, so that the next is still the lower one."""
    kept = list(boxes)
    while kept and not kept[-1]:
        kept.pop()
    return kept or None


def content_id(template: str | None, boxes: list[str] | None, rendered: str | None) -> str:
    """Makes an id for a meme whose source gives none. It is the same with and without the image files."""
    return digest(template, boxes, rendered)


def captions(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.binary_join(boxes, " "))


def uppers(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return captions(pc.list_slice(boxes, 0, 1))


def lowers(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return captions(pc.list_slice(boxes, 1))


def template_groups(memes: pa.Table) -> pa.ChunkedArray:
    """Returns a key that memes on one template share: its hash, else its name. A meme with neither is alone."""
    keys = template_keys(memes)
    return pc.coalesce(look_up(keys, namesakes(memes)), keys)


def template_keys(memes: pa.Table) -> pa.ChunkedArray:
    """Returns each meme's group as far as its own row tells it."""
    by_name = pc.binary_join_element_wise("name", memes["template"], ":")
    return pc.coalesce(memes["template_id"], by_name, pc.binary_join_element_wise("meme", memes["meme_id"], ":"))


def is_template(group: str) -> bool:
    """Tells a template's key from that of a meme which has none."""
    return not group.startswith("meme:")


def namesakes(memes: pa.Table) -> dict[str, str]:
    """Maps the key of each name that has only one image to that image, which a meme that came without it joins."""
    pairs = memes.select(["template", "template_id"]).drop_null()
    images = pairs.group_by("template").aggregate([("template_id", "min"), ("template_id", "max")])
    return {
        f"name:{name}": least for name, least, most in zip(*images.to_pydict().values(), strict=True) if least == most
    }
