"""One run of the protocol over constructed cases, with the real OCR and DINOv2. All images are synthetic or come
with a dependency."""

from types import SimpleNamespace

import pandas as pd
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_images

from memetrics.jobs import IdentifySettings, Workspace, identify
from tests.support import scenes
from tests.support.scenes import macro, scene, stacked, under_white_space, with_sticker, written

TREND = "still a better story than twilight"


def cases():
    viral, symbol = macro(scene(1), "me on monday", "no coffee left"), scene(2, (170, 170))
    china, flower = (Image.fromarray(photo).reduce(2) for photo in load_sample_images().images)
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    panels = stacked(scene(5, (360, 200)), scene(6, (360, 200)))

    def labelled(picture, *labels):
        for number, label in enumerate(labels):
            picture = written(picture, (20, 70 + 200 * number), label, 34, "white")
        return picture

    return {f"reposts/{kind}": repost(viral) for kind, repost in scenes.REPOSTS.items()} | {
        "CM-1": macro(scene(3), "i like cats", "they like fish"),
        "CM-2": macro(scene(3), "i like dogs", "they like fish"),
        "FM-1": labelled(panels, "homework", "sleeping"),
        "FM-2": labelled(panels, "vegetables", "chocolate"),
        "MI-1": under_white_space(scene(7), "When the train leaves early"),
        "MI-2": under_white_space(scene(7), "My face during every exam"),
        "TS-sticker-1": macro(with_sticker(scene(8), symbol, (30, 100)), "deal with it"),
        "TS-sticker-2": macro(with_sticker(scene(9), symbol.rotate(15).resize((150, 150)), (220, 120)), "who, me?"),
        "TS-panel-1": labelled(stacked(scene(10, (360, 220)), scene(12, (360, 200))), "the plan"),
        "TS-panel-2": labelled(stacked(scene(11, (360, 220)), scene(12, (360, 200))), "my budget"),
        "MT-1": macro(china, "", TREND),
        "MT-2": macro(flower, "wow", TREND),
        "MT-3": macro(portrait, "", TREND.replace("story", "love story")),
        "nMIT-pair-1": macro(scene(13), "", "two images are not yet a trend"),
        "nMIT-pair-2": macro(scene(14), "", "two images are not yet a trend"),
        "nMIT-app-1": scenes.in_app(scene(15), "Look at my garden"),
        "nMIT-app-2": scenes.in_app(scene(16), "Breakfast is ready"),
        "nMM-image": scene(17),
        "nMM-text": written(Image.new("RGB", (400, 300), "white"), (20, 80), "Roses are red\nviolets are blue", 36),
    }


@pytest.fixture(scope="package")
def judged(tmp_path_factory, cluster):
    root = tmp_path_factory.mktemp("identification")
    folder, workspace = root / "images", Workspace(root / "workspace")
    (folder / "reposts").mkdir(parents=True)
    for name, image in cases().items():
        image.save(folder / f"{name}.png")
    (folder / "reposts/same-bytes.png").write_bytes((folder / "reposts/identical.png").read_bytes())
    (folder / "broken.jpg").write_text("<html>404</html>")
    settings = IdentifySettings(folder=folder, out=root / "verdicts.csv", families=root / "families.csv")
    summary = identify(workspace, settings, cluster)
    rows = pd.read_csv(root / "verdicts.csv", index_col="file", keep_default_na=False, dtype=str)
    return SimpleNamespace(root=root, folder=folder, workspace=workspace, summary=summary, rows=rows)


@pytest.fixture
def cached(judged, workspace):
    """A workspace of its own, in which the cases are already described."""
    for key in judged.workspace.keys("descriptions"):
        workspace.write(key, judged.workspace.read(key))
    return workspace
