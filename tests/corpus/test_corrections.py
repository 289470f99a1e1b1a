from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.changes import add_memes
from memetrics.corpus.erasure import Captions
from memetrics.corpus.schema import table_of
from memetrics.storage.workspace import Workspace
from tests.corpus.test_revisions import rows, stored

CAT = {"meme_id": "a", "boxes": ["a"], "template": "Cat", "template_id": "1", "template_url": "cat.png"}
DOG = {"meme_id": "b", "boxes": ["b"], "template": "Dog", "template_id": "2"}


@given(st.lists(st.lists(rows, min_size=1, unique_by=lambda row: row["meme_id"]), min_size=1, max_size=4))
def test_replacing_is_updating_a_dictionary(tmp_path_factory, batches):
    workspace = Workspace(tmp_path_factory.mktemp("memes"))
    workspace.initialize()
    model = {}
    for batch in batches:
        before, model = model, model | {row["meme_id"]: model.get(row["meme_id"], {}) | row for row in batch}
        addition = add_memes(workspace, table_of(batch), replace=True)
        assert stored(workspace) == model
        assert addition.revised == sum(model[each] != meme for each, meme in before.items())
        assert set(addition.corrected.to_pylist()) == {
            each for each, meme in before.items() for key in {"boxes", "template_id"} & meme.keys()
            if meme[key] != model[each][key]
        }  # fmt: skip


def corrected(workspace, *offered):
    add_memes(workspace, table_of([CAT | {"inferred": "template_id boxes"}, DOG]))
    addition = add_memes(workspace, table_of([{"meme_id": "a"} | each for each in offered]), replace=True)
    return stored(workspace)["a"], addition


def test_a_known_name_moves_a_meme_to_that_template_and_its_old_url_goes(workspace):
    meme, _ = corrected(workspace, {"template": "Dog"})
    assert meme == {"meme_id": "a", "boxes": ["a"], "template": "Dog", "template_id": "2", "inferred": "boxes"}


def test_an_unknown_name_renames_and_a_typed_caption_is_no_longer_the_machines(workspace):
    meme, _ = corrected(workspace, {"template": "Kitten", "boxes": ["typed"]})
    assert meme == CAT | {"template": "Kitten", "boxes": ["typed"], "inferred": "template_id"}


def test_two_corrections_of_one_meme_still_conflict(workspace):
    meme, addition = corrected(workspace, {"boxes": ["one"]}, {"boxes": ["two"]})
    assert (meme["boxes"], addition.conflicts.tolist()) == (["one"], [False, True])


def test_a_picture_that_changes_without_replace_counts_as_corrected(workspace):
    add_memes(workspace, table_of([{"meme_id": "a", "boxes": ["a"], "template_id": "0", "rendered_id": "1"}]))
    finished = table_of([{"meme_id": "a", "boxes": ["a"], "rendered_id": "0", "_finished": True}])
    assert add_memes(workspace, finished).corrected.to_pylist() == ["a"]


def test_captions_are_found_by_whole_words_in_any_spelling():
    captions = Captions([["Don't PANIC", "42!"], ["笑い 🙂だ"], ["", "..."], None])
    found = ["<b>don't  panic</b>; 42", "42 | DON'T\nPANIC", "a笑い🙂だb"]
    others = ["don't panic", "don't panic 421", "...", "笑"]
    assert [captions.are_in(text) for text in found + others] == [True] * 3 + [False] * 4
