"""What users stored with any release opens, whole, in this one, and can be added to."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from memetrics import jobs
from memetrics.features import open_features
from tests.release.workspace import observe
from tests.support import references
from tests.support.data import import_rows, meme_rows

ARCHIVES = sorted(Path(__file__).parent.glob("workspace-*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_workspace_opens_whole_and_grows(archive, tmp_path, cluster):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    workspace, expected = tmp_path / "workspace", json.loads((tmp_path / "expected.json").read_bytes())
    assert jobs.verify(workspace, cluster=cluster).problems == []
    page = Path(jobs.write_report(workspace).report).read_text(encoding="utf-8")
    for part in ("Predicting planted", "Best-worst judgments: pilot", "The set filtered", "data:image/jpeg"):
        assert part in page

    seen = observe(workspace, cluster)
    assert {name: seen["exact"][name] for name in expected["exact"]} == expected["exact"]
    for name, values in expected["close"].items():
        assert seen["close"][name] == pytest.approx(values, abs=1e-4)

    old_ids = open_features(workspace).ids()
    old_vectors = open_features(workspace).matrix("minilm+dinov2", old_ids)
    import_rows(workspace, cluster, tmp_path / "more", rows := meme_rows(templates=2))
    more = jobs.embed(workspace, jobs.EmbedSettings(encoders=["minilm", "dinov2"]), cluster)
    assert [(each.embedded, each.cached) for each in more.encoders.values()] == [(10, 32)] * 2
    features = open_features(workspace)
    np.testing.assert_array_equal(features.matrix("minilm+dinov2", old_ids), old_vectors)
    references.assert_matches(
        features.matrix("minilm", [row["meme_id"] for row in rows]),
        references.minilm([f"{row['upper']} {row['lower']}" for row in rows]),
    )
