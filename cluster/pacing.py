"""One rate limit per host for the whole cluster. The scheduler keeps it, on its own clock."""

import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Scheduler


class ClusterPacer:
    """Asks the scheduler when a host may be visited. Make it inside a task, and call it from any thread."""

    def __init__(self) -> None:
        from distributed import get_client

        self._client: Any = get_client()
        # A handler, because the scheduler would log every call that came through run_on_scheduler.
        self._client.run_on_scheduler(_add_handlers)

    def try_turn(self, host: str, interval: float) -> float:
        """Takes the host's turn and returns 0, or returns the seconds until it is free."""
        return float(self._client.sync(self._client.scheduler.memetrics_try_turn, host=host, interval=interval))

    def hold(self, host: str, seconds: float) -> None:
        self._client.sync(self._client.scheduler.memetrics_hold, host=host, seconds=seconds)


class _Turns:
    def __init__(self) -> None:
        self._free_at: defaultdict[str, float] = defaultdict(float)

    def try_turn(self, host: str, interval: float) -> float:
        # Turns are not booked ahead, so a Retry-After stops every worker at once.
        wait = self._free_at[host] - time.monotonic()
        if wait > 0:
            return wait
        self.hold(host, interval)
        return 0

    def hold(self, host: str, seconds: float) -> None:
        self._free_at[host] = max(self._free_at[host], time.monotonic() + seconds)


def _add_handlers(dask_scheduler: "Scheduler") -> None:
    if "memetrics_try_turn" not in dask_scheduler.handlers:
        turns = _Turns()
        dask_scheduler.handlers.update(memetrics_try_turn=turns.try_turn, memetrics_hold=turns.hold)
