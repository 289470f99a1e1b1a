"""What users stored with any release opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import pytest

from memetrics import jobs
from memetrics.storage.workspace import FORMAT_VERSION
from tests.formats.make import observe


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_workspace_opens_whole(version, tmp_path, cluster):
    shutil.unpack_archive(Path(__file__).with_name(f"version-{version}.tar.xz"), tmp_path, filter="data")
    workspace, expected = tmp_path / "workspace", json.loads((tmp_path / "expected.json").read_bytes())
    assert jobs.verify(workspace, cluster=cluster).problems == []
    page = Path(jobs.write_report(workspace).report).read_text(encoding="utf-8")
    for part in ("Predicting planted", "Best-worst judgments: pilot", "The set filtered", "data:image/jpeg"):
        assert part in page

    seen = observe(workspace, cluster)
    assert seen["exact"] == expected["exact"]
    for name, values in expected["close"].items():
        assert seen["close"][name] == pytest.approx(values, abs=1e-4)
    again = jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"), cluster)
    assert (again.embedded, again.cached) == (0, 32)
