import hashlib
import json
import shlex

import pandas as pd
import pytest

from memetrics.corpus.memes import Corpus
from memetrics.jobs import InputError
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows, picture, real_data, write_csv


def memes(workspace):
    return {meme["meme_id"]: meme for meme in Corpus(workspace).read().to_pylist()}


def rejects(workspace):
    return pd.read_parquet(workspace.url_of("rejected")).sort_values("line")


def test_a_table_keeps_its_text_its_further_columns_and_its_images(workspace, bring, tmp_path):
    (tmp_path / "blanks").mkdir()
    (tmp_path / "blanks/Cat.JPG").write_bytes(picture(1))
    rows = [
        {
            "ID": "007",
            "Top Text": "NA",
            "Bottom Text": "null",
            "File": r"C:\pics\cat.jpg",
            "Likes": "1,234",
            "Mood": "x",
        },
        {"ID": "7", "Bottom Text": "only lower", "File": "Cat.JPG"},
        {"ID": "8", "Top Text": "-", "File": "cat"},
    ]
    summary = bring(write_csv(tmp_path / "t.csv", rows), images=tmp_path / "blanks")
    found = memes(workspace)
    assert (summary.rows, summary.added, summary.rejected) == (3, 3, 0)
    assert [found[key]["boxes"] for key in ("007", "7", "8")] == [["NA", "null"], ["", "only lower"], ["-"]]
    assert (found["007"]["votes"], found["007"]["Mood"]) == (1234, "x")
    assert {meme["template_id"] for meme in found.values()} == {hashlib.sha256(picture(1)).hexdigest()}


def test_the_same_rows_add_nothing_and_new_counts_revise(workspace, cluster, tmp_path):
    rows = meme_rows()
    import_rows(workspace, cluster, tmp_path / "a", rows)
    again = import_rows(workspace, cluster, tmp_path / "b", rows[::-1])
    assert (again.added, again.revised, len(workspace.keys("memes"))) == (0, 0, 1)
    rows[0]["votes"] = 99
    assert import_rows(workspace, cluster, tmp_path / "a", rows).revised == 1
    assert memes(workspace)["m0-0"]["votes"] == 99
    assert len(pd.read_parquet(workspace.url_of("memes"))) == 16


def test_images_can_come_later_even_without_ids(workspace, bring, tmp_path):
    table = write_csv(tmp_path / "t.csv", [{"template": "Bad Luck", "caption": "a", "image": "luck.png"}])
    assert "--images" in bring(table).notes[0]
    (tmp_path / "luck.png").write_bytes(picture(1))
    summary = bring(table)
    [meme] = memes(workspace).values()
    assert (summary.added, summary.revised, bool(meme["template_id"])) == (0, 1, True)


def test_other_captions_under_a_known_id_are_refused_with_the_way_out(workspace, cluster, tmp_path):
    rows = meme_rows()
    import_rows(workspace, cluster, tmp_path / "a", rows)
    other = [rows[0] | {"upper": "different"}, rows[1] | {"image": "t2.png"}, rows[2]]
    assert import_rows(workspace, cluster, tmp_path / "b", other).rejected == 2
    assert rejects(workspace)["reason"].str.contains("--id-prefix").all()
    assert memes(workspace)["m0-0"]["boxes"][0] == rows[0]["upper"]
    assert import_rows(workspace, cluster, tmp_path / "b", other, id_prefix="b:").added == 3


