"""How long small jobs and the light entry points take, each in a new process."""

import csv
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.measuring import MEMETRICS, interleaved, output_of, processor
from benchmarks.workloads import template_memes
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.weights import locate
from memetrics.storage.errors import WeightsUnavailableError

MEMES, PER_TEMPLATE, ROUNDS = 20, 5, 5

# What someone would write without memetrics. Each takes the table, and the hub name of the weights.
SCRIPT_START = """
import csv, pathlib, sys
import numpy, torch
table = pathlib.Path(sys.argv[1])
rows = list(csv.DictReader(table.open(encoding="utf-8")))
captions = [row["caption"] for row in rows]
"""
SCRIPTS = {
    "minilm": """
from transformers import AutoModel, AutoTokenizer
model, tokenizer = AutoModel.from_pretrained(sys.argv[2]), AutoTokenizer.from_pretrained(sys.argv[2])
tokens = tokenizer(captions, padding=True, truncation=True, return_tensors="pt")
with torch.inference_mode():
    states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
numpy.save(table.with_name("vectors.npy"), torch.nn.functional.normalize(states.sum(1)))
""",
    "siglip": """
from PIL import Image
from transformers import AutoModel, AutoProcessor
model, processor = AutoModel.from_pretrained(sys.argv[2]), AutoProcessor.from_pretrained(sys.argv[2])
images = [Image.open(table.with_name(name)).convert("RGB") for name in {row["image"] for row in rows}]
with torch.inference_mode():
    found = model(**processor(text=captions, images=images, padding="max_length", truncation=True, return_tensors="pt"))
numpy.save(table.with_name("vectors.npy"), torch.cat([found.text_embeds, found.image_embeds]))
""",
    "clip": """
import open_clip
from PIL import Image
model, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
images = [preprocess(Image.open(table.with_name(name))) for name in {row["image"] for row in rows}]
tokens = open_clip.get_tokenizer("ViT-B-32-quickgelu")(captions)
with torch.inference_mode():
    vectors = torch.cat([model.eval().encode_text(tokens), model.encode_image(torch.stack(images))])
numpy.save(table.with_name("vectors.npy"), vectors)
""",
}


def run(data: Path) -> dict[str, Any]:
    encoders = list(filter(_is_available, SCRIPTS))
    with tempfile.TemporaryDirectory() as scratch:
        seconds = interleaved(_commands(_write_source(data, Path(scratch)), encoders), ROUNDS)

    def ratio(ours: str, theirs: str) -> float:
        return round(median(map(truediv, seconds[ours], seconds[theirs])), 2)

    return {
        "import_over_status": ratio("import", "status"),
        "cached_embed_over_status": {name: ratio(f"cached {name}", "status") for name in encoders},
        "embed_over_script": {name: ratio(f"embed {name}", f"script {name}") for name in encoders},
        "seconds": {side: round(median(taken), 2) for side, taken in seconds.items()},
        "processor": processor(),
    }


def _is_available(encoder: str) -> bool:
    try:
        locate(EncoderSpec.parse(encoder))
    except WeightsUnavailableError:
        return False
    return True


def _commands(table: Path, encoders: list[str]) -> dict[str, Callable[[], object]]:
    """In the order to run them. Each round starts with an import into a new workspace."""
    workspace = table.with_name("workspace")

    def memetrics(*arguments: object) -> Callable[[], str]:
        return partial(output_of, MEMETRICS, *arguments, "-w", workspace)

    def python(program: str, *arguments: object) -> Callable[[], str]:
        return partial(output_of, sys.executable, "-c", program, *arguments)

    commands = {"import": memetrics("import", table), "status": memetrics("status")}
    for name in encoders:
        commands[f"embed {name}"] = commands[f"cached {name}"] = memetrics("embed", "--encoder", name)
        commands[f"script {name}"] = python(SCRIPT_START + SCRIPTS[name], table, EncoderSpec.parse(name).source)
    return commands | {
        "help": partial(output_of, MEMETRICS, "--help"),
        "open_features": python("from memetrics.features import open_features"),
        "clean up": partial(shutil.rmtree, workspace),
    }


def _write_source(data: Path, folder: Path) -> Path:
    table = folder / "memes.csv"
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "caption"])
        for meme in template_memes(data, MEMES, PER_TEMPLATE):
            (folder / f"{meme.template}.jpg").write_bytes(meme.image)
            writer.writerow([f"{meme.template}.jpg", meme.caption])
    return table
