"""Chooses the queued jobs to read although they seem unchanged: an edit shows in no listing."""

import math
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from jobs.models import JobQuerySet
from pools.condor.listing import SLOT_STATUSES
from pools.condor.plan import Index

# A little under the promised 10 and 30 minutes, since a poll takes time too.
RUNNING_PERIOD_SECONDS = 8 * 60
OTHER_PERIOD_SECONDS = 27 * 60
GRACE_SECONDS = 120
ALWAYS_READ = 1_000  # of each kind, so that a small pool is read whole at every poll


class Turn(NamedTuple):
    running: Index
    waiting: Index


def whose_turn(queue: JobQuerySet, now: datetime, interval: int) -> Turn:
    def oldest(jobs: JobQuerySet, count: int, period: int) -> Index:
        overdue = jobs.filter(read_time__lt=now.timestamp() + interval - period - GRACE_SECONDS)
        share = min(max(math.ceil(count * interval / period), overdue.count(), ALWAYS_READ), count)
        return {row[:3]: row[3] for row in jobs.order_by("read_time").keyed("stamp")[:share]}

    queue = queue.with_job_status().filter(stamp__gte=0)  # the others count as changed
    on_a_slot = Q(job_status__in=SLOT_STATUSES)
    running = queue.filter(on_a_slot).count()
    return Turn(
        oldest(queue.filter(on_a_slot), running, RUNNING_PERIOD_SECONDS),
        oldest(queue.exclude(on_a_slot), queue.count() - running, OTHER_PERIOD_SECONDS),
    )
