"""Chooses which queued jobs a poll reads in full."""

import math
from collections.abc import Container
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Q

from jobs.models import Jobs
from pools.condor.listing import ON_A_SLOT, stamp_status
from pools.condor.plan import Index, JobKey

# A little under the promised 10 and 30 minutes, since a poll takes time too.
RUNNING_PERIOD_SECONDS = 8 * 60
OTHER_PERIOD_SECONDS = 27 * 60
GRACE_SECONDS = 120
ALWAYS_READ = 1_000  # of each kind, so that a small pool is read whole at every poll


class Due(NamedTuple):
    """In three parts, because a schedd finds each faster than their union."""

    running: Index
    changed: Index
    in_turn: Index


def jobs_to_read(
    queue: Jobs, changed: Index, departed: Container[JobKey], now: datetime, interval: int
) -> Due:
    """Those that are new or changed, and some others: an edit leaves no trace in a listing."""

    def in_turn(jobs: Jobs, period: int) -> Index:
        overdue = Q(read_time__lt=int(now.timestamp()) + interval - period - GRACE_SECONDS)
        counts = jobs.aggregate(all=Count("*"), overdue=Count("read_time", filter=overdue))
        share = max(math.ceil(counts["all"] * interval / period), counts["overdue"], ALWAYS_READ)
        rows = jobs.order_by("read_time").values_list("cluster", "proc", "global_id", "stamp")
        oldest = ((row[:3], row[3]) for row in rows[:share])
        return {key: stamp for key, stamp in oldest if key not in changed and key not in departed}

    queue, on_a_slot = queue.with_job_status(), Q(job_status__in=ON_A_SLOT)
    due = Due(
        in_turn(queue.filter(on_a_slot), RUNNING_PERIOD_SECONDS),
        {},
        in_turn(queue.exclude(on_a_slot), OTHER_PERIOD_SECONDS),
    )
    for key, stamp in changed.items():
        (due.running if stamp_status(stamp) in ON_A_SLOT else due.changed)[key] = stamp
    return due
