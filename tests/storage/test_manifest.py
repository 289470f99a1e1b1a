from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from memetrics.storage.errors import DamagedError
from memetrics.storage.log import Files, Log
from memetrics.storage.parquet import parquet_bytes


def row(value):
    return parquet_bytes(pa.table({"value": [value]}))


def values(workspace):
    return [value for table in Log(workspace, "log").read() for value in table["value"].to_pylist()]


def filled(workspace, count=3):
    for value in range(count):
        Log(workspace, "log").append(row(value))
    return Log(workspace, "log")


def test_writers_at_once_lose_nothing_and_leave_nothing(workspace):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: Log(workspace, "log").append(row(value)), range(12)))
    assert sorted(values(workspace)) == list(range(12))
    assert workspace.keys("log") == Log(workspace, "log").files


@pytest.mark.parametrize("overtaken_by", [1, 2, 5])
def test_a_writer_that_slept_cannot_commit_whatever_became_of_its_version(workspace, overtaken_by):
    sleeper = filled(workspace, 1)
    filled(workspace, overtaken_by)
    assert not sleeper.add(row(99))
    assert values(workspace) == [0, *range(overtaken_by)]


def test_a_commit_that_others_build_on_at_once_still_counts(workspace, monkeypatch):
    def create_and_be_overtaken(key, data):
        monkeypatch.undo()
        return workspace.create(key, data) and bool(filled(workspace, 4))

    log = filled(workspace, 1)
    monkeypatch.setattr(workspace, "create", create_and_be_overtaken)
    assert log.add(row(99))
    assert values(workspace) == [0, 99, 0, 1, 2, 3]


@pytest.mark.parametrize("key", ["log.manifest/000003.json", "log.manifest/000003.copy.json"])
@pytest.mark.parametrize("harm", ["delete", "change"])
def test_either_copy_of_the_newest_version_is_enough(workspace, key, harm):
    filled(workspace)
    changed = workspace.read(key).replace(b"log/000003", b"log/000002")
    workspace.delete(key) if harm == "delete" else workspace.write(key, changed)
    Log(workspace, "log").append(row(3))
    assert values(workspace) == [0, 1, 2, 3]


def test_the_advice_for_two_damaged_copies_works(workspace):
    filled(workspace)
    for key in workspace.keys("log.manifest")[-2:]:
        workspace.write(key, b"{")
    with pytest.raises(DamagedError, match=r"delete the folder log\.manifest"):
        values(workspace)
    workspace.delete_many(workspace.keys("log.manifest"))
    Log(workspace, "log").append(row(3))
    assert values(workspace) == [0, 1, 2, 3]


def test_the_loss_of_the_newest_file_is_noticed(workspace):
    workspace.delete(filled(workspace).files[-1])
    with pytest.raises(DamagedError, match=r"is missing. Run `memetrics verify`"):
        values(workspace)


def test_a_reader_follows_a_merge_and_a_commit_under_way_keeps_its_file(workspace):
    reader = filled(workspace)
    Log(workspace, "log").merge()
    draft = (writer := Log(workspace, "log")).manifest.draft()
    key = draft.write("log", row(3))
    Log(workspace, "log").manifest.sweep()
    assert draft.commit(Files([*writer.files, key]))
    assert [table["value"].to_pylist() for table in reader.read()] == [[0, 1, 2], [3]]
