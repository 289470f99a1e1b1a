from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.changes import add_memes
from memetrics.corpus.memes import Corpus
from memetrics.corpus.schema import table_of, template_groups
from memetrics.storage.workspace import Workspace

rows = st.fixed_dictionaries(
    {"meme_id": st.sampled_from(["007", "7", "x"])},
    optional={
        "boxes": st.sampled_from([["a"], ["a", "b"], ["a b"]]),
        "template_id": st.sampled_from(["t1", "t2"]),
        "votes": st.integers(0, 2),
        "note": st.sampled_from(["p", "q"]),
    },
)


def stored(workspace):
    memes = Corpus(workspace).read().to_pylist()
    return {meme["meme_id"]: {key: value for key, value in meme.items() if value is not None} for meme in memes}


@given(st.lists(st.lists(rows, min_size=1, max_size=4), min_size=1, max_size=4))
def test_imports_behave_like_updating_a_dictionary(tmp_path_factory, batches):
    workspace = Workspace(tmp_path_factory.mktemp("memes"))
    workspace.initialize()
    model = {}
    for batch in batches:
        before = {meme_id: dict(meme) for meme_id, meme in model.items()}
        refused = []
        for row in batch:
            meme = model.setdefault(row["meme_id"], {})
            refused.append(any(meme.get(key, row[key]) != row[key] for key in {"boxes", "template_id"} & row.keys()))
            meme |= {} if refused[-1] else row
        addition = add_memes(workspace, table_of(batch))
        assert addition.conflicts.tolist() == refused
        assert addition.added == len(model) - len(before)
        assert addition.revised == sum(model[meme_id] != meme for meme_id, meme in before.items())
        assert stored(workspace) == model


def test_a_name_tells_templates_apart_only_where_a_hash_is_lacking(workspace):
    known = [{"meme_id": "a", "template": "Cat", "template_id": "1"}, {"meme_id": "b", "template": "Cat"}]
    add_memes(workspace, table_of(known))
    renamed = [{"meme_id": name, "template": "Dog", "template_id": "1"} for name in "ab"]
    addition = add_memes(workspace, table_of(renamed))
    assert (addition.conflicts.tolist(), addition.revised) == ([False, True], 0)


def test_writers_at_once_lose_nothing(workspace):
    def add(writer):
        return add_memes(workspace, table_of([{"meme_id": str(writer)}, {"meme_id": "shared"}])).added

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(add, range(6))) == 7
    assert len(Corpus(workspace).revisions()) == 7


def test_a_finished_image_is_never_replaced(workspace):
    for image in "12":
        offered = [{"meme_id": "bare", "rendered_id": image}, {"meme_id": "a", "boxes": ["a"], "rendered_id": image}]
        addition = add_memes(workspace, table_of(offered))
    assert addition.conflicts.tolist() == [True, False]
    assert {meme["rendered_id"] for meme in stored(workspace).values()} == {"1"}


def test_a_meme_without_its_image_is_grouped_with_its_namesakes():
    pairs = [("cat", "1"), ("cat", None), ("dog", "2"), ("dog", "3"), ("dog", None), (None, None)]
    memes = table_of([{"meme_id": "m", "template": name, "template_id": image} for name, image in pairs])
    assert template_groups(memes).to_pylist() == ["1", "1", "2", "3", "name:dog", "meme:m"]
