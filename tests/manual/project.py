"""A user's folder with every file, set, label and model that the manual's shell examples take for granted."""

import json
import random
import shutil

import pandas as pd

from memetrics import jobs
from tests.support.data import ROOT, WORDS, picture, write_csv
from tests.support.scenes import macro, scene

TEMPLATES = ["Confession-Bear", "Drake-Hotline-Bling", "cat", *(f"t{number}" for number in range(7))]
UNRATED = 8
"""The last memes have no score, so that a model of the scores has not seen them."""
SPLITS = ("train", "val", "test")


def build_project(folder, clip):
    memes = _write_memes_on_templates(folder)
    _write_published_data_set(folder)
    _write_other_files(folder, clip)
    _build_workspace(folder, memes)
    (folder / "harmeme").symlink_to("my-memes")
    (folder / "new-memes").symlink_to("one-dataset")
    return folder


def _words(seed, count=3):
    return " ".join(random.Random(seed).sample(WORDS, count))


def _write_memes_on_templates(folder):
    (folder / "templates").mkdir()
    memes = []
    for number, template in enumerate(TEMPLATES):
        (folder / f"templates/{template}.jpg").write_bytes(picture(number, format="JPEG"))
        for _ in range(12 if template in (TEMPLATES[0], TEMPLATES[-1]) else 4):
            count = len(memes)
            memes.append(
                {
                    "id": f"m{count}",
                    "template": template,
                    "image": f"{template}.jpg",
                    "top text": f"cat {_words(count)}",
                    "bottom text": _words(-count - 1),
                    "funny": ["no", "yes"][count % 2],
                    "votes": 10 * count,
                    "year": 2018 + count % 5,
                }
            )
    write_csv(folder / "memes.csv", memes)
    pd.DataFrame(memes).to_excel(folder / "memes.xlsx", index=False)
    scores = [{"id": meme["id"], "score": 1 if meme["funny"] == "yes" else -1} for meme in memes[:-UNRATED]]
    write_csv(folder / "scores.csv", scores)
    shutil.make_archive(folder / "blanks", "zip", folder / "templates")
    shutil.copy(folder / "templates/cat.jpg", folder)
    return memes


def _write_published_data_set(folder):
    """Writes finished memes as HarMeme has them."""
    (folder / "images").mkdir()
    harms = ["not harmful", "somewhat harmful", "not harmful", "very harmful"]
    texts = [_words(number) for number in range(6)]  # few, since OCR reads each file
    for number, text in enumerate(texts):
        macro(scene(number // 2, (200, 160)), text).save(folder / f"images/{number}.png")
    lines = {split: [] for split in SPLITS}
    for number in range(18):
        split = "train" if number < 10 else SPLITS[1 + number // 14]
        file = number % len(texts)
        meme = {"id": f"h{number}", "image": f"{file}.png", "labels": [harms[number % 4]], "text": _words(number, 4)}
        lines[split].append(json.dumps(meme))
    for split in SPLITS:
        (folder / f"{split}.jsonl").write_text("\n".join(lines[split]))


def _write_other_files(folder, clip):
    for number, name in enumerate(["one-dataset", "another"]):
        (folder / name).mkdir()
        shutil.copy(folder / f"images/{number}.png", folder / name)
    for number, kind in enumerate(["funny", "dull"]):
        (folder / "pictures/train" / kind).mkdir(parents=True)
        shutil.copy(folder / f"images/{number}.png", folder / "pictures/train" / kind)
    (folder / "models").mkdir()
    (folder / "models/my-clip").symlink_to(clip)
    (folder / "boxes.csv").write_text("template,x,y,width,height\ncat,0,0,1,0.25\ncat,0,0.75,1,0.25\n")
    (folder / "fixed.csv").write_text("id,caption\nm1,the typo | is gone\n")
    shutil.copy(ROOT / "examples/my_method.py", folder)
    write_csv(folder / "answers.csv", [{"id": f"m{number}", "probability": number / 100} for number in range(56)])
    votes = [(meme, worker) for meme in range(8) for worker in range(6)]
    rows = [{"id": f"m{n}", "worker": w, "answer": int(n > w), "country": ["US", "DE"][w % 2]} for n, w in votes]
    write_csv(folder / "votes.csv", rows)
    (folder / "consent.txt").write_text("I agree to take part.")
    (folder / "job.toml").write_text('[[steps]]\nrun = "status"\n')


def _build_workspace(folder, memes):
    workspace = folder / "my-memes"
    jobs.import_memes(workspace, jobs.ImportSettings(source=folder / "memes.csv", images=folder / "templates"))
    jobs.import_memes(workspace, jobs.ImportSettings(source=folder / "pictures", finished=True))
    published = [folder / f"{split}.jsonl" for split in SPLITS]
    jobs.import_memes(workspace, jobs.ImportSettings(source=published, images=folder / "images", finished=True))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=folder / "scores.csv", name="humor"))
    for name in ("harmful", "offensive"):
        rows = [
            {"id": meme["id"], "label": number % 2, "split": ["train", "train", "dev", "test"][number // 4]}
            for number, meme in enumerate([*memes[8:16], *memes[-UNRATED:]])
        ]
        jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / f"{name}.csv", rows), name=name))
    jobs.make_set(workspace, jobs.SetSettings(name="filtered", where="template = 'Confession-Bear'"))
    jobs.identify(workspace, jobs.IdentifySettings(fill=False))
    jobs.embed(workspace, jobs.EmbedSettings(encoders=["clip", "vilt"]))
    jobs.cross_validate(workspace, jobs.CrossValidationSettings(labels="harmful", models="plain", head="linear"))
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="first", model="plain+clip"))
    shutil.copytree(workspace / "models/first", folder / "workspaces/contest/models/judge")
