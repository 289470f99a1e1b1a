"""The manual's Python examples run, and `tests/manual` runs its shell examples. `make docs` checks its links."""

import re
import runpy

import pytest

from memetrics.jobs import EmbedSettings, LabelsSettings, RemoveSettings, add_labels, embed, remove, run_job
from tests.support.data import ROOT, import_rows, meme_rows, write_csv

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STORE = ROOT / "docs/store.md"


def examples(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [pytest.param(code, id=page.name) for page in PAGES for code in pattern.findall(page.read_text())]


@pytest.fixture(scope="module")
def project(tmp_path_factory, cluster, tiny_clip, tiny_vilt):
    folder = tmp_path_factory.mktemp("project")
    import_rows(folder / "my-memes", cluster, folder, [row | {"label": row["votes"] % 2} for row in meme_rows()])
    add_labels(folder / "my-memes", LabelsSettings(file=folder / "memes.csv", name="humor"))
    splits = ["train"] * 11 + ["test"] * 4
    rows = [{"id": row["meme_id"], "label": n % 2, "split": splits[n]} for n, row in enumerate(meme_rows())]
    add_labels(folder / "my-memes", LabelsSettings(file=write_csv(folder / "harmful.csv", rows), name="harmful"))
    embed(folder / "my-memes", EmbedSettings(encoders=[f"clip={tiny_clip}", f"vilt={tiny_vilt}", "minilm"]), cluster)
    (folder / "harmeme").symlink_to("my-memes")
    return folder


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(project, code, monkeypatch):
    monkeypatch.chdir(project)
    (project / "example.py").write_text(code)
    runpy.run_path(str(project / "example.py"), run_name="__main__")


def test_the_pandas_recipe_gives_the_memes_as_they_are_now(tmp_path, cluster, monkeypatch):
    workspace = tmp_path / "my-memes"
    import_rows(workspace, cluster, tmp_path, meme_rows(1, 3))
    remove(workspace, RemoveSettings(ids=["m0-0", "m0-2"]))
    remove(workspace, RemoveSettings(ids=["m0-2"], undo=True))
    import_rows(workspace, cluster, tmp_path, [{"id": "m0-1", "caption": "corrected", "by": "me"}], replace=True)
    monkeypatch.chdir(tmp_path)
    [code] = (code for code in re.findall(r"(?s)```python\n(.*?)```", STORE.read_text()) if "import pandas" in code)
    (tmp_path / "example.py").write_text(code)
    memes = runpy.run_path("example.py")["memes"].set_index("meme_id")
    assert sorted(memes.index) == ["m0-1", "m0-2"]
    assert (list(memes.loc["m0-1", "boxes"]), memes.loc["m0-1", "by"]) == (["corrected"], "me")


@pytest.mark.parametrize("code", examples("toml"))
def test_job_examples_are_valid(tmp_path, code):
    (tmp_path / "job.toml").write_text(code)
    (tmp_path / "memes.xlsx").touch()
    (tmp_path / "templates").mkdir()
    assert len(run_job(tmp_path / "job.toml", tmp_path / "workspace", dry_run=True).steps) == code.count("[[steps]]")


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_links_from_outside_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
