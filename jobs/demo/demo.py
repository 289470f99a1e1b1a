"""demo: take a synthetic corpus through every step."""

import logging
import math
from dataclasses import dataclass

from ...cluster.connection import Cluster
from ...cluster.runner import Runner
from ...cluster.stage import Work
from ...corpus.memes import Corpus
from ...features.encoders.catalog import EncoderSpec
from ...features.encoders.commits import pinned
from ...storage.errors import InputError, WeightsUnavailableError
from ...storage.tables import csv_text
from ...storage.workspace import Workspace
from ..corpus.settings import FilterSettings, ImportSettings, LabelsSettings, ScrapeSettings
from ..embedding.settings import EmbedSettings
from ..embedding.tasks import identify_weights
from ..job_files.reading import Job
from ..job_files.run import JobSummary, run_steps
from ..run import create_workspace
from ..settings import Settings
from ..studies.settings import AnalyzeSettings, DesignSettings, SimulateSettings
from ..training.settings import CrossValidationSettings
from ..upkeep.settings import ReportSettings
from .corpus import Template, draw_corpus
from .site import MemeSite

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DemoSummary(JobSummary):
    missing_encoders: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.missing_encoders:
            return super().__str__()
        names = ", ".join(self.missing_encoders)
        return f"{super().__str__()}\nThe demo went without {names}, whose weights could not be fetched."


@dataclass(frozen=True)
class _Choice:
    encoders: list[str]
    recipes: list[str]
    missing: list[str]
    """The encoders that were asked for in vain."""


def run_demo(workspace: Workspace, cluster: Cluster, *, is_local: bool) -> DemoSummary:
    workspace = create_workspace(workspace)
    if Corpus(workspace).read(["synthetic"])["synthetic"].null_count:
        raise InputError(f"{workspace.url} holds real memes. Give the demo a workspace of its own with -w.")
    log.info("Drawing a SYNTHETIC corpus. Its results show that the pipeline works, and say nothing about humor.")
    templates = draw_corpus()
    table = _write_source(workspace, templates)
    choice = _choose_encoders(workspace, Work(cluster, workspace).runner(gpu_worth=math.inf))
    with MemeSite(templates).serve() as address:
        crawl = ScrapeSettings(site="imgflip", base_url=address, templates=24, memes=30, rate=50, synthetic=True)
        steps: list[tuple[str, Settings]] = [
            # Workers on other machines cannot reach this one's loopback.
            ("scrape", crawl) if is_local else ("import", ImportSettings(source=table)),
            ("filter", FilterSettings(min_captions=20, top=20)),
            ("labels", LabelsSettings(file=table, name="planted", set="filtered")),
            ("bws design", DesignSettings(study="simulated", set="planted")),
            ("bws simulate", SimulateSettings(study="simulated", truth="planted", noise=0.7)),
            ("bws analyze", AnalyzeSettings(study="simulated", save_labels="simulated-humor")),
        ]
        if choice.encoders:
            steps.append(("embed", EmbedSettings(encoders=tuple(choice.encoders), set="simulated-humor")))
        steps += [
            ("cv", CrossValidationSettings(labels="simulated-humor", models=tuple(choice.recipes), seeds=2, folds=5)),
            ("report", ReportSettings()),
        ]
        done = run_steps(Job(steps), workspace, cluster)
    return DemoSummary(**vars(done), missing_encoders=tuple(choice.missing))


def _write_source(workspace: Workspace, templates: list[Template]) -> str:
    """Writes the corpus as a table inside the workspace, where any worker can read it, and returns its address."""
    for template in templates:
        workspace.create(f"demo-source/{template.name}.png", template.png)
    headers = ["meme_id", "image", "upper", "lower", "votes", "label", "synthetic"]
    rows = [
        [m.meme_id, f"{each.name}.png", m.upper, m.lower, m.votes, m.label, 1] for each in templates for m in each.memes
    ]
    workspace.create("demo-source/memes.csv", csv_text(headers, rows).encode())
    return workspace.url_of("demo-source/memes.csv")


def _choose_encoders(workspace: Workspace, runner: Runner) -> _Choice:
    """Returns the encoders that the hub hands over, and the recipes nearest to the paper's that those allow."""
    missing = []

    def can_get(name: str) -> bool:
        log.info("Fetching %s, unless it is cached.", name)
        try:
            runner.call(identify_weights, pinned(workspace, EncoderSpec.parse(name)))
        except WeightsUnavailableError as error:
            log.warning("%s\nThe demo goes on without %s.", error, name)
            missing.append(name)
            return False
        return True

    shared_space = next(filter(can_get, ["clip", "siglip"]), None)
    vilt = ["vilt"] if can_get("vilt") else []
    baseline = "vilt" if vilt else "plain"
    if shared_space:
        recipes = [baseline, f"{baseline}+{shared_space}-full", f"{baseline}+{shared_space}-incongruity"]
        return _Choice([shared_space, *vilt], recipes, missing)

    log.warning("Incongruity needs CLIP or SigLIP. The demo falls back to the light encoders, MiniLM and DINOv2.")
    light = list(filter(can_get, ["minilm", "dinov2"]))
    recipes = [baseline, *light]
    if len(light) == 2:
        recipes.append("minilm+dinov2")
    if not light:
        recipes.append("words")
    return _Choice([*light, *vilt], recipes, missing)
