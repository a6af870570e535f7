"""Totals and summaries, read from the rollups."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from django.db.models import BigIntegerField, Case, Min, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce, NullIf
from django.db.models.lookups import Exact

from jobs.models import BaseRollup, BriefRollup, PollState, Rollup, hour_of
from jobs.status import Status
from pools.models import Pool, stale_filter
from pools.values import MAX_INT

RECENT_HOURS = 24
BRIEF_COLUMNS = frozenset(field.name for field in BriefRollup._meta.fields)
QUEUE_COUNTS = (
    "queued_jobs",
    "running_jobs",
    "idle_jobs",
    "held_jobs",
    "running_cores",
    "idle_cores",
)
HISTORY_COUNTS = ("finished_jobs", "failed_jobs", "removed_jobs")


@dataclass(frozen=True)
class StatusTotal:
    status: str
    jobs: int = 0
    cores: int | None = 0
    unsized_jobs: int = 0
    stale_jobs: int = 0


def rollups(pool: Pool) -> QuerySet[Rollup]:
    """A routed job and its copy count once."""
    return Rollup.objects.filter(schedd__in=pool.schedds.values("pk"), has_copy=False)


def ended_within(pool: Pool, hours: int) -> Q:
    """The current clock hour and those before it, so that rollups count it exactly."""
    return Q(ended_hour__gt=hour_of(pool.now) - hours)


def table_by(*columns: str) -> type[BaseRollup]:
    """The shortest that tells jobs apart by these columns."""
    return BriefRollup if BRIEF_COLUMNS.issuperset(columns) else Rollup


def rollups_of(pool: Pool, hours: range, table: type[BaseRollup] = Rollup) -> QuerySet[Any]:
    """Those of the queue and of these hours, in words that let the database use its index."""
    # Not a subquery: under an OR, that makes PostgreSQL read the whole table.
    own = Q(schedd__in=list(pool.schedds.values_list("pk", flat=True)))
    ended = Q(queued__in=[False], ended_hour__gte=hours.start, ended_hour__lt=hours.stop)
    which = (own & Q(queued__in=[True])) | (own & ended)
    return table._default_manager.filter(which, has_copy=False)


def recent_hours(pool: Pool, hours: int = RECENT_HOURS) -> range:
    """Open-ended, as a schedd's clock may be ahead of ours."""
    return range(hour_of(pool.now) - hours + 1, MAX_INT)


def current(pool: Pool, table: type[BaseRollup] = Rollup) -> QuerySet[Any]:
    """Those of the queue and of the jobs that ended lately."""
    return rollups_of(pool, recent_hours(pool), table)


def start_of_hour(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * 3600, UTC)


def first_ended_hour(pool: Pool) -> int | None:
    """Of the jobs that are stored."""
    ended = Rollup.objects.filter(schedd=OuterRef("pk"), queued__in=[False], ended_hour__gte=0)
    first = Subquery(ended.order_by("ended_hour").values("ended_hour")[:1])
    hour: int | None = pool.schedds.aggregate(hour=Min(first))["hour"]
    return hour


@dataclass(frozen=True)
class Knowledge:
    """Whether a queue, and a history, has been read. If not, its counts are unknown, not zero."""

    queue: bool
    history: bool

    @classmethod
    def of(cls, states: Iterable[PollState]) -> Self:
        states = list(states)
        return cls(any(s.queue_read_at for s in states), any(s.history_read_at for s in states))

    @classmethod
    def about(cls, pool: Pool) -> Self:
        return cls.of(PollState.objects.filter(schedd__pool=pool))

    def counts(self, sums: dict[str, Any]) -> dict[str, Any]:
        return {
            **{name: sums.get(name, 0) if self.queue else None for name in QUEUE_COUNTS},
            **{name: sums.get(name, 0) if self.history else None for name in HISTORY_COUNTS},
            "cpu_efficiency": sums.get("cpu_efficiency"),
        }


def queue_totals(pool: Pool) -> dict[str, StatusTotal]:
    """By status; empty while no schedd has answered."""
    if not Knowledge.about(pool).queue:
        return {}
    rows = (
        rollups_of(pool, range(0), BriefRollup)
        .values_list("status")
        .annotate(
            Sum("jobs"),
            Sum("cores"),
            Sum("unsized_jobs"),
            stale=Sum("jobs", filter=stale_filter("schedd__"), default=0),
        )
    )
    always = {s.value: StatusTotal(s.value) for s in (Status.RUNNING, Status.IDLE, Status.HELD)}
    return always | {row[0]: StatusTotal(*row) for row in rows}


def unmaterialized_jobs(pool: Pool) -> int | None:
    states = PollState.objects.filter(schedd__pool=pool)
    total: int | None = states.aggregate(total=Sum("unmaterialized_jobs"))["total"]
    return total


def summary(pool: Pool, by: str) -> list[dict[str, Any]]:
    """A row for each value of `by`, over the queue and the jobs that ended lately."""
    return list(current(pool, table_by(by)).values(by).annotate(**_sums(pool)))


def overall(pool: Pool, **only: str | None) -> dict[str, Any]:
    own = current(pool, table_by(*only)).filter(**only)
    return Knowledge.about(pool).counts(own.aggregate(**_sums(pool)))


def by_schedd(pools: Iterable[Pool]) -> dict[int, dict[str, Any]]:
    return {row["schedd"]: row for pool in pools for row in summary(pool, "schedd")}


def trend_figures(pool: Pool) -> dict[str, int | None]:
    """Stale schedds count with their last figures, unless none is fresh."""
    schedds = list(pool.schedds.all())
    if any(not schedd.polled_at and not schedd.error for schedd in schedds):
        return {}  # a first poll is under way
    stale = [schedd.stale for schedd in schedds]
    figures: dict[str, int | None] = {}
    if not all(stale):
        figures["stale_schedds"] = sum(schedd.stale for schedd in schedds if schedd.polled_at)
        totals = queue_totals(pool)
        for status in ("running", "idle", "held"):
            figures[f"{status}_jobs"] = totals[status].jobs
            figures[f"{status}_cores"] = totals[status].cores
    if not pool.stale:
        figures["cores"] = pool.cores
    return figures


def _sums(pool: Pool) -> dict[str, Any]:
    queued, ended = Q(queued=True), ended_within(pool, RECENT_HOURS)

    def jobs(which: Q) -> Sum:
        return Sum("jobs", filter=which, default=0)

    def cores(status: str) -> Any:
        # No jobs have no cores; jobs of unknown size have an unknown number.
        which = queued & Q(status=status)
        known = Sum("cores", filter=which)
        return Coalesce(
            known, Case(When(Exact(jobs(which), 0), then=0)), output_field=BigIntegerField()
        )

    return {
        "queued_jobs": jobs(queued),
        "running_jobs": jobs(queued & Q(status="running")),
        "idle_jobs": jobs(queued & Q(status="idle")),
        "held_jobs": jobs(queued & Q(status="held")),
        "running_cores": cores("running"),
        "idle_cores": cores("idle"),
        "finished_jobs": jobs(ended),
        "failed_jobs": jobs(ended & Q(status="completed", succeeded=False)),
        "removed_jobs": jobs(ended & Q(status="removed")),
        "cpu_efficiency": Sum("cpu_seconds") / NullIf(Sum("core_seconds"), 0.0),
    }
