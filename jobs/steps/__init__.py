"""The steps: each is a function of a workspace and its settings, and returns a summary."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from ...storage.errors import naming_extras
from .. import settings
from ..fields import Settings
from ..identification.settings import AuditSettings, IdentifySettings
from ..study import settings as bws

if TYPE_CHECKING:
    from ..run import ClusterLike, Summary, WorkspaceLike


@dataclass(frozen=True)
class Step:
    """A step by name, so that listing the steps imports none of their libraries."""

    model: type[Settings]
    module: str
    function: str
    uses_cluster: bool = True

    def load(self) -> Callable[..., "Summary"]:
        with naming_extras():
            function: Callable[..., Summary] = getattr(import_module(self.module, __name__), self.function)
        return function

    def __call__(self, workspace: "WorkspaceLike | None", chosen: Settings, cluster: "ClusterLike") -> "Summary":
        return self.load()(workspace, chosen, *([cluster] if self.uses_cluster else []))


STEPS = {
    "import": Step(settings.ImportSettings, ".importing", "import_memes"),
    "scrape": Step(settings.ScrapeSettings, ".scraping", "scrape"),
    "fetch": Step(settings.FetchSettings, ".fetching", "fetch_images"),
    "filter": Step(settings.FilterSettings, ".filtering", "filter_memes"),
    "labels": Step(settings.LabelsSettings, ".labelling", "add_labels", uses_cluster=False),
    "embed": Step(settings.EmbedSettings, ".embedding", "embed"),
    "cv": Step(settings.CrossValidationSettings, ".cross_validation", "cross_validate"),
    "train": Step(settings.TrainSettings, ".training", "train"),
    "predict": Step(settings.PredictSettings, ".predicting", "predict"),
    "experiments": Step(settings.ExperimentsSettings, ".comparing", "compare_experiments", uses_cluster=False),
    "bws design": Step(bws.DesignSettings, "..study.designing", "design_study", uses_cluster=False),
    "bws export": Step(bws.ExportSettings, "..study.exporting", "export_study"),
    "bws import": Step(bws.ImportAnswersSettings, "..study.importing", "import_answers", uses_cluster=False),
    "bws simulate": Step(bws.SimulateSettings, "..study.simulating", "simulate_study", uses_cluster=False),
    "bws score": Step(bws.ScoreSettings, "..study.scoring", "score_judgments", uses_cluster=False),
    "bws analyze": Step(bws.AnalyzeSettings, "..study.analyzing", "analyze_judgments"),
    "identify": Step(IdentifySettings, "..identification.identifying", "identify"),
    "audit": Step(AuditSettings, "..identification.auditing", "audit"),
    "report": Step(settings.ReportSettings, ".reporting", "write_report", uses_cluster=False),
    "status": Step(settings.StatusSettings, ".status", "status", uses_cluster=False),
    "verify": Step(settings.VerifySettings, ".verifying", "verify"),
}
