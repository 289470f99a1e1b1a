"""The steps of the command line, as functions. Each is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..cluster.connection import Cluster
from ..storage.errors import IncompleteError, InputError, MemetricsError
from ..storage.workspace import Workspace
from .identification.settings import AuditSettings, IdentifySettings
from .settings import (
    CrossValidationSettings,
    EmbedSettings,
    ExperimentsSettings,
    FetchSettings,
    FilterSettings,
    ImportSettings,
    LabelsSettings,
    PredictSettings,
    ReportSettings,
    ScrapeSettings,
    TrainSettings,
    VerifySettings,
)
from .steps import STEPS
from .studies.settings import (
    AnalyzeSettings,
    DesignSettings,
    ExportSettings,
    ImportAnswersSettings,
    ScoreSettings,
    SimulateSettings,
)

if TYPE_CHECKING:
    from ..results.studies.files import read_judgments
    from .corpus.fetch import fetch_images
    from .corpus.filter import filter_memes
    from .corpus.import_ import import_memes
    from .corpus.labels import add_labels
    from .corpus.scrape import scrape
    from .embedding.embed import embed
    from .identification.audit import audit
    from .identification.identify import identify
    from .job_files.run import run_job
    from .studies.analyze import analyze_judgments
    from .studies.design import design_study
    from .studies.export import export_study
    from .studies.import_ import import_answers
    from .studies.score import score_judgments
    from .studies.simulate import simulate_study
    from .training.cv import cross_validate
    from .training.experiments import compare_experiments
    from .training.predict import predict
    from .training.train import train
    from .upkeep.report import write_report
    from .upkeep.status import status
    from .upkeep.verify import verify

__all__ = [
    "AnalyzeSettings",
    "AuditSettings",
    "Cluster",
    "CrossValidationSettings",
    "DesignSettings",
    "EmbedSettings",
    "ExperimentsSettings",
    "ExportSettings",
    "FetchSettings",
    "FilterSettings",
    "IdentifySettings",
    "ImportAnswersSettings",
    "ImportSettings",
    "IncompleteError",
    "InputError",
    "LabelsSettings",
    "MemetricsError",
    "PredictSettings",
    "ReportSettings",
    "ScoreSettings",
    "ScrapeSettings",
    "SimulateSettings",
    "TrainSettings",
    "VerifySettings",
    "Workspace",
    "add_labels",
    "analyze_judgments",
    "audit",
    "compare_experiments",
    "cross_validate",
    "design_study",
    "embed",
    "export_study",
    "fetch_images",
    "filter_memes",
    "identify",
    "import_answers",
    "import_memes",
    "predict",
    "read_judgments",
    "run_job",
    "score_judgments",
    "scrape",
    "simulate_study",
    "status",
    "train",
    "verify",
    "write_report",
]
_MODULES = {"run_job": ".job_files.run", "read_judgments": "..results.studies.files"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    for step in STEPS.values():
        if step.function == name:
            return step.load()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
