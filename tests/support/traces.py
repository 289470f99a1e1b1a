"""Searches every file of a workspace, as an auditor would who knows nothing of its layout."""

import gzip
import io
from pathlib import Path

import pyarrow.parquet as pq


def contents(folder):
    """Each file's bytes, unpacked, by its path."""
    return {
        str(path.relative_to(folder)): unpacked(path.name, path.read_bytes())
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def unpacked(name, data):
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        table = pq.ParquetFile(io.BytesIO(data)).read()
        return data + repr([table.to_pydict(), table.schema.metadata]).encode()
    return gzip.decompress(data) if name.endswith(".gz") else data


def holders(stored, needle):
    needle = needle.encode() if isinstance(needle, str) else needle
    return sorted(key for key, data in stored.items() if needle in data)
