import pandas as pd
import pytest

from memetrics.features import open_features
from memetrics.jobs import Cluster, FilterSettings, InputError, filter_memes
from tests.support.data import import_rows

CAPTIONS = {
    "best": ("a class act", "in Scunthorpe"),
    "copy": ("A class act!", "In Scunthorpe."),
    "single": ("just one box", ""),
    "masked": ("oh", "s**t"),
    "spanish": ("cuando tu madre te dice", "que ya es hora de dormir"),
    "accent": ("café", "time"),
    "rude": ("oh", "shit"),
    "empty": ("", ""),
}


@pytest.fixture
def run(workspace, cluster, tmp_path):
    rows = [
        {"id": name, "template": "big", "upper": upper, "lower": lower, "votes": 100 - place}
        for place, (name, (upper, lower)) in enumerate(CAPTIONS.items())
    ]
    import_rows(
        workspace, cluster, tmp_path, [*rows, {"id": "lone", "template": "small", "upper": "hi", "lower": "there"}]
    )
    return lambda **settings: filter_memes(workspace, FilterSettings(**settings), cluster)


def reasons(workspace):
    return dict(pd.read_parquet(workspace.url_of("filters/filtered.parquet")).to_numpy())


def test_every_dropped_meme_has_its_reason(workspace, run):
    summary = run(min_captions=4, top=2)
    assert open_features(workspace.url).ids("filtered") == ["best", "copy"]
    assert reasons(workspace) == {
        "accent": "not_ascii",
        "rude": "profanity",
        "empty": "no_caption",
        "lone": "small_template",
        **dict.fromkeys(["single", "masked", "spanish"], "not_in_top"),
    }
    assert (list(summary.funnel().values()), summary.templates) == ([9, 8, 7, 6, 5, 2], 1)


def test_the_options(workspace, run):
    run(min_captions=0, drop_duplicates=True, require_both=True, catch_disguised=True, english_only=True)
    assert {name: reasons(workspace)[name] for name in ("copy", "single", "masked", "spanish")} == {
        "copy": "duplicate",
        "single": "lacks_upper_or_lower",
        "masked": "disguised_profanity",
        "spanish": "not_english",
    }


@pytest.mark.parametrize(("option", "dropped"), [("words", {"single"}), ("extra_words", {"single", "rude"})])
def test_word_lists_replace_or_extend(workspace, run, tmp_path, option, dropped):
    (tmp_path / "words.txt").write_text("# mine\nONE  BOX\n", encoding="utf-16")
    run(min_captions=0, **{option: tmp_path / "words.txt"})
    assert {name for name, reason in reasons(workspace).items() if reason == "profanity"} == dropped


def test_an_empty_result_names_the_option_and_keeps_the_old_set(workspace, run):
    run(min_captions=4)
    with pytest.raises(InputError, match="--min-captions"):
        run(min_captions=5)
    assert len(open_features(workspace.url).ids("filtered")) == 5


def test_revised_votes_count_and_a_finished_filter_is_not_redone(workspace, cluster, run, tmp_path):
    first, no_cluster = run(min_captions=1, top=1), Cluster("absent.json")
    assert filter_memes(workspace, FilterSettings(min_captions=1, top=1), no_cluster) == first
    with pytest.raises(InputError, match="no scheduler file"):
        filter_memes(workspace, FilterSettings(min_captions=1, top=2), no_cluster)
    import_rows(workspace, cluster, tmp_path, [{"id": "single", "upper": "just one box", "votes": 500}])
    assert run(min_captions=1, top=1).memes == 9
    assert open_features(workspace.url).ids("filtered") == ["single"]


def test_a_set_can_be_filtered_further(run):
    run(min_captions=1)
    assert run(set="filtered", name="best", min_captions=0, top=1).funnel()["all memes"] == 5


@pytest.mark.parametrize(
    ("upper", "settings", "advice"),
    [("é", {}, "not_ascii. Use --no-ascii-only"), ("one", {"require_both": True}, "Leave out --require-both")],
)
def test_a_rule_that_drops_everything_says_how_to_turn_it_off(workspace, cluster, tmp_path, upper, settings, advice):
    import_rows(workspace, cluster, tmp_path, [{"id": "only", "upper": upper}])
    with pytest.raises(InputError, match=advice):
        filter_memes(workspace, FilterSettings(**settings), cluster)
