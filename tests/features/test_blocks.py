import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import NearestNeighbors

from memetrics.analysis.humor.context import FEW
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features import MemetricsError, MissingVectorsError, open_features
from memetrics.jobs import Workspace
from tests.support.store import WIDTH, fill, new_embedding, vectors_of

SIZES = {"large": 60, "alike": 40, "unlike": 40, "small": 4, "lone": 1}
IDS = {name: [f"{name}-{n}" for n in range(size)] for name, size in SIZES.items()}
EVERY = [each for ids in IDS.values() for each in ids]


def planted(ids):
    """The captions of `small` resemble those of `alike`."""
    centres = {"alike": 3, "small": 3, "unlike": -3}
    return vectors_of(ids) + np.array([centres.get(each.split("-")[0], 0) for each in ids], "f")[:, None]


def build(workspace, embedded=EVERY, order=1, prefix="", votes=0):
    rows = [
        {"meme_id": prefix + each, "template": each.split("-")[0], "boxes": [each], "votes": votes * n, "views": votes}
        for n, each in enumerate(EVERY[::order])
    ]
    add_memes(workspace, table_of(rows))
    make = lambda ids: planted([each.removeprefix(prefix) for each in ids])  # noqa: E731
    fill(workspace, new_embedding(workspace), [prefix + each for each in embedded], make)
    return open_features(workspace.url)


def test_context_sets_a_caption_against_all_the_others_on_its_template(workspace):
    own, *others = planted(IDS["large"])
    likeness = np.sort(cosine_similarity([own], others)[0])[::-1]
    mean = np.mean(others, axis=0)
    expected = [*(own - mean), cosine_similarity([own], [mean])[0, 0], *(likeness[:n].mean() for n in (1, 5, 25))]
    np.testing.assert_allclose(build(workspace).matrix("context", ["large-0"])[0], expected, atol=1e-5)


def test_crowd_counts_the_captions_that_have_this_one_among_their_nearest(workspace):
    distances, places = NearestNeighbors(metric="cosine").fit(planted(IDS["large"])).kneighbors(n_neighbors=59)
    found, counts = build(workspace).matrix("crowd", ["large-0", "lone-0"]), [1, 3, 10, 30, 59]
    chosen_by = [np.log1p((places[:, :count] == 0).sum()) for count in counts]
    density = [1 - distances[places[0, :count], :10].mean() for count in counts]
    beyond = [max(1 - distances[0, :count].mean() - knee / 10, 0) for count in counts for knee in range(4, 10)]
    np.testing.assert_allclose(found, [[*chosen_by, *density, *beyond], [0] * 40], atol=1e-5)


def test_a_small_template_shrinks_toward_a_similar_one(workspace):
    features = build(workspace)
    [mean] = planted(["small-0"]) - features.matrix("context", ["small-0"])[:, :WIDTH]
    borrowed = (FEW * mean - planted(IDS["small"][1:]).sum(axis=0)) / (FEW - 3)
    np.testing.assert_allclose(borrowed, planted(IDS["alike"]).mean(axis=0), atol=0.3)
    assert np.isfinite(features.matrix("context", ["lone-0"])).all()


def test_no_block_sees_votes_views_ids_row_order_or_the_other_memes_asked_for(workspace, tmp_path):
    recipe = "context+plain+words+echo+phrases+crowd"
    first = build(workspace)
    (other := Workspace(tmp_path / "other")).initialize()
    second = build(other, order=-1, prefix="x", votes=7)
    whole = first.matrix(recipe, EVERY)
    np.testing.assert_allclose(second.matrix(recipe, [f"x{each}" for each in EVERY]), whole, atol=1e-6)
    np.testing.assert_allclose(first.matrix(recipe, EVERY[::-7]), whole[::-7], atol=1e-6)


def test_context_does_not_make_do_with_the_memes_that_happen_to_be_embedded(workspace):
    with pytest.raises(MissingVectorsError, match="without --set"):
        build(workspace, embedded=IDS["large"][:50]).matrix("context", ["large-0"])


def test_echo_counts_the_other_captions_of_the_template_that_share_the_wording(workspace):
    texts = {"own": "Red dot again", **dict.fromkeys(map(str, range(9)), "red"), "twin": "a RED dot!"}
    rows = [{"meme_id": name, "template": "cat", "boxes": [text]} for name, text in texts.items()]
    others = [{"meme_id": f"x{n}", "template": "cat", "boxes": ["other"]} for n in range(90)]
    far = [{"meme_id": "far", "template": "dog", "boxes": ["again"]}]
    add_memes(workspace, table_of([*rows, *others, *far]))
    words, pairs, _ = open_features(workspace.url).matrix("echo", ["own"]).reshape(3, 2, 10)
    # Of the 100 others, ten have "red", one has "dot" and "red dot", and none has "again".
    np.testing.assert_allclose(words * [[3**0.5], [1]], [np.eye(10)[[8, 6, 0]].sum(axis=0), np.eye(10)[0]], atol=1e-6)
    np.testing.assert_allclose(pairs[0] * 2, np.eye(10)[[8, 6, 0, 0]].sum(axis=0))


def test_written_features_count_what_is_in_the_caption(workspace):
    boxes = [["WHY ME?", "why"], ["me, WHY"], None]
    add_memes(workspace, table_of([{"meme_id": str(n), "boxes": each} for n, each in enumerate(boxes)]))
    plain, words = (open_features(workspace.url).matrix(block, ["0", "1", "2"]) for block in ("plain", "words"))
    np.testing.assert_allclose(np.expm1(plain[:, :5]), [[11, 3, 7, 3, 2], [7, 2, 7, 0, 1], [0] * 5], atol=1e-4)
    np.testing.assert_allclose(words @ words.T, [[1, 1, 0], [1, 1, 0], [0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [("surprise", "embed --encoder surprise"), ("clip-context", "embed --encoder clip`"), ("contxt", "mean 'context'")],
)
def test_a_block_that_is_not_there_names_the_way_to_it(workspace, recipe, message):
    with pytest.raises(MemetricsError, match=message):
        build(workspace).matrix(recipe, EVERY)
