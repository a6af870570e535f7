"""The faults that stop a queue, because its counts cannot be trusted or nothing could be sent."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from django.db.models import Count, Q

from pools.models import Schedd
from queues import submitting
from queues.models import Queue, Switch, Worker
from queues.models.worker import ACTIVE
from queues.statistics import Statistics

REMOVAL_PATIENCE = timedelta(minutes=15)


class Hindrances:
    def __init__(self, switch: Switch, left_behind: list[Worker], now: datetime) -> None:
        self.switch = switch
        self.schedds = Schedd.objects.select_related("pool", "sync").in_bulk()
        self.named = {(schedd.pool_id, schedd.name): schedd for schedd in self.schedds.values()}
        self.stuck = Counter(
            w.queue_id for w in left_behind if w.ended_at and now - w.ended_at > REMOVAL_PATIENCE
        )
        self.unaccounted = Counter[int]()
        self.in_use: dict[int, set[int | None]] = defaultdict(set)
        self.in_family: dict[int, set[int | None]] = defaultdict(set)
        active = Worker.objects.filter(state__in=ACTIVE).values_list(
            "queue", "queue__family", "schedd"
        )
        for queue, family, schedd, lost in active.annotate(
            lost=Count("pk", filter=Q(unaccounted=True))
        ):
            self.unaccounted[queue] += lost
            self.in_use[queue].add(schedd)
            self.in_family[family].add(schedd)

    def schedd_of(self, queue: Queue) -> Schedd | None:
        return self.named.get((queue.pool_id or 0, queue.schedd))

    def to_counting(self, queue: Queue, statistics: Statistics | None, counts_family: bool) -> str:
        """`statistics` are given if the queue follows idle jobs."""
        if missing := queue.missing_for(queue.mode):
            return f"it has no {missing[0].replace('_', ' ')}"
        if lost := self.unaccounted[queue.pk]:
            return f"unaccounted workers, in neither the queue nor the history: {lost:,}"
        if stuck := self.stuck[queue.pk]:
            return f"workers that were given up and cannot be removed: {stuck:,}"
        needed = self.in_use[queue.pk] | (
            self.in_family[queue.family_id] if counts_family else set()
        )
        if queue.schedd:
            if (own := self.schedd_of(queue)) is None:
                return f"the pool has no schedd named {queue.schedd}"
            needed.add(own.pk)
            if not own.stale and own.sync.history_error:
                return f"the history of {own} cannot be read"
        if statistics:
            if not statistics.jobs_known:
                return "the pool's jobs have not been read yet"
            if statistics.unsorted_schedds - statistics.stale_schedds:
                return "the jobs have not been read since the queues were edited"
            needed |= {
                jobs.schedd_id for jobs in statistics.by_queue[queue.pk] if jobs.status == "idle"
            }
        stale = sorted(
            self.schedds[pk].name for pk in needed if pk in self.schedds and self.schedds[pk].stale
        )
        return f"the counts of {', '.join(stale)} are stale" if stale else ""

    def to_submitting(self, queue: Queue) -> str:
        if not self.switch.submitting:
            return f"submission is switched off ({self.switch.reason or 'no reason given'})"
        return submitting.why_unable(queue.pool) if queue.pool else ""
