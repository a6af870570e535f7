"""How a site, workflow, owner or group is doing: now, and over the last 24 hours."""

from typing import Any

from django.db.models import Q, Sum

from history import concerns, endings, queue_readings
from history.subjects import Subject
from jobs.reports import job_counts
from jobs.reports.demand import Demand
from jobs.reports.efficiency import ratio
from problems.models import WORST_FIRST

# Its jobs fail often if this many failed, and either at the first rate, or at the second and at
# twice that of the rest of the pool.
ENOUGH_FAILURES, ALWAYS_TOO_MANY, OFTEN_TOO_MANY = 5, 0.25, 0.1


def standing(subject: Subject) -> dict[str, Any]:
    problems = concerns.problems(subject).filter(ended_at=None).order_by(*WORST_FIRST)
    return {
        "name": subject.name,
        **job_counts.overall(subject.pool, **subject.only),
        **_failures(subject),
        **(_of_site(subject) if subject.kind == "site" else {}),
        "problems": list(problems.prefetch_related("acknowledgements__by")),
    }


def has_a_past(subject: Subject) -> bool:
    series = queue_readings.series(subject.kind), endings.series(subject.kind)
    return subject.pool.trend_points.filter(series__in=series, member=subject.name).exists()


def fails_often(failed: int, rate: float | None, elsewhere: float | None) -> bool:
    if rate is None or failed < ENOUGH_FAILURES:
        return False
    return rate >= ALWAYS_TOO_MANY or rate >= max(OFTEN_TOO_MANY, 2 * (elsewhere or 0))


def _failures(subject: Subject) -> dict[str, Any]:
    """Of the completed jobs whose outcome is known."""
    pool = subject.pool
    hours = job_counts.recent_hours(pool)
    recent = job_counts.rollups_of(pool, hours).filter(ended_hour__gte=hours.start)
    own, failed = Q(**subject.only), Q(succeeded=False)
    sums = recent.filter(status="completed", succeeded__isnull=False).aggregate(
        all=Sum("jobs", default=0),
        all_failed=Sum("jobs", filter=failed, default=0),
        own=Sum("jobs", filter=own, default=0),
        own_failed=Sum("jobs", filter=own & failed, default=0),
    )
    rate = ratio(sums["own_failed"], sums["own"])
    elsewhere = ratio(sums["all_failed"] - sums["own_failed"], sums["all"] - sums["own"])
    return {
        "completed_jobs": sums["own"] if job_counts.Knowledge.about(pool).history else None,
        "failure_rate": rate,
        "failure_rate_elsewhere": elsewhere,
        "fails_often": fails_often(sums["own_failed"], rate, elsewhere),
    }


def _of_site(site: Subject) -> dict[str, int | None]:
    """An idle job has no site, but may list those where it could run."""
    pool, demand = site.pool, Demand(site.pool)
    offered = pool.machines.filter(**site.only).aggregate(cores=Sum("offered_cores", default=0))
    wanted = demand.by_site.get(site.name.lower())
    matching = wanted.matching_idle_jobs if wanted else 0
    return {
        "offered_cores": None if pool.cores is None else offered["cores"],
        "matching_idle_jobs": matching if demand.by_site and site.only["site"] else None,
    }
