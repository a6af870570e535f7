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
GRACE_SECONDS = 120
ALWAYS_READ = 1_000  # of each kind, so that a small pool is read whole at every poll

_ON_A_SLOT = (2, 6, 7)

Known = tuple[int, int, int]  # a stored job's id, stamp and read time


class Due(NamedTuple):
    """In three parts, because a schedd finds each faster than their union."""

    running: Index
    changed: Index
    in_turn: Index


def jobs_to_read(index: Index, known: Mapping[JobKey, Known], now: int, interval: int) -> Due:
    """Those that are new or changed, and some others: an edit leaves no trace in the index."""
    due = Due({}, {}, {})
    running, others = [], []
    for key, stamp in index.items():
        on_a_slot = stamp_status(stamp) in _ON_A_SLOT
        job = known.get(key)
        if job is None or job[1] != stamp:
            (due.running if on_a_slot else due.changed)[key] = stamp
        elif on_a_slot:
            running.append((job[2], key))
        else:
            others.append((job[2], key))
    for part, waiting, period in (
        (due.running, running, RUNNING_PERIOD_SECONDS),
        (due.in_turn, others, OTHER_PERIOD_SECONDS),
    ):
        share = math.ceil(len(waiting) * interval / period)
        too_old = now + interval - period - GRACE_SECONDS
        overdue = sum(read_time < too_old for read_time, _ in waiting)
        for _, key in heapq.nsmallest(max(share, overdue, ALWAYS_READ), waiting):
            part[key] = index[key]
    return due
