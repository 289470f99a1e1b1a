"""From rows of labels to the tables that are stored, without a workspace."""

import pyarrow as pa
import pytest

from memetrics.corpus.label_files import LabelRow, LabelRows
from memetrics.corpus.label_matching import Matched
from memetrics.corpus.label_scales import Scale, choose_scale
from memetrics.corpus.label_tables import label_tables
from memetrics.corpus.labelling import ClassRule, label_memes
from memetrics.storage.errors import InputError
from memetrics.storage.tables import Row


def row(meme_id, *labels, score=None, split=None):
    cells = Row(line=2, cells={"id": meme_id})
    return LabelRow("labels.csv", cells, meme_id, None, True, None, labels or None, score, split, None)


def scored(**scores):
    return [row(meme_id, score=score) for meme_id, score in scores.items()]


def classes_of(rows, **options):
    """The class that each row's score gives it. A meme's template is the first letter of its id."""
    ids = [each.meme_id for each in rows]
    groups = pa.table({"meme_id": ids, "group": pa.array([meme_id[0] for meme_id in ids]).dictionary_encode()})
    scale = choose_scale(rows, lambda: groups, **options)
    return {each.meme_id: min(scale.classify(each)) for each in rows if scale.classify(each)}


def labelling_of(rows, only=None):
    file = LabelRows(rows, [], "label", by_score=False, notes=[])
    rule = ClassRule.of_classes(file, {}, are_classes=False)
    return label_memes(file, Matched(rows, [], [], by_file=False), rule, only)


RATINGS = scored(a1=1, a2=2, a3=3, b1=3, b2=4, b3=5)


def test_scores_on_both_sides_of_zero_take_the_papers_scale_and_need_no_templates():
    rows = scored(a=0.5, b=-0.5, c=0.49)
    assert choose_scale(rows, pytest.fail) == Scale(0, 0.5)
    assert classes_of(rows) == {"a": 1, "b": 0}


def test_ratings_on_one_side_of_zero_are_ranked_within_each_template():
    assert classes_of(RATINGS) == {"a1": 0, "a3": 1, "b1": 0, "b3": 1}


def test_a_midpoint_is_used_as_given():
    assert classes_of(RATINGS, midpoint=3, threshold=2) == {"a1": 0, "b3": 1}
    assert set(classes_of(RATINGS, midpoint=0).values()) == {1}


def test_tails_are_those_of_the_chosen_memes():
    assert classes_of(RATINGS, tails=0.1, only={"a1", "a2"}) == {"a1": 0, "a2": 1}


def test_tails_need_two_memes_of_a_template_that_differ():
    rows = scored(a1=2, a2=2, b1=5)
    with pytest.raises(InputError, match="no two on one differ"):
        classes_of(rows, tails=0.1)
    assert classes_of(rows) == {"a1": 1, "a2": 1, "b1": 1}


def test_contradictions_are_rejected_and_memes_outside_the_set_are_counted():
    rows = [row("a", "yes"), row("a", "no"), row("b", "yes"), row("b", "yes"), row("c", "no"), row("d", "no")]
    labelling = labelling_of(rows, only={"a", "b", "c"})
    assert list(labelling.memes) == ["b", "c"]
    assert labelling.class_counts() == {"0": 1, "1": 1}
    assert (labelling.rows, len(labelling.rejects), labelling.outside_set) == (6, 2, 1)


def test_a_meme_cannot_be_in_two_splits():
    with pytest.raises(InputError, match="1 memes are in two splits: the id 'a' is in 'train'"):
        labelling_of([row("a", "yes", split="train"), row("b", "no", split="test"), row("a", "yes", split="test")])


def test_one_table_keeps_an_unlabelled_split_and_drops_empty_rows():
    rows = [row("a", "dog", split="train"), row("b", "cat", split="train"), row("c", split="test"), row("d")]
    tables = label_tables("pets", labelling_of(rows))
    assert tables.classes == ["cat", "dog"]
    assert tables.tables["pets"].to_pydict() == {
        "meme_id": ["a", "b", "c"],
        "label": [1, 0, None],
        "score": [None, None, None],
        "split": ["train", "train", "test"],
    }
    assert tables.notes == ["The split 'test' has no labels. The predict command can answer for it."]


def test_a_split_of_one_class_is_refused():
    rows = [row("a", "dog", split="train"), row("b", "cat", split="train"), row("c", "cat", split="test")]
    with pytest.raises(InputError, match="The split 'test' has only one class, 'cat'"):
        label_tables("pets", labelling_of(rows))


def test_several_classes_a_meme_give_a_table_for_each_class():
    tables = label_tables("pets", labelling_of([row("a", "Big Dog", "cat"), row("b", "cat"), row("c", "Big Dog")]))
    labels = {name: table["label"].to_pylist() for name, table in tables.tables.items()}
    assert labels == {"pets.big-dog": [1, 0, 1], "pets.cat": [1, 1, 0]}
    assert tables.classes == ("0", "1")
