"""The steps of the command line, as functions. Each is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..cluster.connection import Cluster
from ..storage.errors import IncompleteError, InputError, MemetricsError
from ..storage.workspace import Workspace
from .settings import (
    CrossValidationSettings,
    EmbedSettings,
    FetchSettings,
    FilterSettings,
    ImportSettings,
    LabelsSettings,
    ReportSettings,
    ScrapeSettings,
    VerifySettings,
)
from .steps import STEPS

if TYPE_CHECKING:
    from .pipeline import run_job
    from .steps.cross_validation import cross_validate
    from .steps.embedding import embed
    from .steps.fetching import fetch_images
    from .steps.filtering import filter_memes
    from .steps.importing import import_memes
    from .steps.labelling import add_labels
    from .steps.reporting import write_report
    from .steps.scraping import scrape
    from .steps.status import status
    from .steps.verifying import verify

__all__ = [
    "Cluster",
    "CrossValidationSettings",
    "EmbedSettings",
    "FetchSettings",
    "FilterSettings",
    "ImportSettings",
    "IncompleteError",
    "InputError",
    "LabelsSettings",
    "MemetricsError",
    "ReportSettings",
    "ScrapeSettings",
    "VerifySettings",
    "Workspace",
    "add_labels",
    "cross_validate",
    "embed",
    "fetch_images",
    "filter_memes",
    "import_memes",
    "run_job",
    "scrape",
    "status",
    "verify",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "run_job":
        return import_module(".pipeline", __name__).run_job
    for step in STEPS.values():
        if step.function == name:
            return step.load()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
