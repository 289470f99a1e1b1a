import pandas as pd
import pytest

from memetrics.features import open_features
from memetrics.jobs import FilterSettings, InputError, LabelsSettings, add_labels, filter_memes
from tests.support.data import import_rows


@pytest.fixture
def run(workspace, cluster, tmp_path):
    import_rows(workspace, cluster, tmp_path, [{"id": name, "caption": name} for name in ("007", "7", "a", "b")])

    def run(text, **settings):
        (tmp_path / "labels.csv").write_text(text)
        summary = add_labels(workspace, LabelsSettings(file=tmp_path / "labels.csv", name="humor", **settings))
        stored = pd.read_parquet(workspace.url_of("labels/humor.parquet")).dropna(subset="label")
        return summary, dict(zip(stored["meme_id"], stored["label"], strict=True))

    return run


def test_scores_at_the_threshold_get_a_class(workspace, run):
    summary, labels = run("id;score\n007;0,5\n7;-0,5\na;0,49\nnobody;1\n")
    assert labels == {"007": 1, "7": 0}
    assert (summary.labelled, summary.unknown, summary.unclassified) == (2, 1, 1)
    assert open_features(workspace.url).ids("humor") == ["007", "7"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, {"a": 1, "b": 0}), ({"threshold": 0.3}, {"a": 0, "b": 1}), ({"columns": {"score": "bws"}}, {"b": 1})],
)
def test_a_class_column_wins_unless_scores_are_asked_for(run, settings, expected):
    header = "bws" if "columns" in settings else "bws_score"
    assert run(f"id,{header},humor_class\na,-0.4,yes\nb,0.9,no\n", **settings)[1] == expected


def test_ratings_get_their_classes_from_a_midpoint(run):
    ratings = "id,rating\n007,1\n7,3\na,3.5\nb,5\n"
    assert "run from 1 to 5, with a median of 3.25: set --midpoint" in str(run(ratings)[0])
    assert run(ratings, midpoint=3)[1] == {"007": 0, "a": 1, "b": 1}
    assert run("id,score\na,0.7\nb,0.3\n7,0.69\n", midpoint=0.5, threshold=0.2)[1] == {"a": 1, "b": 0}


@pytest.mark.parametrize("values", [(1, 2, 4, 5), (1, -1, 1, -1), (0, 1, 2, 3), (1, 2, 1, 2)])
def test_ratings_are_not_read_as_classes(workspace, run, values):
    run("id,label\na,1\nb,0\n")
    with pytest.raises(
        InputError, match=f"(?s)runs from {min(values)} to {max(values)}.*--column score=label --threshold"
    ):
        run("id,label\n007,{}\n7,{}\na,{}\nb,{}\n".format(*values))
    assert open_features(workspace.url).ids("humor") == ["a", "b"]


def test_a_stray_number_costs_only_its_row(run):
    assert run("id,label\n007,1\n7,0\na,11\nb,0\n")[1] == {"007": 1, "7": 0, "b": 0}


def test_contradictions_and_odd_values_are_rejected(run):
    summary, labels = run("id,label\na,1\na,0\nb,maybe\n7,1\n7,1\n007,0\n")
    assert (labels, summary.rejected) == ({"7": 1, "007": 0}, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\n", "--column label=HEADER"),
        ("x,label\na,1\n", "--column meme_id=HEADER"),
        ("id,label\nnobody,1\n", "No meme has the id 'nobody'"),
        ("id,score\na,0.1\nb,-0.2\n", "run from -0.2 to 0.1"),
        ("id,label\na,0.7\n", "--column score=label"),
    ],
)
def test_useless_files_are_refused(run, text, message):
    with pytest.raises(InputError, match=message):
        run(text)


def test_a_filter_cannot_take_the_set_of_some_labels(workspace, cluster, run):
    run("id,label\na,1\nb,0\n")
    with pytest.raises(InputError, match="another name"):
        filter_memes(workspace, FilterSettings(name="humor", min_captions=0), cluster)
