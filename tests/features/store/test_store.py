import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from zarr.core.buffer import cpu

from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features import MissingVectorsError, open_features
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.planning import shard_sizes
from memetrics.features.store.layout import Embedding, create_embedding
from memetrics.features.store.ledger import Ledger
from memetrics.features.store.publish import publish, vector_array
from memetrics.features.store.reading import read_rows, seals_of
from memetrics.features.store.shards import ShardSeal, decode_shard, encode_shard
from memetrics.storage.errors import InputError
from memetrics.storage.workspace import Workspace
from tests.support.references import by_id
from tests.support.store import WIDTH, complete, fill, ledger_rows, new_embedding, reserve, vectors_of

IDS = [f"{number:03d}" for number in range(12)]


@given(rows=st.integers(1, 256), empty=st.sets(st.integers(0, 3), max_size=3), seed=st.integers(0, 9))
def test_zarr_reads_our_shards_and_we_read_those_of_zarr_only_once_they_are_sealed(rows, empty, seed):
    axis = replace(Embedding.plan(EncoderSpec.parse("minilm")), width=WIDTH, shard_rows=256).rows
    vectors = np.random.default_rng(seed).standard_normal((rows, WIDTH), np.float32)
    vectors[1:][np.isin(np.arange(1, rows) // 64, list(empty)) | (np.arange(1, rows) % 7 == seed)] = np.nan
    array = vector_array(zarr.storage.MemoryStore(objects := {}), axis, 256)
    array[:rows], seal = vectors, ShardSeal.of(axis, 0, np.arange(rows))
    unsealed = objects["c/0/0"].to_bytes()
    index_bytes = 4 * 16 + 4
    sealed = unsealed[:-index_bytes] + b"memetrics seal: " + seal.value + unsealed[-index_bytes:]
    np.testing.assert_array_equal(decode_shard(seal, sealed)[:rows], vectors)
    assert decode_shard(seal, unsealed) is None

    objects["c/0/0"] = cpu.Buffer.from_bytes(encode_shard(seal, -vectors))
    np.testing.assert_array_equal(array[:][:rows], -vectors)
    np.testing.assert_array_equal(array[:1], -vectors[:1])
    np.testing.assert_array_equal(decode_shard(seal, encode_shard(seal, vectors))[:rows], vectors)


def test_a_shard_in_the_place_of_another_is_an_error_and_never_a_vector(workspace):
    fill(workspace, group := new_embedding(workspace), IDS)
    workspace.write(group.rows.shard_key(0), workspace.read(group.rows.shard_key(1)))
    with pytest.raises(MissingVectorsError, match=r"6 of 12 .*verify --repair"):
        open_features(workspace.url).matrix("minilm", IDS)


class StoreMachine(RuleBasedStateMachine):
    """Reservations, tasks that fail, repeat or never finish, and publications, in any order."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.workspace = Workspace(self.folder.name)
        self.workspace.initialize()
        self.group = new_embedding(self.workspace)
        publish(self.workspace, self.group)
        self.tasks, self.finished, self.done, self.objects = [], set(), set(), {}

    def teardown(self):
        self.folder.cleanup()

    @rule(ids=st.lists(st.sampled_from(IDS), min_size=1, unique=True), workers=st.integers(1, 3))
    def plan(self, ids, workers):
        shards = reserve(self.workspace, self.group, ids, workers)
        planned = [text for shard in shards for text in shard.inputs(self.workspace)[0]["text"].to_pylist()]
        assert len(planned) == len(set(planned))
        assert set(ids) - self.done <= set(planned) <= set(IDS) - self.done
        self.tasks += shards

    @precondition(lambda self: self.tasks)
    @rule(data=st.data(), failing=st.sets(st.sampled_from(IDS), max_size=4))
    def work(self, data, failing):
        shard = data.draw(st.sampled_from(self.tasks))
        ids = complete(self.workspace, shard, failing)
        if shard.number not in self.finished:
            self.finished.add(shard.number)
            self.done |= set(ids) - failing

    @rule()
    def publish(self):
        publish(self.workspace, self.group)
        assert set(by_id(self.workspace.url, "minilm").meme_id.values) == self.done

    @invariant()
    def readers_get_the_right_vector_or_an_error(self):
        features, visible = open_features(self.workspace.url), sorted(self.done, reverse=True)
        np.testing.assert_array_equal(features.matrix("minilm", visible), vectors_of(visible))
        for meme_id in set(IDS) - self.done:
            with pytest.raises(MissingVectorsError):
                features.matrix("minilm", [meme_id])

    @invariant()
    def shards_never_change(self):
        stored = {key: self.workspace.read(key) for key in self.workspace.keys("features.zarr/minilm/caption/c")}
        assert stored or not self.done
        assert stored.items() >= self.objects.items()
        self.objects = stored


TestStoreMachine = StoreMachine.TestCase
TestStoreMachine.settings = settings(max_examples=15, stateful_step_count=14)


@given(st.lists(st.integers(1, 400), min_size=1, max_size=30), st.integers(1, 16))
def test_blocks_cover_the_rows_and_keep_every_worker_busy(runs, workers):
    sizes = shard_sizes(runs, 192, workers)
    assert sum(sizes) == sum(runs)
    assert 0 < min(sizes) <= max(sizes) <= min(192, -(-sum(runs) // workers))


def test_a_template_that_fits_a_block_is_not_split():
    assert shard_sizes([150] * 80, 192, 2) == [150] * 80


def test_a_job_of_a_few_shards_is_cut_finer_so_that_workers_finish_together():
    assert shard_sizes([150] * 6, 192, 2) == [50] * 18
    assert shard_sizes([150] * 6, 192, 1) == [150] * 6


def test_plain_xarray_reads_whole_rows_by_id_after_each_write_of_an_append(workspace, monkeypatch):
    group, sizes = new_embedding(workspace), []
    fill(workspace, group, IDS)

    def then_read(store):
        def stored(key, data):
            result = store(key, data)
            if key.startswith("features.zarr/"):
                memes = by_id(workspace.url, "minilm")
                ids = [*IDS, *memes.meme_id.values.tolist()]
                np.testing.assert_array_equal(memes.caption.sel(meme_id=ids), vectors_of(ids))
                sizes.append(memes.sizes["row"])
            return result

        return stored

    first, second = reserve(workspace, group, [f"new{number}" for number in range(18)])
    for name in ("write", "create"):
        monkeypatch.setattr(workspace, name, then_read(getattr(workspace, name)))
    for shard in (second, first):  # the first grows the arrays, and the other fills a gap in them
        complete(workspace, shard)
        publish(workspace, group)
    assert list(dict.fromkeys(sizes)) == [12, 21, 30]


def test_an_id_that_was_corrected_has_one_ready_row(workspace):
    add_memes(workspace, table_of([{"meme_id": each, "boxes": [each]} for each in IDS]))
    fill(workspace, group := new_embedding(workspace), IDS)
    add_memes(workspace, table_of([{"meme_id": "007", "boxes": ["rewritten"]}]), replace=True)
    complete(workspace, *reserve(workspace, group, ["007"], texts=["rewritten"]))
    publish(workspace, group)
    memes = by_id(workspace.url, "minilm")
    assert sorted(memes.meme_id.values) == IDS
    np.testing.assert_array_equal(memes.caption.sel(meme_id=["007"]), vectors_of(["rewritten"]))


def test_a_publication_that_was_overtaken_leaves_the_newer_state(workspace, monkeypatch):
    first, second = reserve(workspace, group := new_embedding(workspace), IDS)
    complete(workspace, first)

    def write_late(key, data, write=workspace.write):
        if key.startswith("features.zarr/"):
            monkeypatch.undo()
            complete(workspace, second)
        write(key, data)

    monkeypatch.setattr(workspace, "write", write_late)
    publish(workspace, group)
    np.testing.assert_array_equal(open_features(workspace.url).matrix("minilm", IDS), vectors_of(IDS))


def test_a_mark_describes_the_vectors_of_the_attempt_that_stored_them(workspace):
    group = new_embedding(workspace)
    [shard] = reserve(workspace, group, IDS, workers=1)
    complete(workspace, shard, failing={"003"})
    workspace.delete(group.rows.mark_key(shard.number))  # as if killed between the two writes
    complete(workspace, shard)
    assert ledger_rows(workspace, group).dropna(subset="reason")["id"].tolist() == ["003"]


def test_a_reservation_that_loses_a_race_takes_no_rows(workspace):
    group = new_embedding(workspace)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: reserve(workspace, group, [f"own{n}", "shared"]), range(4)))
    assert sorted(ledger_rows(workspace, group)["id"]) == ["own0", "own1", "own2", "own3", "shared"]


def test_a_large_job_is_reserved_in_several_files_and_outlives_a_rival(workspace, monkeypatch):
    monkeypatch.setattr("memetrics.features.store.ledger.RESERVATION_ROWS", 128)
    monkeypatch.setattr("memetrics.features.store.publish._INDEX_CHUNK_ROWS", 100)
    group, ids, create = new_embedding(workspace), [f"{n:03}" for n in range(300)], workspace.create

    def create_after_a_rival(key, data):
        if key.endswith("manifest/000001.json"):
            monkeypatch.setattr(workspace, "create", create)
            fill(workspace, group, ["rival"])
        return create(key, data)

    monkeypatch.setattr(workspace, "create", create_after_a_rival)
    fill(workspace, group, ids)
    assert len(workspace.keys(group.rows.reservations)) == 4
    assert sorted(ledger_rows(workspace, group)["id"]) == [*ids, "rival"]
    np.testing.assert_array_equal(open_features(workspace.url).matrix("minilm", ids), vectors_of(ids))
    np.testing.assert_array_equal(by_id(workspace.url, "minilm").caption.sel(meme_id=ids), vectors_of(ids))


def test_groups_published_at_once_all_reach_the_root(workspace):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: fill(workspace, new_embedding(workspace, name), IDS), "abc"))
    assert open_features(workspace.url).matrix("a+b+c", IDS).shape == (12, 24)


@pytest.mark.parametrize("harm", ["flip a bit", "delete"])
def test_a_harmed_shard_is_an_error_and_never_a_vector(workspace, harm):
    group = new_embedding(workspace)
    fill(workspace, group, IDS)
    key = group.rows.shard_key(0)
    data = bytearray(workspace.read(key))
    data[5] ^= 1
    workspace.write(key, bytes(data)) if harm == "flip a bit" else workspace.delete(key)
    with pytest.raises(MissingVectorsError, match="verify --repair"):
        open_features(workspace.url).matrix("minilm", IDS)


def test_missing_ids_are_named_with_the_command_that_fills_them(workspace):
    fill(workspace, new_embedding(workspace), IDS)
    features = open_features(f"{workspace.url}/features.zarr")
    with pytest.raises(MissingVectorsError, match=r"1 of 2 .*'7'.*`memetrics embed --encoder minilm -w "):
        features.matrix("minilm", ["007", "7"])
    for ids in ([7], "007"):
        with pytest.raises(InputError, match="Ids are strings, and several come in a list"):
            features.matrix("minilm", ids)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("minilm-incongruity", "one space"),
        ("minilm-other", "one space"),
        ("minilm+clip-full", "embed --encoder clip`"),
        ("minilm-upper", "--view upper"),
        ("minlm", "Did you mean 'minilm'"),
    ],
)
def test_recipes_that_cannot_be_built_say_why(workspace, recipe, message):
    for name in ("minilm", "other"):
        fill(workspace, new_embedding(workspace, name), IDS)
    with pytest.raises(InputError, match=message):
        open_features(workspace.url).matrix(recipe, IDS)


def test_reading_needs_only_the_base_install(workspace):
    fill(workspace, new_embedding(workspace), IDS)
    program = f"""
import sys
sys.modules |= dict.fromkeys(["torch", "dask", "distributed", "PIL", "sklearn", "matplotlib", "jinja2"])
from memetrics.features import open_features
from memetrics.jobs import status
print(open_features({workspace.url!r}).matrix("minilm", ["007"])[0, 0])
print(status({workspace.url!r}).encoders["minilm"].embedded)
"""
    first, embedded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert (np.float32(first), embedded) == (vectors_of(["007"])[0, 0], "12")


@given(st.lists(st.integers(0, 699), max_size=40))
def test_rows_read_as_zarr_reads_them(chunked, rows):
    workspace, axis, seals = chunked
    expected = zarr.open_array(workspace.url_of("features.zarr/minilm/caption"))[:][rows]
    np.testing.assert_array_equal(read_rows(workspace, axis, seals, np.array(rows, int)), expected)


@pytest.mark.parametrize("place", [0, 3000, -70, -30, -1])
def test_a_flipped_bit_in_a_chunk_a_seal_or_an_index_never_gives_a_wrong_vector(chunked, workspace, place):
    source, axis, seals = chunked
    data = bytearray(source.read(axis.shard_key(0)))
    data[place] ^= 1
    workspace.write(axis.shard_key(0), bytes(data))
    assert not np.isnan(read_rows(source, axis, seals, np.arange(192))).any()
    assert np.isnan(read_rows(workspace, axis, seals, np.arange(192))).all()


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    """Shards of four chunks, partly filled, one of them with a chunk in which every row failed."""
    workspace = Workspace(tmp_path_factory.mktemp("chunked"))
    workspace.initialize()
    group = create_embedding(
        workspace, replace(Embedding.plan(EncoderSpec.parse("minilm")), width=WIDTH, shard_rows=256)
    )
    ids = [f"{number:03d}" for number in range(600)]
    for shard in reserve(workspace, group, ids, workers=1):
        complete(workspace, shard, failing=ids[264:328])
    publish(workspace, group)
    ledger = Ledger(workspace, group)
    own = ledger.reservations(group.rows)
    return workspace, group.rows, seals_of(group.rows, ledger.read(own))
