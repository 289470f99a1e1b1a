"""The peak memory of this process and of a cluster's workers."""

import resource
import sys

from memetrics.jobs import Cluster


def peak_megabytes(cluster: Cluster) -> dict[str, int]:
    return {"client": _own_peak(), "worker": max(cluster.client.run(_own_peak).values())}


def _own_peak() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit // 10**6
