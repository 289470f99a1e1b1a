"""The `memetrics` command. It imports a step's libraries only when that step runs."""

import asyncio
import io
import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import partial
from inspect import Signature
from typing import Annotated, Any

import typer

from ..cluster.connection import Cluster
from ..results.pasting import json_with_workspace, with_workspace
from ..results.summary import Summary
from ..storage.errors import MemetricsError, naming_extras
from .interrupts import INTERRUPTED
from .options import JsonOption, SchedulerOption, WorkersOption, WorkspaceOption, parameter, parameters_of, spelling
from .run import as_workspace
from .settings import parse_settings
from .steps import STEPS, Step
from .studies.settings import ServeSettings
from .upkeep.settings import ExploreSettings

_WORKSPACE: ContextVar[str | None] = ContextVar("workspace", default=None)
"""The one that the commands in messages are given."""

app = typer.Typer(
    help="Build meme datasets and run humor experiments as batch jobs on Dask.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
bws = typer.Typer(help="Best-worst scaling: design a study, collect answers, and analyse them.", no_args_is_help=True)
app.add_typer(bws, name="bws")


@app.command()
def demo(
    workspace: WorkspaceOption = "memetrics-demo",
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole pipeline on a small synthetic corpus."""

    def action(cluster: Cluster) -> Summary:
        from .demo.demo import run_demo

        return run_demo(as_workspace(workspace), cluster, is_local=scheduler is None)

    _conclude(action, workspace, as_json, scheduler, workers)


@app.command()
def run(
    job: Annotated[str, typer.Argument(help="The job file.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the job and list its steps.")] = False,
    workspace: WorkspaceOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the steps of a job file, skipping finished work."""

    def action(cluster: Cluster) -> Summary:
        from .job_files.run import run_job

        _suggest_workspace_of(job, workspace)
        return run_job(job, workspace, cluster if cluster.is_chosen else None, dry_run=dry_run)

    _conclude(action, workspace, as_json, scheduler, workers)


def _suggest_workspace_of(job: str, given: str | None) -> None:
    from .job_files.reading import read_job

    _WORKSPACE.set(given or read_job(job).workspace)


JobArgument = Annotated[str, typer.Argument(metavar="ID", help="The job's id, as `submit` and `jobs` print it.")]


@app.command()
def submit(
    job: Annotated[str, typer.Argument(help="The job file.")],
    workspace: WorkspaceOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start a job file that goes on without this command."""

    def action(cluster: Cluster) -> Summary:
        from .background.submit import submit_job

        _suggest_workspace_of(job, workspace)
        return submit_job(job, workspace, cluster if cluster.is_chosen else None)

    _conclude(action, workspace, as_json, scheduler, workers)


@app.command()
def jobs(
    job: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this job's steps.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every job, not only the latest.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the workspace's jobs, or show how far one is."""

    def action(_: Cluster) -> Summary:
        from .background.jobs import job_status, list_jobs

        where = as_workspace(workspace)
        return list_jobs(where, everything=everything) if job is None else job_status(where, job)

    _conclude(action, workspace, as_json, None, None)


@app.command()
def logs(
    job: JobArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a job's log."""
    stdout = sys.stdout

    def action(_: Cluster) -> Summary:
        from .background.logs import show_log

        return show_log(as_workspace(workspace), job, follow, None if as_json else stdout)

    _conclude(action, workspace, as_json, None, None)


@app.command()
def cancel(job: JobArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Stop a job, and keep its finished work."""

    def action(_: Cluster) -> Summary:
        from .background.cancel import cancel_job

        return cancel_job(as_workspace(workspace), job)

    _conclude(action, workspace, as_json, None, None)


def _add_step(name: str, step: Step) -> None:
    def command(context: typer.Context, workspace: str | None, as_json: bool, **values: Any) -> None:
        def action(cluster: Cluster) -> Summary:
            # An option that is typed with its default value still counts as given.
            given = {key: values[key] for key in step.settings.model_fields if _was_typed(context, key)}
            return step(workspace, parse_settings(step.settings, given, partial(spelling, step.settings)), cluster)

        _conclude(action, workspace, as_json, values.get("scheduler"), values.get("workers"), prints=name in _SERVERS)

    on_dask = [parameter("scheduler", SchedulerOption), parameter("workers", WorkersOption)]
    shared = [
        parameter("workspace", WorkspaceOption),
        *on_dask * step.uses_cluster,
        parameter("as_json", JsonOption, False),
    ]
    parameters = [parameter("context", typer.Context), *parameters_of(step.settings), *shared]
    command.__signature__, command.__annotations__ = Signature(parameters), {}  # type: ignore[attr-defined]
    (bws if name.startswith("bws ") else app).command(name.split()[-1], help=step.settings.__doc__)(command)


def _was_typed(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name != "DEFAULT"


# Serving lasts until it is stopped, so it is no step of a job.
_SERVERS = {
    "bws serve": Step(ServeSettings, "studies.serve:serve_study", uses_cluster=False),
    "explore": Step(ExploreSettings, "upkeep.explore:explore", uses_cluster=False),
}
for _name, _step in (STEPS | _SERVERS).items():
    _add_step(_name, _step)


def _conclude(
    action: Callable[[Cluster], Summary],
    workspace: str | None,
    as_json: bool,
    scheduler: str | None,
    workers: int | None,
    *,
    prints: bool = False,
) -> None:
    """Runs the action, prints its summary or its error, and exits with the matching status.

    Only an action that `prints` has the standard output while it runs, and not beside JSON.
    """
    _WORKSPACE.set(workspace)
    meanwhile = sys.stdout if prints and not as_json else sys.stderr
    try:
        with naming_extras(), redirect_stdout(meanwhile), Cluster(scheduler, workers) as cluster:
            summary = action(cluster)
    except KeyboardInterrupt:
        failure = MemetricsError(INTERRUPTED)
    except MemetricsError as error:
        failure = error
    else:
        print(_as_json(summary.as_dict()) if as_json else _pasteable(str(summary)))
        raise typer.Exit(0 if summary.complete else 1)
    print(_pasteable(f"Error: {failure}"), file=sys.stderr)
    if as_json:
        print(_as_json({"error": str(failure)}))
    raise typer.Exit(failure.exit_status)


def _pasteable(message: str) -> str:
    return with_workspace(message, _WORKSPACE.get())


def _as_json(summary: dict[str, Any]) -> str:
    return json.dumps(json_with_workspace(summary, _WORKSPACE.get()))


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each line, so that a progress bar can make room for it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + _pasteable(record.getMessage()), file=sys.stderr)


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs tracebacks for a lost scheduler, which the runner reports in a sentence."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError | OSError))


def main() -> None:
    for module in ("client", "batched", "core"):
        logging.getLogger(f"distributed.{module}").addFilter(_is_news)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # captions are not limited to the terminal's alphabet
    logger = logging.getLogger("memetrics")
    logger.setLevel(logging.INFO)
    logger.addHandler(_StderrHandler())
    logger.propagate = False
    app()
