import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import pyarrow as pa
import pytest

from memetrics.storage.errors import DamagedError, InputError, StorageError
from memetrics.storage.parquet import parquet_bytes, read_parquet
from memetrics.storage.workspace import Workspace, check_name, digest


def test_one_of_many_racing_creators_wins(workspace):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: workspace.create("a/prize", b"%d" % number), range(32)))
    assert sum(won) == 1
    assert workspace.read("a/prize") == b"%d" % won.index(True)


def test_a_reader_never_sees_half_an_object(workspace):
    versions = [bytes([number]) * 2**20 for number in range(20)]
    workspace.write("object", versions[0])
    seen, finished, deadline = set(), threading.Event(), time.monotonic() + 120

    def keep_writing():
        for version in cycle(versions):
            if finished.is_set():
                return
            workspace.write("object", version)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(keep_writing)
        try:
            while len(seen) < len(versions) and not writing.done():
                assert time.monotonic() < deadline, "gave up waiting for the writer"
                seen.add(versions.index(workspace.read("object")))  # which fails for a part of one
        finally:
            finished.set()
        writing.result()


def test_keys_are_those_below_the_folder_less_hidden_drafts(workspace):
    for key in ("sets/b", "sets/a", "sets/deep/c", "sets/.draft.tmp", "sets2/d"):
        workspace.write(key, b"x")
    assert workspace.keys("sets") == ["sets/a", "sets/b", "sets/deep/c"]
    assert workspace.folders("sets") == ["deep"]
    assert workspace.keys("nothing") == workspace.folders("nothing") == []
    assert workspace.read_many(["sets/a", "sets/none"]) == [b"x", None]


def test_a_newer_format_and_a_missing_workspace_are_refused(workspace, tmp_path):
    workspace.write("memetrics.json", b'{"format_version": 4}')
    with pytest.raises(InputError, match="Upgrade memetrics"):
        workspace.initialize()
    with pytest.raises(InputError, match="no workspace at"):
        Workspace(tmp_path / "elsewhere").check()


def test_a_file_in_the_way_gives_a_plain_error(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(StorageError, match="Check the path"):
        Workspace(tmp_path / "file").initialize()


def test_a_password_in_an_address_is_refused_without_repeating_it():
    with pytest.raises(InputError) as error:
        Workspace("s3://key:hunter2@bucket/memes")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden", "a\\b", "a\n"])
def test_names_cannot_leave_their_folder(name):
    with pytest.raises(ValueError, match="cannot be a name"):
        check_name(name)


def test_a_creator_that_repeats_itself_still_wins_and_none_leaves_a_draft(workspace):
    assert [workspace.create("a/prize", data) for data in (b"mine", b"mine", b"theirs")] == [True, True, False]
    assert [path.name for path in Path(workspace.url_of("a")).iterdir()] == ["prize"]


def test_a_digest_follows_values_and_not_the_order_of_keys():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 2, "b": 1})


def test_a_flipped_bit_in_a_parquet_value_is_damage(workspace):
    value = random.Random(0).randbytes(200)  # which is stored as it is, so only a checksum can tell
    data = bytearray(parquet_bytes(pa.table({"value": [value]})))
    data[data.index(value) + 100] ^= 1
    workspace.write("table.parquet", bytes(data))
    with pytest.raises(DamagedError):
        read_parquet(workspace, "table.parquet")
