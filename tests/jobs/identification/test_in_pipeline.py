import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from memetrics import jobs
from memetrics.corpus.images import load_image
from memetrics.corpus.memes import Corpus
from memetrics.corpus.sets import read_set, write_set
from memetrics.features import open_features
from memetrics.jobs import EmbedSettings, IdentifySettings, ImportSettings, LabelsSettings, identify
from tests.support.data import import_rows, write_csv
from tests.support.files import sha
from tests.support.scenes import cropped, recompressed, scene


def import_templates(workspace, cluster, folder, captions):
    folder.mkdir()
    blanks = {"blank": scene(3), "twin": recompressed(cropped(scene(3), 0.05, 0, 1, 0.9), 40), "other": scene(30)}
    for name, blank in blanks.items():
        blank.save(folder / f"{name}.png")
    rows = [
        {"meme_id": meme_id, "image": f"{name}.png", "upper": upper, "lower": "they like fish", "label": 1}
        for meme_id, (name, upper) in captions.items()
    ]
    import_rows(workspace, cluster, folder, rows)


def test_a_known_template_with_other_captions_is_a_relative(judged, cached, cluster, tmp_path):
    import_templates(cached, cluster, tmp_path / "source", {"known": ("blank", "I like cats")})
    verdicts = {}
    for name in ("CM-1", "CM-2"):
        (tmp_path / name).mkdir()
        shutil.copy(judged.folder / f"{name}.png", tmp_path / name)
        settings = IdentifySettings(folder=tmp_path / name, with_workspace=True, out=tmp_path / "out.csv")
        identify(cached, settings, cluster)
        [verdicts[name]] = (
            pd.read_csv(settings.out, keep_default_na=False)[["verdict", "relatives", "copies"]].to_numpy().tolist()
        )
    assert verdicts == {"CM-1": ["nMIT", "", 1], "CM-2": ["CM", "known", 0]}


def test_an_empty_set_is_named(workspace, cluster, tmp_path):
    import_templates(workspace, cluster, tmp_path / "source", {"a": ("blank", "one")})
    write_set(workspace, "nothing", pa.array([], pa.string()))
    with pytest.raises(jobs.InputError, match="'nothing' is empty"):
        identify(workspace, IdentifySettings(set="nothing"), cluster)


def test_verdicts_become_a_set_and_twin_templates_share_a_group(workspace, cluster, tmp_path, tiny_clip):
    captions = {"a": ("blank", "one"), "b": ("twin", "two"), "c": ("other", "three"), "d": ("other", "THREE!")}
    import_templates(workspace, cluster, tmp_path / "source", captions)
    jobs.add_labels(workspace, LabelsSettings(file=tmp_path / "source/memes.csv", name="humor"))
    jobs.embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}"]), cluster)

    def groups():
        return list(pd.factorize(open_features(workspace.url).dataset("clip", "humor")[2])[0])

    assert groups() == [0, 1, 2, 2]
    assert identify(workspace, IdentifySettings(), cluster).described == 3
    assert read_set(workspace, "memes").to_pylist() == ["a", "b"]
    assert groups() == [0, 0, 1, 1]


def test_bare_images_get_a_template_and_captions_and_can_be_embedded(judged, cached, cluster, tmp_path, tiny_clip):
    (tmp_path / "bare").mkdir()
    for name in ("CM-1", "nMIT-pair-1", "CM-2"):
        shutil.copy(judged.folder / f"{name}.png", tmp_path / "bare")
        jobs.import_memes(cached, ImportSettings(source=tmp_path / "bare"), cluster)
        first = identify(cached, IdentifySettings(), cluster)
    cats, dogs, alone = Corpus(cached).read().sort_by("file").to_pylist()
    assert (cats["boxes"], cats["inferred"]) == (["I LIKE CATS", "THEY LIKE FISH"], "template template_id boxes")
    assert cats["template"] == dogs["template"]
    assert cats["template_id"] == dogs["template_id"] != alone["template_id"]
    assert (np.asarray(load_image(cached, cats["template_id"])).min(axis=2) > 240).mean() < 0.002  # no white letters
    assert jobs.embed(cached, EmbedSettings(encoders=[f"clip={tiny_clip}"]), cluster).embedded == 3

    parts = Corpus(cached).files
    again = identify(cached, IdentifySettings(), cluster)
    assert (again.counts, again.described, Corpus(cached).files) == (first.counts, 0, parts)


def test_text_from_a_table_replaces_ocr_and_its_slips_make_no_relative(judged, workspace, cluster, tmp_path):
    captions = {"CM-1": "cats", "CM-2": "dogs", "reposts/identical": "me on monday", "reposts/shrunk": "mondy imgflip"}
    rows = [{"id": name, "rendered": f"{name}.png", "text": text} for name, text in captions.items()]
    table = write_csv(tmp_path / "memes.csv", rows)
    jobs.import_memes(workspace, ImportSettings(source=table, images=judged.folder), cluster)
    identify(workspace, IdentifySettings(fill=False), cluster)
    verdicts = pd.read_parquet(workspace.url_of("identifications/memes.parquet"))
    assert (list(verdicts["verdict"]), list(verdicts["text"])) == (["CM", "CM", "nMIT", "nMIT"], [*captions.values()])
    assert "CATS" not in "".join(pd.read_parquet(workspace.url_of(*workspace.keys("descriptions")))["lines"])

    corrections = write_csv(tmp_path / "corrections.csv", [{"meme_id": "CM-1", "verdict": "nmit"}])
    for given in (corrections, None):
        identify(workspace, IdentifySettings(fill=False, corrections=given), cluster)
        assert read_set(workspace, "memes").to_pylist() == ["CM-2"]


def test_a_true_caption_and_template_replace_guessed_ones_and_stay(judged, cached, cluster, tmp_path):
    (tmp_path / "bare").mkdir()
    for name in ("CM-1", "CM-2"):
        shutil.copy(judged.folder / f"{name}.png", tmp_path / "bare")
    jobs.import_memes(cached, ImportSettings(source=tmp_path / "bare"), cluster)
    identify(cached, IdentifySettings(), cluster)
    cats, dogs = Corpus(cached).read().sort_by("file").to_pylist()
    assert cats["inferred"] == dogs["inferred"] == "template template_id boxes"

    rows = [
        {"id": cats["meme_id"], "upper": "I like cats", "lower": "they like milk"},
        {"id": dogs["meme_id"], "template": "Pets", "image": "pets.png"},
    ]
    summary = import_rows(cached, cluster, tmp_path / "true", rows)
    assert (summary.revised, summary.rejected) == (2, 0)
    identify(cached, IdentifySettings(), cluster)
    new_cats, new_dogs = Corpus(cached).read().sort_by("file").to_pylist()
    assert (new_cats["boxes"], new_cats["inferred"]) == (["I like cats", "they like milk"], "template template_id")
    assert (new_dogs["template"], new_dogs["boxes"], new_dogs["inferred"]) == ("Pets", dogs["boxes"], "boxes")
    assert new_dogs["template_id"] == sha(tmp_path / "true/pets.png")
    assert import_rows(cached, cluster, tmp_path / "true", [rows[0] | {"lower": "another"}, rows[1]]).rejected == 1
