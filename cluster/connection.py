"""A cluster that is started or reached when the first task needs it."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..storage.errors import InputError, MemetricsError
from .devices import environment_names_gpus
from .local import local_cluster

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

SMALL_WORK_SECONDS = 10
"""Of one core. Workers take about as long to start and to import their libraries."""
_CONNECT_SECONDS = 10


class Cluster:
    """Where steps run. Use it in a `with` statement to share one set of workers between steps.

    Args:
        scheduler: A scheduler's address, a scheduler file or a `distributed.Client`.
        workers: Start this many CPU workers here. With neither, small work stays in this process. For the rest,
            each local GPU gets a worker, and the cores others.

    >>> with Cluster(workers=2) as cluster:
    ...     filtered = filter_memes("my-memes", FilterSettings(min_captions=0), cluster)
    ...     fetched = fetch_images("my-memes", FetchSettings(set="filtered"), cluster)
    """

    def __init__(self, scheduler: "str | Client | None" = None, workers: int | None = None) -> None:
        if scheduler is not None and workers is not None:
            raise InputError("Give --scheduler or --workers, not both: a scheduler brings its own workers.")
        if workers is not None and workers < 1:
            raise InputError("--workers must be at least 1.")
        self._scheduler = scheduler
        self._workers = workers
        self._client: Client | None = None
        self._opened = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stops what this object started. A client that was passed in stays open."""
        self._client = None
        self._opened.close()

    @property
    def is_chosen(self) -> bool:
        """Whether the user named a scheduler or a number of workers."""
        return self._scheduler is not None or self._workers is not None

    @property
    def has_scheduler(self) -> bool:
        """Whether its workers are those of a scheduler that runs already."""
        return self._scheduler is not None

    @property
    def asks_for_gpus(self) -> bool:
        """Whether it starts workers here for GPUs that were chosen, and not merely found."""
        return not self.is_chosen and environment_names_gpus()

    @property
    def workers(self) -> int | None:
        """How many CPU workers to start here, if the user said."""
        return self._workers

    def is_worth_using(self, seconds: float) -> bool:
        """Tells whether work that takes one core this long should go to workers, or stay in this process."""
        if self._client is not None or self.has_scheduler:
            return True
        if self._workers is not None:
            return seconds > 0
        return seconds > SMALL_WORK_SECONDS and find_spec("distributed") is not None

    @property
    def client(self) -> "Client":
        return self.connect()

    def connect(self) -> "Client":
        if self._client is None:
            self._client = self._connect()
            log.info("Dask dashboard: %s", self._client.dashboard_link)
        return self._client

    def _connect(self) -> "Client":
        from distributed import Client

        scheduler = self._scheduler
        if isinstance(scheduler, Client):
            return scheduler
        if scheduler is None:
            target = {"address": self._opened.enter_context(local_cluster(self._workers))}
        elif not is_scheduler_file(scheduler):
            target = {"address": scheduler}
        elif Path(scheduler).is_file():
            target = {"scheduler_file": scheduler}
        else:
            raise InputError(f"There is no scheduler file {scheduler}. Start the scheduler, or check the path.")
        try:
            if scheduler and "address" in target and "://" not in scheduler.removeprefix("tcp://"):
                with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop already
                    thread.submit(asyncio.run, _greet(scheduler)).result()
            client = Client(**target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise MemetricsError(
                f"Cannot connect to the scheduler at {scheduler}: {error}. Check that it runs, and "
                "for tls:// that Dask's distributed.comm.tls settings name your certificates."
            ) from error
        self._opened.callback(client.close)
        return client


async def _greet(address: str) -> None:
    """Raises unless the port speaks Dask. A `Client` would wait for ever on one that only accepts connections."""
    from distributed.comm.core import connect

    try:
        async with asyncio.timeout(2 * _CONNECT_SECONDS):
            comm = await connect(address, _CONNECT_SECONDS)
    except TimeoutError:
        raise OSError("that port does not answer as a scheduler, and may be the dashboard's") from None
    await comm.close()


def is_scheduler_file(scheduler: str) -> bool:
    return "://" not in scheduler and not scheduler.rpartition(":")[2].isdigit()
