"""Parquet. It is streamed, and any range of its rows can be read alone."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..packing import check_expansion, naming_damage
from .cells import Embedded, Row, Sheet, cell_text, number_text, row_of
from .content import Content
from .limits import check_shape

MARK = b"PAR1"
PIECE_ROWS = 2**17
_PIECE_CELLS = 2**22
_PIECE_BYTES = 2**26
_BATCH_ROWS = 1024
_BATCH_BYTES = 2**24
_MEASURED_BELOW = 2**25
_FEW = 16
_IMAGE_DISCOUNT = 32  # many memes may embed one blank, and no row keeps its copy
_FLOAT32_EXACT_BELOW = 2**24
_NO_CLASS = -1


def read(content: Content) -> Sheet:
    with _open(content) as parquet:
        rows = content.rows
        if rows is None:
            _check(content, parquet)
            rows = range(parquet.metadata.num_rows)
            check_shape(content.url, cells=len(rows) * len(parquet.schema_arrow))
        return Sheet("Parquet", [*_counted_index(parquet), *parquet.schema_arrow.names], _rows(content, rows))


def split(content: Content) -> list[range]:
    """Divides the rows into ranges that each make a worker's task."""
    with _open(content) as parquet:
        _check(content, parquet)
        rows = parquet.metadata.num_rows
        size = _stored_bytes(parquet)
        pieces = max(1, rows / PIECE_ROWS, rows * len(parquet.schema_arrow) / _PIECE_CELLS, size / _PIECE_BYTES)
    step = math.ceil(rows / math.ceil(pieces)) or 1
    return [range(start, min(rows, start + step)) for start in range(0, rows or 1, step)]


@contextmanager
def _open(content: Content, **options: Any) -> Iterator[pq.ParquetFile]:
    with content.open() as file, naming_damage(content.url, pa.ArrowException, ValueError, KeyError, OverflowError):
        yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False, **options)


def _rows(content: Content, wanted: range) -> Iterator[Row]:
    expanded = 0
    with _open(content) as parquet:
        index = _counted_index(parquet)
        class_names = _class_names(parquet)
        narrow = [field.name for field in parquet.schema_arrow if field.type == pa.float32()]
        for first, batch in _batches(parquet, wanted):
            if content.file.size >= _MEASURED_BELOW:
                expanded = expanded + batch.nbytes
                check_expansion(content.url, content.file.size, expanded)
            for line, record in enumerate(batch.to_pylist(), first + 1):
                for name in narrow:
                    record[name] = record[name] and number_text(record[name], _FLOAT32_EXACT_BELOW)
                for name, names in class_names.items():
                    record[name] = _named(record[name], names)
                for name, (start, step) in index.items():
                    record[name] = start + step * (line - 1)
                yield row_of(line, record)


def _class_names(parquet: pq.ParquetFile) -> dict[str, list[str]]:
    """Returns the names that Hugging Face notes for each column of class numbers. They may differ from file to file."""
    found = {}
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        for column, feature in json.loads(parquet.schema_arrow.metadata[b"huggingface"])["info"]["features"].items():
            each = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # in a list of classes
            if isinstance(each, dict) and each.get("_type") == "ClassLabel" and column in parquet.schema_arrow.names:
                found[column] = list(map(str, each["names"]))
    return found


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    if value == _NO_CLASS:
        return None
    return names[value] if isinstance(value, int) and value in range(len(names)) else value


def _counted_index(parquet: pq.ParquetFile) -> dict[str, tuple[int, int]]:
    """Returns the start and step of a named index of evenly spaced numbers, for which pandas writes no column."""
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        [index] = parquet.schema_arrow.pandas_metadata["index_columns"]
        name = index["name"]
        if isinstance(name, str) and name not in parquet.schema_arrow.names:
            return {name: (int(index["start"]), int(index["step"]))}
    return {}


def _batches(parquet: pq.ParquetFile, wanted: range) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yields the wanted rows in batches, each with the number of its first."""
    size = min(_BATCH_ROWS, _BATCH_BYTES * parquet.metadata.num_rows // (_stored_bytes(parquet) + 1) + 1)
    if "binary" in parquet.schema_arrow.to_string(show_schema_metadata=False):  # an image may be stored once
        size = min(size, _FEW)
    end = 0
    for group in range(parquet.num_row_groups):
        start = end
        end = end + parquet.metadata.row_group(group).num_rows
        for batch in parquet.iter_batches(size, [group], use_threads=False) if end > wanted.start else ():
            if start >= wanted.stop:
                return
            first = max(start, wanted.start)
            start = start + len(batch)
            if first < start:
                yield first, batch.slice(len(batch) - (start - first), wanted.stop - first)


def _check(content: Content, parquet: pq.ParquetFile) -> None:
    """Refuses a file that would expand too far, before any of it has. A large one is watched while it is read."""
    rows = parquet.metadata.num_rows
    columns = parquet.metadata.num_columns
    check_shape(content.url, rows=rows, columns=columns)
    stored = _stored_bytes(parquet) + rows * columns
    check_expansion(content.url, content.file.size, stored)
    if content.file.size < _MEASURED_BELOW:
        for expanded in accumulate(_repeated_bytes(content, parquet), initial=stored):
            check_expansion(content.url, content.file.size, expanded)


def _repeated_bytes(content: Content, parquet: pq.ParquetFile) -> Iterator[int]:
    """Yields the sizes of what the file stores once and its rows repeat, without expanding much at a time."""
    parquet.scan_contents(batch_size=_FEW)  # which raises on damage, where asking for a chunk would abort the process
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    yield sum(8 * chunk.num_values for chunk in chunks if "." in chunk.path_in_schema)
    widths = {column.path: column.length or 0 for column in map(parquet.schema.column, range(len(parquet.schema)))}
    yield sum(chunk.num_values * max(0, widths[chunk.path_in_schema]) for chunk in chunks)
    by_prefix = {chunk.path_in_schema for chunk in chunks if "DELTA_BYTE_ARRAY" in chunk.encodings}
    if by_prefix:
        yield from (batch.nbytes for batch in parquet.iter_batches(_FEW, columns=sorted(by_prefix)))
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    texts -= {chunk.path_in_schema for chunk in chunks if "DELTA" in " ".join(chunk.encodings)}
    with _open(content, read_dictionary=list(texts)) as coded:
        for group in range(coded.num_row_groups if texts else 0):
            columns = coded.read_row_group(group, sorted(texts), use_threads=False).columns
            yield sum(_text_bytes(array) for column in columns for array in column.chunks)


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        size: int = pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
        return size // _IMAGE_DISCOUNT if _are_images(array.dictionary) else size
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else 0


def _are_images(values: pa.Array) -> bool:
    return all(isinstance(cell_text(value), Embedded) for value in values[:_FEW].to_pylist())


def _stored_bytes(parquet: pq.ParquetFile) -> int:
    return sum(max(0, parquet.metadata.row_group(group).total_byte_size) for group in range(parquet.num_row_groups))
