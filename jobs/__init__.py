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
from .study.settings import (
    AnalyzeSettings,
    DesignSettings,
    ExportSettings,
    ImportAnswersSettings,
    ScoreSettings,
    SimulateSettings,
)

if TYPE_CHECKING:
    from .identification.auditing import audit
    from .identification.identifying import identify
    from .pipeline import run_job
    from .steps.comparing import compare_experiments
    from .steps.cross_validation import cross_validate
    from .steps.embedding import embed
    from .steps.fetching import fetch_images
    from .steps.filtering import filter_memes
    from .steps.importing import import_memes
    from .steps.labelling import add_labels
    from .steps.predicting import predict
    from .steps.reporting import write_report
    from .steps.scraping import scrape
    from .steps.status import status
    from .steps.training import train
    from .steps.verifying import verify
    from .study.analyzing import analyze_judgments
    from .study.designing import design_study
    from .study.exporting import export_study
    from .study.files import read_judgments
    from .study.importing import import_answers
    from .study.scoring import score_judgments
    from .study.simulating import simulate_study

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
_MODULES = {"run_job": ".pipeline", "read_judgments": ".study.files"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    for step in STEPS.values():
        if step.function == name:
            return step.load()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
