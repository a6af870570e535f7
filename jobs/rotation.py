"""Chooses the queued jobs whose turn it is to be read again: an edit leaves no other trace."""

import math
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from jobs.models import Job
from jobs.status import ON_A_SLOT
from pools.condor.plan import Index

# A little under the promised 10 and 30 minutes, since a poll takes time too.
RUNNING_PERIOD_SECONDS = 8 * 60
OTHER_PERIOD_SECONDS = 27 * 60
GRACE_SECONDS = 120
ALWAYS_READ = 1_000  # of each kind, so that a small pool is read whole at every poll


class Turns(NamedTuple):
    running: Index
    others: Index


def whose_turn(queue: QuerySet[Job], now: int, interval: int) -> Turns:
    def oldest(jobs: QuerySet[Job], period: int) -> Index:
        overdue = Q(read_time__lt=now + interval - period - GRACE_SECONDS)
        counts = jobs.aggregate(all=Count("*"), overdue=Count("pk", filter=overdue))
        share = max(math.ceil(counts["all"] * interval / period), counts["overdue"], ALWAYS_READ)
        rows = jobs.order_by("read_time", "pk").values_list("cluster", "proc", "global_id", "stamp")
        return {row[:3]: row[3] for row in rows[:share]}

    on_a_slot = Q(status__in=ON_A_SLOT)
    return Turns(
        oldest(queue.filter(on_a_slot), RUNNING_PERIOD_SECONDS),
        oldest(queue.exclude(on_a_slot), OTHER_PERIOD_SECONDS),
    )