def test_bad_rows_are_kept_with_file_line_and_reason(workspace, bring, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/good.png").write_bytes(picture(1))
    (tmp_path / "outside.png").write_bytes(picture(2))
    (tmp_path / "in/page.png").write_text("<html>")
    table = tmp_path / "in/t.csv"
    table.write_text(
        "id,caption,image,votes\n1,a,good.png,1\n2,b,good.png,lots\n3,c,none.png,1\n4,d,page.png,1\n"
        f"5,e,f,good.png,1\n6,g,../outside.png,1\n7,h,{tmp_path}/outside.png,1\n"
    )
    assert bring(table, blanks=True).added == 1
    kept = rejects(workspace)
    assert (kept["line"].tolist(), set(kept["file"])) == ([3, 4, 5, 6, 7, 8], {str(table)})
    for reason, word in zip(
        kept["reason"], ["lots", "not found", "web page", "5 cells", "not found", "not found"], strict=True
    ):
        assert word in reason
    assert json.loads(kept["row"].iloc[0])["caption"] == "b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "--column caption=HEADER"),
        ("caption\n", "no rows"),
        ("caption,votes\na,x\n", "none was imported"),
    ],
)
def test_a_useless_table_is_refused(bring, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        bring(tmp_path / "t.csv")


def test_a_folder_of_images(workspace, bring, tmp_path):
    files = {"a.png": picture(1), "deep/b.jpg": picture(2), "copy.png": picture(1), "broken.gif": b"GIF89a"}
    for name, data in (files | {".DS_Store": b"", "__MACOSX/a.png": b"", "notes.txt": b""}).items():
        (tmp_path / "wild" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "wild" / name).write_bytes(data)
    summary = bring(tmp_path / "wild")
    assert (summary.rows, summary.added, summary.rejected) == (4, 2, 1)
    assert memes(workspace)[hashlib.sha256(picture(2)).hexdigest()[:16]]["file"] == "deep/b.jpg"


def test_a_dump_with_one_bad_file(workspace, bring, tmp_path):
    for folder in ("memes", "templates/img"):
        (tmp_path / "dump" / folder).mkdir(parents=True)
    meme = {
        "post": "https://example.org/i/1e5",
        "metadata": {"views": "1,108", "img-votes": 0},
        "boxes": ["A", "B", "C"],
    }
    (tmp_path / "dump/memes/Cat.json").write_text(json.dumps([meme, {"boxes": []}]))
    (tmp_path / "dump/memes/Dog.json").write_text("[{")
    (tmp_path / "dump/templates/img/Cat.jpg").write_bytes(picture(1))
    assert bring(tmp_path / "dump").rejected == 2
    found = memes(workspace)["1e5"]
    assert (found["boxes"], found["views"], found["votes"], found["template"]) == (["A", "B", "C"], 1108, 0, "Cat")
    assert found["template_id"]


def test_the_labels_command_that_import_prints_works(bring, tmp_path):
    rows = [{"words": f"caption {n}", "Funny Score": n - 1} for n in range(3)]
    _, hint = bring(write_csv(tmp_path / "my memes.csv", rows), columns={"caption": "words"}).notes
    assert memetrics(*shlex.split(hint.partition(": memetrics ")[2])).json["labelled"] == 2


@pytest.mark.parametrize(
    ("source", "images", "count", "templates"),
    [
        ("humor/memes.csv", "humor/templates", 4476, 410),
        ("caption-contest/memes.csv", None, 20100, 134),
        ("memegenerator/library-of-congress.csv", None, 4666, 0),
    ],
)
def test_real_tables_import_as_they_are(workspace, bring, source, images, count, templates):
    summary = bring(real_data(source), images=images and real_data(images))
    found = memes(workspace).values()
    assert (summary.added, summary.rejected) == (count, 0)
    assert len({meme["template"] for meme in found if meme["template_id"]}) == templates
    assert not any("-" in (meme["boxes"] or []) for meme in found if not templates)


def test_a_mended_image_is_taken_by_the_next_run_and_repeats_are_counted(bring, tmp_path):
    (tmp_path / "a.png").write_bytes(picture(1))
    (tmp_path / "b.png").write_text("oops")
    table = write_csv(tmp_path / "t.csv", [{"caption": name, "image": f"{name}.png"} for name in "aab"])
    assert "1 rows repeat" in str(bring(table))
    (tmp_path / "b.png").write_bytes(picture(2))
    assert bring(table).added == 1
