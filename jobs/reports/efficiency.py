"""How well groups of running and finished jobs use what they hold."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from heapq import nlargest
from math import ceil
from statistics import fmean
from typing import Any

import orjson
from django.conf import settings
from django.db.models import Q, QuerySet, Sum, TextField
from django.db.models.functions import Cast

from jobs.ads import exit_codes
from jobs.ingest.day_sums import NAMED_SUMS
from jobs.ingest.rollups import MEASURED
from jobs.models import Job, Rollup, hour_of
from jobs.reports import by_day, job_counts
from jobs.reports.job_counts import start_of_hour
from jobs.status import ENDED, ON_A_SLOT, WAITING
from pools.models import Pool
from web.ranges import Range

SORTS = (
    "name",
    "jobs",
    "cpu_efficiency",
    "wasted_core_hours",
    "lost_core_hours",
    "memory_share",
    "queue_seconds",
)
DETAIL_JOBS = 2_000  # steps and data sources are read from the jobs themselves
ENDING = ("exit_code", "exit_signal", "succeeded")
QUICK_ROLLUPS, MANY_JOBS = 30_000, 20_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Scope:
    pool: Pool
    jobs: str = ""  # running, finished, or both
    period: Range | None = None  # in which they ended; none for all that are stored
    only: dict[str, str | None] = field(default_factory=dict)

    @cached_property
    def hours(self) -> range | None:
        """Rollups count by the clock hour, so these are the hours that begin in the period."""
        if self.period is None:
            return None
        first, end = (ceil(at.timestamp() / 3600) for at in (self.period.start, self.period.end))
        return range(min(first, end - 1), end)

    @property
    def reaches_now(self) -> bool:
        return self.hours is None or hour_of(self.pool.now) in self.hours

    @property
    def in_hours(self) -> Q:
        hours = self.hours
        return Q(ended_hour__gte=hours.start, ended_hour__lt=hours.stop) if hours else Q()

    @property
    def condition(self) -> Q:
        running, ended = Q(queued=True, status__in=ON_A_SLOT), Q(status__in=ENDED) & self.in_hours
        evicted = Q(queued=True, status__in=WAITING, lost_core_seconds__gt=0)
        both = running | ended | evicted if self.reaches_now else ended
        return {"running": running, "finished": ended}.get(self.jobs, both) & Q(**self.only)

    @property
    def ended_between(self) -> list[datetime]:
        hours = (self.hours.start, self.hours.stop) if self.hours else ()
        return [start_of_hour(hour) for hour in hours]

    @property
    def job_filters(self) -> dict[str, Any] | None:
        """Those of the job list that pick the same hours, if it has any."""
        if self.hours is None or self.period is None:
            return {}
        if self.reaches_now:
            return {"ended_within_hours": hour_of(self.pool.now) + 1 - self.hours.start}
        days = {"ended_from": self.period.first_day, "ended_to": self.period.last_day}
        return days if self.period.whole_days else None

    @cached_property
    def stored_from(self) -> datetime | None:
        """When the finished jobs that are stored begin, if the period reaches further back."""
        first = job_counts.first_ended_hour(self.pool)
        if self.hours is None or self.jobs == "running":
            return None
        if first is None:
            first = hour_of(self.pool.now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS))
        return start_of_hour(first) if first > self.hours.start else None

    @property
    def rollups(self) -> QuerySet[Rollup]:
        hours = range(0) if self.jobs == "running" else self.hours
        if hours is None:
            return job_counts.rollups(self.pool).filter(self.condition)
        return job_counts.rollups_of(self.pool, hours).filter(self.within_hours)

    @property
    def within_hours(self) -> Q:
        """`condition`, once the finished rollups are limited to the hours.

        Given the hours twice, PostgreSQL expects far too few rows, and sorts them all.
        """
        queued = Q(queued=True) & replace(self, only={}).condition
        return (queued | Q(queued=False, status__in=ENDED)) & Q(**self.only)

    @property
    def is_large(self) -> bool:
        """Whether it covers more than a day, and more rollups than a page can sum in time."""
        if not self.hours or len(self.hours) <= 25 or self.jobs == "running":
            return False
        ended = Rollup.objects.filter(
            schedd__in=self.pool.schedds.values("pk"),
            queued__in=[False],
            ended_hour__range=(self.hours.start, self.hours.stop - 1),
        )
        return ended[QUICK_ROLLUPS:].exists()

    @property
    def last_day(self) -> "Scope":
        end = min(self.period.end, self.pool.now) if self.period else self.pool.now
        return replace(self, period=Range(end - timedelta(hours=24), end))

    @property
    def own_jobs(self) -> QuerySet[Job]:
        """Whether or not they are in the period."""
        schedds = self.pool.schedds.values("pk")
        return Job.objects.filter(schedd__in=schedds, has_copy=False, **self.only)

    @property
    def measured_jobs(self) -> QuerySet[Job]:
        return self.own_jobs.filter(replace(self, only={}).condition, MEASURED)

    @property
    def split_by(self) -> str:
        return "workflow" if "site" in self.only else "site"

    @cached_property
    def sums(self) -> list[Row]:
        """By `split_by`, status and exit code. `with_…` is the most jobs that have that figure."""
        known = {
            f"with_{name}": Sum("measured_jobs", filter=~Q(**{summed_as: None}), default=0)
            for name, summed_as in (("events", "events"), ("cpu_efficiency", "core_seconds"))
        }
        kinds = self.rollups.values(self.split_by, "status", *ENDING)
        return list(kinds.annotate(count=Sum("jobs"), **known, **NAMED_SUMS))

    @property
    def has_many_jobs(self) -> bool:
        return bool(sum(row["with_cpu_efficiency"] for row in self.sums) > MANY_JOBS)


def groups(scope: Scope, by: str) -> list[Row]:
    rollups = scope.rollups
    days: list[Row] = []
    if scope.hours and scope.jobs != "running" and not scope.only:
        rest, days = by_day.split(scope.pool, scope.hours, by)
        rollups = Rollup.objects.filter(rest, scope.within_hours, has_copy=False)
    found = list(rollups.values(by).annotate(**NAMED_SUMS))
    return _metrics_by(by, found + [row | {by: row["name"]} for row in days])


def whole_and_parts(scope: Scope) -> tuple[Row, list[Row]]:
    return metrics(_total(scope.sums)), _metrics_by(scope.split_by, scope.sums)


def metrics(sums: Row) -> Row:
    total = {name.removeprefix("sum_"): value for name, value in sums.items()}
    cpu, held = total["cpu_seconds"], total["core_seconds"]
    return {
        "jobs": total["measured_jobs"] or 0,
        "young_jobs": total["young_jobs"] or 0,
        "restarted_jobs": total["restarted_jobs"] or 0,
        "stalled_jobs": total["stalled_jobs"] or 0,
        "failed_jobs": total["failed_jobs"] or 0,
        "running_cores": total["running_cores"],
        "cpu_efficiency": ratio(cpu, held),
        "core_hours": ratio(held, 3600),
        "wasted_core_hours": None if held is None else max(held - cpu, 0) / 3600,
        "lost_core_hours": ratio(total["lost_core_seconds"], 3600),
        "memory_share": ratio(total["memory_used_mb"], total["memory_mb"]),
        "queue_seconds": ratio(total["queue_seconds"], total["timed_jobs"]),
        "event_rate": ratio(total["events"], total["event_wall_seconds"]),
        "throughput": total["event_rate"],
        "outside_loop_share": ratio(total["outside_loop_seconds"], total["loop_wall_seconds"]),
        "reading_share": ratio(total["read_seconds"], total["read_loop_seconds"]),
        "read_bytes": total["read_bytes"],
    }


def endings(scope: Scope) -> list[Row]:
    counts = Counter[tuple[Any, ...]]()
    for row in scope.sums:
        if row["status"] == "completed":
            counts[tuple(row[name] for name in ENDING)] += row["count"]
    commonest = sorted(counts, key=lambda ending: (-counts[ending], ending[0] or 0))[:20]
    return [
        dict(zip(ENDING, ending, strict=True))
        | {"count": counts[ending], "meaning": exit_codes.meaning(*ending)}
        for ending in commonest
    ]


def steps_and_sources(scope: Scope) -> Row:
    reporting = _latest(scope, "events")
    jobs = list(reporting.values_list("cores", Cast("chirp", TextField())))  # orjson is quicker
    steps: dict[str, list[Row]] = defaultdict(list)
    sources: dict[str, list[Row]] = defaultdict(list)
    for cores, chirp in jobs:
        for place, step in enumerate(orjson.loads(chirp or "{}").get("steps", ())):
            elapsed = step.get("elapsed_seconds")
            steps[step["name"] or ""].append(
                step | {"place": place, "core_seconds": elapsed and cores and elapsed * cores}
            )
            for name, counters in step.get("sources", {}).items():
                sources[name].append(counters)
    in_order = sorted(steps, key=lambda name: (fmean(step["place"] for step in steps[name]), name))
    return {
        "steps": [_step_row(name, steps[name]) for name in in_order],
        "sources": sorted(
            (_source_row(*item) for item in sources.items()),
            key=lambda row: -(row["read_bytes"] or 0),
        ),
        "detail_jobs": len(jobs),
        "detail_is_partial": len(jobs) == DETAIL_JOBS,
    }


def least_efficient(scope: Scope) -> QuerySet[Job]:
    """Of the latest only, where there are many."""
    if scope.has_many_jobs:
        return _latest(scope, "cpu_efficiency").order_by("cpu_efficiency")
    return scope.measured_jobs.exclude(cpu_efficiency=None).order_by("cpu_efficiency")


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def _metrics_by(by: str, sums: list[Row]) -> list[Row]:
    own = defaultdict(list)
    for row in sums:
        own[row[by]].append(row)
    return [metrics(_total(rows)) | {"name": name} for name, rows in own.items()]


def _total(parts: list[Row]) -> Row:
    """As in SQL, a sum is unknown only if all its parts are."""
    if len(parts) == 1:
        return parts[0]
    known = {name: [part[name] for part in parts if part[name] is not None] for name in NAMED_SUMS}
    return {name: sum(values) if values else None for name, values in known.items()}


def _latest(scope: Scope, known: str) -> QuerySet[Job]:
    """Of the jobs for which a column is known. The indexes go by status, and then by hour."""
    jobs = scope.own_jobs.filter(MEASURED).exclude(**{known: None}).order_by("-ended_hour", "-pk")
    found: list[int] = []
    for status in {row["status"] for row in scope.sums if row[f"with_{known}"]}:
        own = jobs.filter(scope.in_hours if status in ENDED else Q(queued=True), status=status)
        found += own.values_list("pk", flat=True)[:DETAIL_JOBS]
    return Job.objects.filter(pk__in=nlargest(DETAIL_JOBS, found))


def _step_row(name: str, steps: list[Row]) -> Row:
    def pooled(part: str, whole: str) -> float | None:
        known = [step for step in steps if step.get(part) is not None and step.get(whole)]
        return ratio(sum(step[part] for step in known), sum(step[whole] for step in known))

    timed = [s for s in steps if s.get("cpu_seconds") is not None and s["core_seconds"]]
    held, cpu = (sum(step[total] for step in timed) for total in ("core_seconds", "cpu_seconds"))
    return {
        "name": name or None,
        "jobs": len(steps),
        "wasted_core_hours": max(held - cpu, 0) / 3600 if timed else None,
        "cpu_efficiency": ratio(cpu, held),
        "event_rate": pooled("events", "elapsed_seconds"),
        "reading_share": ratio(pooled("read_ms", "elapsed_seconds"), 1000),
    }


def _source_row(name: str, reads: list[Row]) -> Row:
    def total(counter: str) -> int | None:
        known = [read[counter] for read in reads if counter in read]
        return sum(known) if known else None

    seconds = ratio(total("read_ms"), 1000)
    return {
        "name": name,
        "read_bytes": total("read_bytes"),
        "read_seconds": seconds,
        "bytes_per_second": ratio(total("read_bytes"), seconds),
    }
