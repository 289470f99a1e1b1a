"""What scrape and fetch share: tasks that visit the web, the download of images, and their summary."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.pacing import ClusterPacer
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.schema import look_up
from ...corpus.web.archive import Archive
from ...corpus.web.client import Manners, web_client
from ...corpus.web.crawl import Failure
from ...corpus.web.failures import FetchError
from ...storage.workspace import Workspace
from ..run import Run, Summary
from ..settings import WebSettings

log = logging.getLogger(__name__)

Block = TypeVar("Block")
Result = TypeVar("Result")

_IMAGES_PER_BLOCK = 32
_OUTAGE_BLOCKS = 3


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
        self._runner = run.runner()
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

    def visit(
        self,
        work: Callable[[Archive, Block], Awaitable[tuple[Result, list[Failure]]]],
        blocks: Sequence[Block],
        label: str,
        size: Callable[[Block], int],
    ) -> Iterator[tuple[Block, Result]]:
        """Stops early, leaving the rest to the next run, once whole blocks keep failing."""
        task = partial(_visit, self._workspace, self._settings.crawl, self._manners, work)
        lost_in_a_row = 0
        for block, (result, failures) in self._runner.map(task, blocks, label, size):
            self.failures += failures
            yield block, result
            is_lost = sum(failure.is_temporary for failure in failures) >= size(block)
            lost_in_a_row = lost_in_a_row + 1 if is_lost else 0
            if lost_in_a_row == _OUTAGE_BLOCKS:
                log.warning("Stopping the %s, as everything fails: %s.", label, failures[0].reason)
                return

    def download(self, urls: pa.ChunkedArray, label: str) -> pa.ChunkedArray:
        """The image id for each URL, or null where there is no URL or it failed."""
        distinct = pc.unique(urls).drop_null().to_pylist()
        # Striding mixes hosts, so that one dead host does not look like an outage of all.
        count = -(-len(distinct) // _IMAGES_PER_BLOCK)
        blocks = [distinct[start::count] for start in range(count)]
        ids = {
            url: image_id for _, found in self.visit(_download, blocks, label, len) for url, image_id in found.items()
        }
        return look_up(urls, ids)

    def summarize(self, record: str, added: int, revised: int) -> WebSummary:
        rejects = [Reject(failure.url, None, failure.reason, "{}") for failure in self.failures]
        notes = keep_rejects(self._workspace, record, rejects)
        if len(rejects) > 3:
            [(reason, count)] = Counter(reject.reason for reject in rejects).most_common(1)
            notes.append(f"The commonest cause, {count:,} times: {reason}.")
        return WebSummary(added, revised, len(rejects), sum(failure.is_temporary for failure in self.failures), notes)


def _visit(
    workspace: Workspace,
    crawl: str,
    manners: Manners,
    work: Callable[[Archive, Block], Awaitable[Result]],
    block: Block,
) -> Result:
    pacer = ClusterPacer()

    async def visit() -> Result:
        async with web_client(manners, pacer) as client:
            return await work(Archive(workspace, crawl, client), block)

    return asyncio.run(visit())


async def _download(archive: Archive, urls: list[str]) -> tuple[dict[str, str], list[Failure]]:
    ids, failures = {}, []

    async def download(url: str) -> None:
        try:
            ids[url] = await archive.image(url)
        except FetchError as error:
            failures.append(Failure.of(url, error))

    await asyncio.gather(*map(download, urls))
    return ids, failures
