import pytest

from memetrics.jobs import ImportSettings, import_memes


@pytest.fixture
def bring(workspace, cluster):
    """Imports a source into the workspace."""
    return lambda source, **settings: import_memes(workspace, ImportSettings(source=source, **settings), cluster)
