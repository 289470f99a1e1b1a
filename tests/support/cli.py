import json
from dataclasses import dataclass

from typer.testing import CliRunner

from memetrics.jobs.cli import app


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def memetrics(*arguments, as_json=True):
    """Runs the command in this process."""
    result = CliRunner().invoke(app, [*map(str, arguments), *["--json"] * as_json], catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)
