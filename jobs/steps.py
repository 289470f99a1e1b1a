"""The steps: each is a function of a workspace and its settings, and returns a summary."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from ..storage.errors import naming_extras
from . import settings
from .fields import Settings
from .identification.settings import AuditSettings, IdentifySettings
from .studies import settings as bws

if TYPE_CHECKING:
    from .run import ClusterLike, Summary, WorkspaceLike


@dataclass(frozen=True)
class Step:
    """A step by name, so that listing the steps imports none of their libraries."""

    model: type[Settings]
    module: str
    function: str
    uses_cluster: bool = True

    def load(self) -> Callable[..., "Summary"]:
        with naming_extras():
            function: Callable[..., Summary] = getattr(import_module(self.module, __package__), self.function)
        return function

    def __call__(self, workspace: "WorkspaceLike | None", chosen: Settings, cluster: "ClusterLike") -> "Summary":
        return self.load()(workspace, chosen, *([cluster] if self.uses_cluster else []))


STEPS = {
    "import": Step(settings.ImportSettings, ".corpus.import_", "import_memes"),
    "scrape": Step(settings.ScrapeSettings, ".corpus.scrape", "scrape"),
    "fetch": Step(settings.FetchSettings, ".corpus.fetch", "fetch_images"),
    "filter": Step(settings.FilterSettings, ".corpus.filter", "filter_memes"),
    "labels": Step(settings.LabelsSettings, ".corpus.labels", "add_labels", uses_cluster=False),
    "embed": Step(settings.EmbedSettings, ".embedding.embed", "embed"),
    "cv": Step(settings.CrossValidationSettings, ".training.cv", "cross_validate"),
    "train": Step(settings.TrainSettings, ".training.train", "train"),
    "predict": Step(settings.PredictSettings, ".training.predict", "predict"),
    "experiments": Step(
        settings.ExperimentsSettings, ".training.experiments", "compare_experiments", uses_cluster=False
    ),
    "bws design": Step(bws.DesignSettings, ".studies.design", "design_study", uses_cluster=False),
    "bws export": Step(bws.ExportSettings, ".studies.export", "export_study"),
    "bws import": Step(bws.ImportAnswersSettings, ".studies.import_", "import_answers", uses_cluster=False),
    "bws simulate": Step(bws.SimulateSettings, ".studies.simulate", "simulate_study", uses_cluster=False),
    "bws score": Step(bws.ScoreSettings, ".studies.score", "score_judgments", uses_cluster=False),
    "bws analyze": Step(bws.AnalyzeSettings, ".studies.analyze", "analyze_judgments"),
    "identify": Step(IdentifySettings, ".identification.identify", "identify"),
    "audit": Step(AuditSettings, ".identification.audit", "audit"),
    "report": Step(settings.ReportSettings, ".upkeep.report", "write_report", uses_cluster=False),
    "status": Step(settings.StatusSettings, ".upkeep.status", "status", uses_cluster=False),
    "verify": Step(settings.VerifySettings, ".upkeep.verify", "verify"),
}
