"""What scrape and fetch share: tasks that visit the web, the download of images, and their summary."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.pacing import ClusterPacer
from ...cluster.stage import GaveUpError, Patience
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.schema import look_up
from ...corpus.web.archive import Archive
from ...corpus.web.client import Manners, web_client
from ...corpus.web.crawl import Failure
from ...corpus.web.failures import FetchError
from ...results.summary import Summary
from ...storage.workspace import Workspace
from ..run import Run
from .settings import WebSettings

log = logging.getLogger(__name__)

Unit = TypeVar("Unit")
Result = TypeVar("Result")

_IMAGES_PER_TASK = 32
_OUTAGE_TASKS = 3


@dataclass(frozen=True)
class WebSummary(Summary):
    added: int
    revised: int
    failed: int
    retryable: int
    """Of the failed URLs, those that the next run tries again."""
    notes: list[str]

    @property
    def complete(self) -> bool:
        return not self.retryable

    def __str__(self) -> str:
        lines = [f"{self.added:,} memes added, {self.revised:,} revised; {self.failed:,} URLs or rows failed."]
        if self.retryable:
            lines.append(f"{self.retryable:,} of the failures may pass. Run the same command again to retry them.")
        return "\n".join([*lines, *self.notes])


class Visitor:
    """Runs a step's visits on the workers, and collects what failed."""

    def __init__(self, run: Run, settings: WebSettings, trusted_url: str | None = None) -> None:
        self._run = run
        self._workspace = run.workspace
        self._settings = settings
        self._manners = Manners(
            run.id,
            settings.rate,
            settings.timeout,
            settings.retries,
            settings.contact,
            settings.allow_private,
            trusted_url,
        )
        self.failures: list[Failure] = []

    def announce(self, requests: int) -> None:
        duration = timedelta(seconds=round(requests / self._settings.rate))
        log.info(
            "Expected duration: up to %s, for about %s requests at %g a second. What is stored is not fetched again.",
            duration, f"{requests:,}", self._settings.rate,
        )  # fmt: skip

    def on_web(self, work: Callable[[Archive, Unit], Awaitable[Result]]) -> Callable[[Unit], Result]:
        """Returns a task that does the work with this step's archive, at its rate."""
        return partial(_visit, self._workspace, self._settings.crawl, self._manners, work)

    def download(self, urls: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        """Returns the image id for each URL, or null where there is no URL or it failed."""
        distinct = pc.unique(urls).drop_null().to_pylist()
        ids = dict[str, str]()
        # Striding mixes hosts, so that one dead host does not look like an outage of all.
        tasks = math.ceil(len(distinct) / _IMAGES_PER_TASK)
        mixed = [url for start in range(tasks) for url in distinct[start::tasks]]

        def collect(result: tuple[dict[str, str], list[Failure]]) -> None:
            ids.update(result[0])
            self.failures += result[1]

        with until_outage(lambda result: result[1]) as patience:
            task = self.on_web(_download)
            self._run.stage(name, task, mixed, per_task=_IMAGES_PER_TASK, patience=patience, watch=collect)
        return look_up(urls, ids)

    def summarize(self, record: str, added: int, revised: int) -> WebSummary:
        rejects = [Reject(failure.url, None, failure.reason, "{}") for failure in self.failures]
        notes = keep_rejects(self._workspace, record, rejects)
        if len(rejects) > 3:
            [(reason, count)] = Counter(reject.reason for reject in rejects).most_common(1)
            notes.append(f"The commonest cause, {count:,} times: {reason}.")
        return WebSummary(added, revised, len(rejects), sum(failure.is_temporary for failure in self.failures), notes)


@contextmanager
def until_outage(failures_of: Callable[[Any], list[Failure]]) -> Iterator[Patience[Any]]:
    """Yields the patience for a stage of visits. If it runs out the step goes on, and the next run does the rest."""

    def reasons(result: Any) -> list[str]:
        return [failure.reason for failure in failures_of(result) if failure.is_temporary]

    try:
        yield Patience(reasons, latest_tasks=_OUTAGE_TASKS)
    except GaveUpError as error:
        log.warning("%s", error)


def _visit(
    workspace: Workspace,
    crawl: str,
    manners: Manners,
    work: Callable[[Archive, Unit], Awaitable[Result]],
    unit: Unit,
) -> Result:
    pacer = ClusterPacer()

    async def visit() -> Result:
        async with web_client(manners, pacer) as client:
            return await work(Archive(workspace, crawl, client), unit)

    return asyncio.run(visit())


async def _download(archive: Archive, urls: Sequence[str]) -> tuple[dict[str, str], list[Failure]]:
    ids = {}
    failures = []

    async def download(url: str) -> None:
        try:
            ids[url] = await archive.image(url)
        except FetchError as error:
            failures.append(Failure.of(url, error))

    await asyncio.gather(*map(download, urls))
    return ids, failures
