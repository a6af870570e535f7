"""Chooses which queued jobs a poll reads in full."""

import heapq
import math
from collections.abc import Mapping
from typing import NamedTuple

from pools.condor.ads import stamp_status
from pools.condor.plan import Index, JobKey

# A little under the promised 10 and 30 minutes, since a poll takes time too.
RUNNING_PERIOD_SECONDS = 8 * 60
OTHER_PERIOD_SECONDS = 27 * 60
ALWAYS_READ = 1_000  # of each kind, so that a small pool is read whole at every poll

_ON_A_SLOT = (2, 6, 7)


class Known(NamedTuple):
    pk: int
    stamp: int
    read_time: int


def jobs_to_read(
    index: Index, known: Mapping[JobKey, Known], now: int, interval: int
) -> tuple[list[JobKey], list[JobKey]]:
    """Running jobs, and others: those that are new or changed, and those whose turn it is.

    An edit leaves no trace in the index, so every job gets a turn.
    """
    due: tuple[list[JobKey], list[JobKey]] = [], []
    unchanged: tuple[list[tuple[int, JobKey]], list[tuple[int, JobKey]]] = [], []
    for key, stamp in index.items():
        kind = stamp_status(stamp) not in _ON_A_SLOT
        job = known.get(key)
        if job is None or job.stamp != stamp:
            due[kind].append(key)
        else:
            unchanged[kind].append((job.read_time, key))
    periods = RUNNING_PERIOD_SECONDS, OTHER_PERIOD_SECONDS
    for keys, waiting, period in zip(due, unchanged, periods, strict=True):
        share = math.ceil(len(waiting) * interval / period)
        overdue = sum(now + interval - read_time > period + 120 for read_time, _ in waiting)
        keys.extend(key for _, key in heapq.nsmallest(max(share, overdue, ALWAYS_READ), waiting))
    return due
