"""Synthetic memes are taken apart, with the real OCR, and held against what they were made of."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from memetrics import jobs
from memetrics.corpus.images import load_image
from memetrics.corpus.memes import Corpus
from memetrics.corpus.positions import read_positions
from memetrics.features import open_features
from memetrics.jobs import InputError, TemplatesSettings, Workspace, recover_templates
from tests.support.data import write_csv
from tests.support.files import sha
from tests.support.scenes import TOP_AND_BOTTOM, macro, recompressed, scene, stacked, written

PETS = written(scene(3), (150, 150), "PET SHOP", 22, "yellow")
CAPTIONS = {
    "pets/cats.png": ["I LIKE CATS", "THEY LIKE FISH"],
    "pets/dogs.png": ["DOGS ARE GOOD", "AND THEY BARK"],
    "pets/mice.png": ["WHAT ABOUT MICE"],
    "pets/birds.png": ["", "BIRDS CAN SING"],
    "pets/frogs.png": ["FROGS JUMP HIGH", "INTO THE POND"],
    "pets/snails.png": ["SNAILS ARE SLOW", "BUT THEY ARRIVE"],
    "work.png": ["ME AT WORK", "ON MONDAY"],
    "home.png": ["ME AT HOME", "ON SUNDAY"],
    "rain.png": ["RAIN ALL DAY", "STAY IN BED"],
    "sun.png": ["SUN IS OUT", "GO FOR A WALK"],
    "alone.png": ["ONE OF A KIND"],
}
SCENES = {"work.png": 5, "home.png": 5, "rain.png": 8, "sun.png": 8, "alone.png": 7}


def memes_in(out):
    return pd.read_csv(out / "memes.csv", index_col="file", keep_default_na=False, converters={"boxes": json.loads})


def error_of(image, true):
    """In grey, since JPEG keeps colours at half the size."""
    return np.abs(np.asarray(image.convert("L"), float) - np.asarray(true.convert("L"))).mean()


@pytest.fixture(scope="module")
def apart(tmp_path_factory, cluster):
    root = tmp_path_factory.mktemp("templates")
    folder = root / "images"
    (folder / "pets").mkdir(parents=True)
    for name, boxes in CAPTIONS.items():
        macro(scene(SCENES[name]) if name in SCENES else PETS, *boxes).save(folder / name)
    written(Image.open(folder / "work.png"), (300, 200), "imgflip.com", 14, "white").save(folder / "work.png")
    recompressed(Image.open(folder / "alone.png"), 40).save(folder / "repost.png")
    scene(17).save(folder / "photo.png")
    (folder / "broken.jpg").write_text("<html>404</html>")
    cache = Workspace(root / "cache")
    summary = recover_templates(cache, TemplatesSettings(folder=folder, out=root / "out"), cluster)
    return SimpleNamespace(folder=folder, cache=cache, out=root / "out", summary=summary, memes=memes_in(root / "out"))


@pytest.fixture
def described(apart, workspace):
    for key in apart.cache.keys("descriptions"):
        workspace.write(key, apart.cache.read(key))
    return workspace


def test_captions_are_read_into_their_boxes_without_watermarks_or_the_templates_own_words(apart):
    assert apart.memes["boxes"][list(CAPTIONS)].to_dict() == CAPTIONS
    assert apart.memes.loc["work.png", "inferred"] == "template template_id boxes"


def test_a_blank_is_the_picture_that_the_memes_were_drawn_on(apart):
    assert set(apart.memes["template"].filter(like="pets/")) == {"pets"}
    blank = Image.open(apart.out / "blanks/pets.jpg")
    true = macro(PETS, "")
    assert error_of(blank, true) < error_of(Image.open(apart.folder / "pets/mice.png"), true) / 2
    assert error_of(blank.crop((140, 145, 260, 180)), true.crop((140, 145, 260, 180))) < 6  # the sign


def test_positions_lie_in_the_true_boxes(apart):
    learnt = pd.read_csv(apart.out / "positions.csv").query("template == 'pets'")
    assert list(learnt["box"]) == [1, 2]
    for box, true in zip(learnt.itertuples(), TOP_AND_BOTTOM, strict=True):
        assert true.y <= box.y < box.y + box.height <= true.y + true.height
        assert (box.x + box.width / 2, box.style) == (pytest.approx(0.5, abs=0.02), "outlined")


def test_a_lone_meme_a_photo_and_a_broken_file_each_say_what_they_lack(apart):
    rows = apart.memes.loc[["alone.png", "repost.png", "photo.png", "broken.jpg"]]
    assert set(rows["template"]) == {""}
    assert list(rows["boxes"]) == [["ONE OF A KIND"], ["ONE OF A KIND"], [], []]
    assert [note.split(":")[0] for note in rows["note"]] == [*["no blank"] * 3, "it is a web page, not an image"]
    summary = apart.summary
    assert (summary.templates, summary.memes, summary.without_blank, summary.failed) == (3, 13, 3, 1)


def test_import_and_positions_take_the_output_as_it_is(apart, workspace, cluster):
    imported = jobs.import_memes(workspace, jobs.ImportSettings(source=apart.out / "memes.csv"), cluster)
    assert imported.rejected == 2  # the photo and the broken file
    placed = jobs.add_positions(workspace, jobs.PositionsSettings(file=apart.out / "positions.csv"))
    birds = Corpus(workspace).find(["pets/birds.png"], ["template_id", "boxes", "inferred"])["pets/birds.png"]
    assert (birds["boxes"], birds["template_id"]) == (["", "BIRDS CAN SING"], sha(apart.out / "blanks/pets.jpg"))
    assert (birds["inferred"], placed.templates, placed.boxes) == ("template template_id boxes", 3, 6)


def test_a_matching_reference_is_used_as_it_is_and_gives_its_name(apart, described, cluster, tmp_path):
    for folder in ("new", "known"):
        (tmp_path / folder).mkdir()
    shutil.copy(apart.folder / "alone.png", tmp_path / "new")
    scene(7).resize((500, 400)).save(tmp_path / "known/Lone Wolf.webp")
    settings = TemplatesSettings(folder=tmp_path / "new", out=tmp_path / "out", references=[tmp_path / "known"])
    assert recover_templates(described, settings, cluster).described == 1
    assert memes_in(tmp_path / "out").loc["alone.png", ["template", "boxes"]].tolist() == [
        "Lone Wolf",
        ["ONE OF A KIND"],
    ]
    assert sha(tmp_path / "out/blanks/Lone Wolf.webp") == sha(tmp_path / "known/Lone Wolf.webp")


def test_new_memes_fit_the_names_and_boxes_of_an_earlier_run(apart, described, cluster, tmp_path):
    (tmp_path / "new").mkdir()
    shutil.copy(apart.folder / "pets/birds.png", tmp_path / "new")
    settings = TemplatesSettings(folder=tmp_path / "new", out=tmp_path / "out", references=[apart.out / "blanks"])
    recover_templates(described, settings, cluster)
    assert memes_in(tmp_path / "out").loc["birds.png", ["template", "boxes"]].tolist() == [
        "pets",
        ["", "BIRDS CAN SING"],
    ]
    earlier, now = (
        pd.read_csv(out / "positions.csv").query("template == 'pets'") for out in (apart.out, tmp_path / "out")
    )
    assert earlier.to_dict("records") == now.to_dict("records")


def test_a_blank_that_people_gave_gets_no_guessed_positions(apart, described, cluster, tmp_path):
    PETS.save(tmp_path / "pets.png")
    rows = [{"id": "typed", "image": "pets.png", "text": "hello"}, {"id": "found", "rendered": "birds.png"}]
    shutil.copy(apart.folder / "pets/birds.png", tmp_path)
    jobs.import_memes(described, jobs.ImportSettings(source=write_csv(tmp_path / "memes.csv", rows)), cluster)
    recover_templates(described, TemplatesSettings(), cluster)
    found, typed = Corpus(described).read().sort_by("meme_id").to_pylist()
    assert (found["template_id"], found["boxes"]) == (typed["template_id"], ["", "BIRDS CAN SING"])
    assert read_positions(described) == {}


def test_a_collage_does_not_give_one_templates_memes_the_blank_of_another(apart, described, cluster, tmp_path):
    (tmp_path / "new").mkdir()
    for name in ("work.png", "home.png", "rain.png", "sun.png"):
        shutil.copy(apart.folder / name, tmp_path / "new")
    stacked(scene(5), scene(8)).save(tmp_path / "new/both.png")
    recover_templates(described, TemplatesSettings(folder=tmp_path / "new", out=tmp_path / "out"), cluster)
    work, home, rain, sun = memes_in(tmp_path / "out")["template"][["work.png", "home.png", "rain.png", "sun.png"]]
    assert work == home != rain == sun


def test_a_job_takes_finished_memes_to_a_cross_validation_by_template(apart, described, cluster, tmp_path, tiny_clip):
    names = [name for name in CAPTIONS if name != "alone.png"]
    write_csv(
        tmp_path / "labels.csv",
        [{"file": name.removesuffix(".png"), "label": number % 2} for number, name in enumerate(names)],
    )
    (tmp_path / "job.toml").write_text(
        f"""
        steps = [
            {{ run = "import", source = "{apart.folder}", finished = true, read_captions = true }},
            {{ run = "labels", file = "labels.csv", name = "funny" }},
            {{ run = "embed", encoders = ["clip={tiny_clip}"] }},
            {{ run = "templates", out = "out" }},
            {{ run = "embed", encoders = ["clip={tiny_clip}"] }},
            {{ run = "cv", labels = "funny", models = ["clip-incongruity+clip-context"], head = "linear", folds = 3 }},
        ]
        """
    )
    jobs.run_job(tmp_path / "job.toml", described, cluster)
    memes = {row["file"]: row for row in Corpus(described).read().to_pylist()}
    cats = memes["pets/cats.png"]
    assert (cats["rendered_id"], cats["boxes"]) == (sha(apart.folder / "pets/cats.png"), CAPTIONS["pets/cats.png"])
    assert error_of(load_image(described, cats["template_id"]), macro(PETS, "")) < 4
    assert len(read_positions(described)[cats["template_id"]]) == 2
    assert memes_in(tmp_path / "out")["boxes"][list(CAPTIONS)].to_dict() == CAPTIONS

    # The vectors of the finished images, from before, have made way for that of the blank.
    first, second = open_features(described.url).matrix(
        "clip-template", [cats["meme_id"], memes["pets/dogs.png"]["meme_id"]]
    )
    assert np.array_equal(first, second)
    [name] = described.folders("experiments")
    folds = pd.read_parquet(described.url_of(f"experiments/{name}/predictions.parquet"))
    assert sorted(folds.groupby("fold")["meme_id"].nunique()) == [2, 2, 6]


def test_a_new_meme_joins_a_known_template_and_keeps_what_people_gave(apart, described, cluster, tmp_path):
    def add(name, *rows):
        table = write_csv(tmp_path / name, rows)
        jobs.import_memes(described, jobs.ImportSettings(source=table, images=apart.folder, finished=True), cluster)
        return recover_templates(described, TemplatesSettings(), cluster)

    add("first.csv", {"id": "cats", "image": "pets/cats.png"}, {"id": "dogs", "image": "pets/dogs.png"})
    before = Corpus(described).read().sort_by("meme_id").to_pylist()
    summary = add(
        "second.csv",
        {"id": "new", "image": "pets/birds.png"},
        {"id": "typed", "image": "pets/mice.png", "text": "Mice?"},
    )
    cats, dogs, new, typed = Corpus(described).read().sort_by("meme_id").to_pylist()
    assert ([cats, dogs], summary.described, summary.memes) == (before, 1, 4)  # only the blank was new to it
    assert (new["template_id"], new["boxes"]) == (cats["template_id"], ["", "BIRDS CAN SING"])
    assert (typed["template_id"], typed["boxes"], typed["inferred"]) == (
        cats["template_id"],
        ["Mice?"],
        "template template_id",
    )


def test_a_lone_meme_stays_a_finished_image_and_a_second_run_changes_nothing(apart, described, cluster, tmp_path):
    (tmp_path / "few").mkdir()
    for name in ("alone.png", "work.png", "home.png"):
        shutil.copy(apart.folder / name, tmp_path / "few")
    jobs.import_memes(described, jobs.ImportSettings(source=tmp_path / "few"), cluster)
    summary = recover_templates(described, TemplatesSettings(), cluster)
    assert ("not finished" in str(summary), summary.without_blank) == (True, 1)
    assert jobs.make_set(described, jobs.SetSettings(name="on-blanks", where="not finished")).memes == 2
    version = Corpus(described).version
    again = recover_templates(described, TemplatesSettings(), cluster)
    assert (str(again), Corpus(described).version) == (str(summary), version)


@pytest.mark.parametrize(("out", "advice"), [("images/out", "lies inside"), ("earlier", "would overwrite")])
def test_the_output_stays_apart_from_the_input(tmp_path, out, advice):
    for folder in ("images", "earlier/blanks"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "one.png").touch()
    settings = TemplatesSettings(
        folder=tmp_path / "images", out=tmp_path / out, references=[tmp_path / "earlier/blanks"]
    )
    with pytest.raises(InputError, match=advice):
        recover_templates(None, settings)
