"""Each command loads with the extra that the README names for it, and none of the larger ones."""

import re
import subprocess
import sys

import pytest

from memetrics.jobs.steps import STEPS
from tests.support.data import ROOT

IDENTIFY = ["cv2", "faiss", "onnxruntime", "rapidfuzz", "rapidocr"]
MODELS = ["huggingface_hub", "open_clip", "tokenizers", "torch", "torchvision", "transformers"]
JOBS = ["PIL", "dask", "distributed", "skops", "fastapi", "jinja2", "matplotlib", "selectolax", "typst"]

IN_BASE = [STEPS[name].path for name in ("status", "labels", "bws score", "bws analyze")]
IN_A_NOTEBOOK = ["features:HeadClassifier", "features:Selection", "results.expressions.evaluation:matching_memes"]
IN_JOBS = [
    *(step.path for step in STEPS.values() if not step.path.startswith("identification.")),
    *("upkeep.explore:explore", "studies.serve:serve_study", "demo.demo:run_demo"),
]


@pytest.mark.parametrize(
    ("functions", "absent"),
    [(IN_BASE, [*JOBS, *MODELS, *IDENTIFY]), (IN_JOBS, [*MODELS, *IDENTIFY])],
    ids=["base", "jobs"],
)
def test_a_command_loads_without_the_larger_extras(functions, absent):
    program = f"""
import pkgutil, sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
for function in {functions}:
    pkgutil.resolve_name("memetrics.jobs." + function)
for name in {IN_A_NOTEBOOK}:
    pkgutil.resolve_name("memetrics." + name)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("image", ["cpu", "cuda"])
def test_an_image_has_what_every_step_needs(image):
    extras = re.search(r"/src\[(.*?)\]", (ROOT / f"infra/{image}.Dockerfile").read_text())[1]
    assert {"identify", "language"} <= set(extras.split(","))
