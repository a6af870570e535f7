"""Totals and summaries, read from the tallies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import BigIntegerField, Case, Q, QuerySet, Sum, When
from django.db.models.functions import Coalesce, NullIf
from django.db.models.lookups import Exact

from jobs.models import SyncState, Tally, hour_of
from jobs.status import Status
from pools.models import Pool, stale_filter

RECENT_HOURS = 24
LABELS = ("owner", "workflow", "site")


@dataclass(frozen=True)
class StatusTotal:
    status: str
    jobs: int = 0
    cores: int | None = 0
    unsized_jobs: int = 0
    stale_jobs: int = 0


def tallies(pool: Pool) -> QuerySet[Tally]:
    return Tally.objects.filter(schedd__in=pool.schedds.values("pk"))


def ended_within(pool: Pool, hours: int) -> Q:
    """The current clock hour and those before it, so that tallies count it exactly."""
    return Q(history_hour__gt=hour_of(pool.now) - hours)


def jobs_are_known(pool: Pool) -> bool:
    return pool.schedds.exclude(polled_at=None).exists()


def queue_totals(pool: Pool) -> dict[str, StatusTotal]:
    """By status; empty while no schedd has answered."""
    if not jobs_are_known(pool):
        return {}
    rows = (
        tallies(pool)
        .filter(history_hour=None)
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
    states = SyncState.objects.filter(schedd__pool=pool)
    total: int | None = states.aggregate(total=Sum("unmaterialized_jobs"))["total"]
    return total


def summary(pool: Pool, by: str, only: Q | None = None) -> QuerySet[Tally, dict[str, Any]]:
    """A row for each value of `by`, over the queue and the jobs that ended lately."""
    return _current(pool).filter(only or Q()).values(by).annotate(**_sums())


def overall(pool: Pool) -> dict[str, Any]:
    return _current(pool).aggregate(**_sums())


def by_schedd(pools: Iterable[Pool]) -> dict[int, dict[str, Any]]:
    return {row["schedd"]: row for pool in pools for row in summary(pool, "schedd")}


def trend_figures(pool: Pool) -> dict[str, int | None]:
    """Stale schedds count with their last figures, unless none is fresh."""
    stale = [schedd.stale for schedd in pool.schedds.all()]
    figures: dict[str, int | None] = {"stale_schedds": sum(stale)}
    if not all(stale):
        totals = queue_totals(pool)
        for status in ("running", "idle", "held"):
            figures[f"{status}_jobs"] = totals[status].jobs
            figures[f"{status}_cores"] = totals[status].cores
    if not pool.stale:
        figures["cores"] = pool.cores
    return figures


def _current(pool: Pool) -> QuerySet[Tally]:
    return tallies(pool).filter(Q(history_hour=None) | ended_within(pool, RECENT_HOURS))


def _sums() -> dict[str, Any]:
    queued = Q(history_hour=None)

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
        "finished_jobs": jobs(~queued),
        "failed_jobs": jobs(~queued & Q(status="completed", succeeded=False)),
        "removed_jobs": jobs(~queued & Q(status="removed")),
        "cpu_efficiency": Sum("cpu_seconds") / NullIf(Sum("core_seconds"), 0.0),
    }
