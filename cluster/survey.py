"""Asks a cluster what it can see, before a job is left to it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ..storage.errors import InputError, MemetricsError
from ..storage.files import File, find_file, is_folder
from ..storage.workspace import Workspace
from .connection import Cluster
from .roster import Needs, Roster, source_hash

if TYPE_CHECKING:
    from distributed import Client


class Survey:
    """Asks the workers that are fit for a workspace. While the cluster has none, its scheduler answers for them."""

    def __init__(self, client: "Client", workspace: Workspace) -> None:
        if client.scheduler_info()["address"].startswith("inproc://"):
            raise InputError("That cluster lives in this process, so no job can outlive it. Submit without a cluster.")
        self._client = client
        self._workspace = workspace
        roster = Roster(Cluster(client), Needs(workspace))
        theirs = client.run_on_scheduler(source_hash)
        if theirs != source_hash():
            raise InputError(
                f"The scheduler has another memetrics (source {theirs}, here {source_hash()}). "
                "Install the same version everywhere, and restart the cluster."
            )
        roster.refresh()
        self.workers = roster.fit

    def blind_to(self, url: str) -> str | None:
        """Returns the name of a machine that cannot see this file or folder, or None if all can."""
        return self._first_to_deny(partial(_sees, url))

    def all_have(self, files: Sequence[File]) -> bool:
        """Tells whether there are workers, and each has these very files."""
        return bool(self.workers) and not self._first_to_deny(partial(_has, files))

    def scheduler_sees_workspace(self) -> bool:
        return bool(self._client.run_on_scheduler(_ask, partial(_opens, self._workspace)))

    def _first_to_deny(self, question: Callable[[], bool]) -> str | None:
        if not self.workers:
            is_so = self._client.run_on_scheduler(_ask, question)
            return None if is_so else "The cluster has no worker yet, and its scheduler"
        answers = self._client.run(_ask, question, workers=self.workers, on_error="ignore")
        return next((f"The worker at {address}" for address, is_so in answers.items() if not is_so), None)


async def _ask(question: Callable[[], bool]) -> bool:
    with suppress(MemetricsError):
        return await asyncio.to_thread(question)  # storage must not hold up Dask's event loop
    return False


def _sees(url: str) -> bool:
    return find_file(url) is not None or is_folder(url)


def _has(files: Sequence[File]) -> bool:
    return all(find_file(file.url) == file for file in files)


def _opens(workspace: Workspace) -> bool:
    workspace.check()
    return True
