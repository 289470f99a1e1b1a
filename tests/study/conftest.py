import pytest

from tests.support.data import import_rows, meme_rows


@pytest.fixture
def memes(workspace, cluster, tmp_path):
    """A workspace with 24 memes on 6 templates."""
    import_rows(workspace, cluster, tmp_path / "source", meme_rows(6, 4))
    return workspace
