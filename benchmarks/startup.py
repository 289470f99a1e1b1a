"""How long the light entry points take, each in a new process."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measuring import MEMETRICS, output_of, timed
from memetrics.jobs import Workspace


def run(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Workspace(folder).initialize()
        commands = {
            "help": [MEMETRICS, "--help"],
            "status": [MEMETRICS, "status", "-w", folder],
            "open_features": [sys.executable, "-c", "from memetrics.features import open_features"],
            "import_pandas": [sys.executable, "-c", "import pandas"],
        }
        return {name: round(timed(partial(output_of, *command), repeats=5)[0], 2) for name, command in commands.items()}
