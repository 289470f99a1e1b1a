"""Preloaded by the workers that meet faults. It imports little, so that they start quickly."""

import errno
import os

from memetrics.cluster import runner

runner.RETRY_PAUSES = (0.1, 0.2)  # a test need not sit through the real ones
_fsync = os.fsync


def _no_space(_):
    raise OSError(errno.ENOSPC, "No space left on device")


def set_disk(is_full):
    os.fsync = _no_space if is_full else _fsync
