"""Memes that are known only as finished images, from their import to their vectors."""

import shlex

import numpy as np
import pytest
from PIL import Image

from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from memetrics.jobs import EmbedSettings, ImportSettings, InputError, embed, import_memes, status
from tests.support import references, scenes
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows, write_csv

ROWS = [{"id": f"m{number}", "image": f"{number}.png", "sentence": f"cat number {number}"} for number in range(4)]
IDS, CAPTIONS = [row["id"] for row in ROWS], [row["sentence"] for row in ROWS]


def test_every_encoder_sees_the_finished_image(workspace, cluster, tmp_path, tiny_clip, tiny_vilt):
    summary = import_rows(workspace, cluster, tmp_path, ROWS, finished=True)
    assert (summary.notes, status(workspace).templates) == ([], 0)
    embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}", f"vilt={tiny_vilt}", "dinov2"]), cluster)

    features, images = open_features(workspace.url), [Image.open(tmp_path / row["image"]) for row in ROWS]
    pictures, captions = references.clip(f"local-dir:{tiny_clip}", images, CAPTIONS)
    references.assert_matches(features.matrix("clip-picture", IDS), pictures)
    references.assert_matches(features.matrix("clip-caption", IDS), captions)
    references.assert_matches(features.matrix("vilt", IDS), references.vilt(tiny_vilt, images, CAPTIONS))
    references.assert_matches(features.matrix("dinov2", IDS), references.dinov2(images))
    for block in ("clip-template", "clip-incongruity"):
        with pytest.raises(InputError, match=f"{block} needs each meme's blank template.*clip-picture"):
            features.matrix(block, IDS)


@pytest.mark.parametrize("columns", [("id", "image", "sentence"), ("image", "sentence")])
def test_finished_memes_that_were_taken_for_blanks_are_mended_and_keep_their_vectors(
    workspace, cluster, tmp_path, tiny_clip, columns
):
    rows, settings = [{key: row[key] for key in columns} for row in ROWS], EmbedSettings(encoders=[f"clip={tiny_clip}"])
    with pytest.raises(InputError, match="Nearly every row has its own image") as question:
        import_rows(workspace, cluster, tmp_path, rows)
    assert workspace.keys("memes") == workspace.keys("images") == []
    command, mistaken = (
        shlex.split(line.partition(": memetrics ")[2]) for line in str(question.value).splitlines()[1:]
    )
    assert memetrics(*mistaken).json["added"] == status(workspace).templates == 4
    embed(workspace, settings, cluster)
    mended = memetrics(*command, "--scheduler", cluster.client.scheduler.address).json
    assert (mended["added"], mended["revised"], mended["rejected"]) == (0, 4, 0)
    assert import_rows(workspace, cluster, tmp_path, rows, again=True, blanks=True).revised == 0
    assert (status(workspace).templates, embed(workspace, settings, cluster).cached) == (0, 4)


def test_shared_templates_get_no_hint_and_stay_templates(workspace, cluster, tmp_path, tiny_clip):
    rows = meme_rows(2, 3)
    assert import_rows(workspace, cluster, tmp_path, rows).notes == []
    embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}"]), cluster)
    before = open_features(workspace.url).matrix("clip-template", ["m0-0"])
    import_rows(workspace, cluster, tmp_path, [rows[0] | {"image": "drawn.png"}], finished=True)
    embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}"]), cluster)
    np.testing.assert_array_equal(open_features(workspace.url).matrix("clip-template", ["m0-0"]), before)


def test_ocr_reads_only_missing_captions_and_marks_them(workspace, cluster, tmp_path):
    images = {
        "read.png": scenes.macro(scenes.scene(1), "MONDAY AGAIN", "MORE COFFEE"),
        "typed.png": scenes.macro(scenes.scene(2), "OTHER WORDS"),
        "bare.png": Image.new("RGB", (300, 300), "teal"),
    }
    for name, image in images.items():
        image.save(tmp_path / name)
    rows = [{"img": name, "text": "as typed" * (name == "typed.png")} for name in images]
    settings = ImportSettings(source=write_csv(tmp_path / "memes.csv", rows), finished=True, read_captions=True)
    assert "OCR read 1 captions" in str(import_memes(workspace, settings, cluster))
    memes = Corpus(workspace).read(["file", "boxes", "inferred"]).to_pylist()
    found = {meme["file"]: ("".join(meme["boxes"] or []).replace(" ", ""), meme["inferred"]) for meme in memes}
    assert found == {
        "read.png": ("MONDAYAGAINMORECOFFEE", "boxes"),
        "typed.png": ("astyped", None),
        "bare.png": ("", None),
    }
