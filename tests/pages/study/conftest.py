import pytest

from memetrics.jobs import DesignSettings, design_study
from memetrics.results.studies.store import Study


@pytest.fixture
def study(memes):
    """Four tasks."""
    design_study(memes, DesignSettings(study="pilot", per_item=0.5))
    return Study(memes, "pilot")
