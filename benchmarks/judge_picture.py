"""Does the judge of captions gain from its cartoon: as a vision-language model sees it, or as people describe it?

The model would take nine hours to read every caption on two cores, so each judge here learns from the same sample.
That sample is chosen by rank, which would leak into the blocks that compare a caption with its cartoon's others. So
these judges go without them, and know nothing of the scene unless a trial tells them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from benchmarks.figures import mean_over_templates
from benchmarks.judge import CHOOSING, REPORTED, held_out_outputs, rated_captions, share_in_order
from benchmarks.measuring import ROOT
from memetrics import jobs
from memetrics.features import open_features

FOLDER = ROOT / ".venv/benchmarks/picture"
BLIND = "plain+minilm+phrases+style"
AT_RANDOM = 30  # captions for each cartoon, beside the ranks that are tested


def run(data: Path) -> dict[str, Any]:
    rated = _sample(rated_captions(data))
    scenes = pd.read_csv(data / "caption-contest/scenes.csv", dtype=str).set_index("template")["description"]
    described = rated[rated["template"].isin(scenes.index)]
    workspace = jobs.Workspace(FOLDER / "captions")
    with jobs.Cluster() as cluster:
        _import(workspace, rated, data, cluster)
        _add_ratings(workspace, rated)
        jobs.embed(workspace, jobs.EmbedSettings(encoders=["minilm", "style", "vlm"], set="rated"), cluster)
        settings = jobs.CrossValidationSettings(
            labels="contest", models=[BLIND, f"{BLIND}+vlm"], head="top", learning_curve=False
        )
        experiment = jobs.cross_validate(workspace, settings, cluster)
        true_scenes = _embed_scenes(described, scenes, data, cluster)

    blind = held_out_outputs(workspace, experiment, BLIND)
    trials = {"the vlm vector": (rated, held_out_outputs(workspace, experiment, f"{BLIND}+vlm"))}
    captions = open_features(workspace.url).matrix("minilm", described.index)
    wrong_scenes = true_scenes.set_axis(np.roll(true_scenes.index, 1))
    for name, vectors in {"the scene": true_scenes, "another cartoon's scene": wrong_scenes}.items():
        products = captions * vectors.loc[described["template"]].to_numpy()
        cosines = products.sum(axis=1, keepdims=True)
        trials[f"likeness to {name}"] = described, _corrected(blind, described, np.hstack([cosines, cosines**2]))
        trials[f"product with {name}"] = described, _corrected(blind, described, products)

    figures: dict[str, Any] = {"captions": len(rated), "described_cartoons": described["template"].nunique()}
    for title, ranks in {"choosing": CHOOSING, "reported": REPORTED}.items():
        figures[title] = {"blind": mean_over_templates(share_in_order(rated, blind, ranks))}
        for name, (tested, outputs) in trials.items():
            gain = share_in_order(tested, outputs, ranks) - share_in_order(tested, blind, ranks)
            figures[title][name] = mean_over_templates(gain)
    return figures


def _sample(captions: pd.DataFrame) -> pd.DataFrame:
    is_tested = captions["rank"].isin([*REPORTED[0], *REPORTED[1], *CHOOSING[0], *CHOOSING[1]])
    others = captions[~is_tested].sample(frac=1, random_state=0)
    return pd.concat([captions[is_tested], others.groupby("template").head(AT_RANDOM)])


def _import(workspace: jobs.Workspace, memes: pd.DataFrame, data: Path, cluster: jobs.Cluster) -> None:
    file = FOLDER / "memes.parquet"
    FOLDER.mkdir(parents=True, exist_ok=True)
    memes[["template", "image", "caption"]].reset_index().to_parquet(file)
    settings = jobs.ImportSettings(source=file, images=data / "caption-contest", blanks=True)
    jobs.import_memes(workspace, settings, cluster)


def _add_ratings(workspace: jobs.Workspace, rated: pd.DataFrame) -> None:
    file = FOLDER / "ratings.parquet"
    rated[["mean_rating", "raters"]].reset_index().to_parquet(file)
    columns = {"score": "mean_rating", "weight": "raters"}
    jobs.add_labels(workspace, jobs.LabelsSettings(file=file, name="contest", columns=columns))
    jobs.make_set(workspace, jobs.SetSettings(name="rated", where="labels.contest.score IS NOT NULL"))


def _embed_scenes(captions: pd.DataFrame, scenes: pd.Series, data: Path, cluster: jobs.Cluster) -> pd.DataFrame:
    """Returns the MiniLM vector of each cartoon's description."""
    cartoons = captions.drop_duplicates("template").set_index("template", drop=False).rename_axis("meme_id")
    workspace = jobs.Workspace(FOLDER / "scenes")
    _import(workspace, cartoons.assign(caption=scenes), data, cluster)
    jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"), cluster)
    return pd.DataFrame(open_features(workspace.url).matrix("minilm", cartoons.index), cartoons.index)


def _corrected(outputs: pd.Series, captions: pd.DataFrame, features: np.ndarray) -> pd.Series:
    """Adds what a ridge on these features learns, on other cartoons, of the judge's errors within a cartoon."""
    cartoon = captions["template"].to_numpy()

    def centred(values: Any) -> np.ndarray:
        frame = pd.DataFrame(np.asarray(values))
        return (frame - frame.groupby(cartoon).transform("mean")).to_numpy()

    merit = centred(-np.log(captions["rank"]))[:, 0]
    judged = centred(outputs[captions.index])[:, 0]
    judged = judged * (judged @ merit) / (judged @ judged)
    x = centred(features)
    correction = np.empty(len(x))
    for train, test in GroupKFold(5).split(x, groups=cartoon):
        inner = list(GroupKFold(3).split(x[train], groups=cartoon[train]))
        ridge = RidgeCV(np.logspace(-2, 3, 6), cv=inner).fit(x[train], (merit - judged)[train])
        correction[test] = ridge.predict(x[test])
    return pd.Series(judged + correction, captions.index)
