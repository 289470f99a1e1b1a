"""Looking up a few memes costs their row groups, and not the corpus."""

import io
import random
from contextlib import contextmanager

import pytest

from memetrics.corpus.changes import add_memes
from memetrics.corpus.images import store_image
from memetrics.corpus.memes import Corpus
from memetrics.corpus.schema import table_of
from memetrics.corpus.shown import memes_by_id
from memetrics.features import open_features
from memetrics.storage.errors import InputError
from memetrics.storage.workspace import Workspace
from tests.support.data import picture

ROW_GROUP_ROWS, ROW_GROUPS = 50, 20
FOOTERS_AND_IDS = 0.04  # of the bytes, which is less than one row group
IDS = [f"m{number}" for number in range(ROW_GROUP_ROWS * ROW_GROUPS)]


@pytest.fixture
def revised(workspace, monkeypatch):
    """One file of many row groups, and two later ones. Returns the id of the image that m7 ends with."""
    monkeypatch.setattr("memetrics.storage.parquet._ROW_GROUP_ROWS", ROW_GROUP_ROWS)
    noise, image_id = random.Random(0), store_image(workspace, picture(0))
    add_memes(workspace, table_of([{"meme_id": each, "boxes": [noise.randbytes(5000).hex()]} for each in IDS]))
    add_memes(workspace, table_of([{"meme_id": each, "template": "named later"} for each in ("m7", "m500")]))
    add_memes(workspace, table_of([{"meme_id": "m7", "rendered_id": image_id}, {"meme_id": "new", "boxes": ["a"]}]))
    return image_id


@pytest.fixture
def share_read(workspace, revised, monkeypatch):
    """Tells what share of the corpus's bytes has been read."""
    counts, total = [], sum(len(workspace.read(key)) for key in Corpus(workspace).stamp)

    class Counting(io.BytesIO):
        def read(self, size=-1):
            counts.append(len(data := super().read(size)))
            return data

    @contextmanager
    def counting_open(self, key):
        yield Counting(self.read(key))

    monkeypatch.setattr(Workspace, "open", counting_open)
    return lambda: sum(counts) / total


@pytest.mark.parametrize("ids", [[], ["absent"], ["m49", "m50", "m50", "m999"], ["new", "m7", "m8", "m500"], IDS])
def test_each_known_id_gives_its_latest_row_in_stored_order(workspace, revised, ids):
    memes = (
        Corpus(workspace).read(["template", "template_id", "rendered_id", "boxes", "generated_by_model"]).to_pylist()
    )
    expected = [meme | {"positions": ()} for meme in memes if meme["meme_id"] in ids]
    assert list(memes_by_id(workspace, iter(ids)).values()) == expected


def test_only_the_row_groups_of_the_wanted_memes_are_read(workspace, share_read):
    assert set(memes_by_id(workspace, ["m0", "m999"])) == {"m0", "m999"}
    assert 1 / ROW_GROUPS < share_read() < 2 / ROW_GROUPS + FOOTERS_AND_IDS


def test_the_row_that_a_revision_replaced_is_not_read(workspace, revised, share_read):
    meme = memes_by_id(workspace, ["m7"])["m7"]
    assert (meme["template"], meme["rendered_id"]) == ("named later", revised)
    assert share_read() < 1 / ROW_GROUPS


def test_a_picture_or_its_refusal_does_not_read_the_corpus(workspace, share_read):
    features = open_features(workspace.url)
    assert features.picture("m7").size == (96, 64)
    with pytest.raises(InputError, match=r"No meme in .* has the id 'absent'\. `features\.ids\(\)` lists them\."):
        features.picture("absent")
    assert share_read() < FOOTERS_AND_IDS


@pytest.mark.parametrize(("meme", "message"), [("m0", "has no memes yet"), (7, "Ids are strings")])
def test_an_empty_workspace_and_a_number_for_an_id_are_named(workspace, meme, message):
    with pytest.raises(InputError, match=message):
        open_features(workspace.url).picture(meme)
