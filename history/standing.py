"""How a site, workflow, owner or group is doing: now, and over the last 24 hours."""

from collections import Counter
from typing import Any

from django.db.models import Sum

from history import concerns, endings, queue_readings
from history.subjects import Subject
from jobs.reports import job_counts
from jobs.reports.demand import Demand
from jobs.reports.efficiency import ratio
from pools.models import Pool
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
    own, own_failed = _completed(pool, **subject.only)
    every, every_failed = _completed(pool)
    rate, elsewhere = ratio(own_failed, own), ratio(every_failed - own_failed, every - own)
    return {
        "completed_jobs": own if job_counts.Knowledge.about(pool).history else None,
        "failure_rate": rate,
        "failure_rate_elsewhere": elsewhere,
        "fails_often": fails_often(own_failed, rate, elsewhere),
    }


def _completed(pool: Pool, **only: str | None) -> tuple[int, int]:
    """All of them, and those that failed."""
    recent = job_counts.current(pool, job_counts.table_by(*only)).filter(
        job_counts.ended_within(pool, job_counts.RECENT_HOURS), status="completed", **only
    )
    jobs = Counter(dict(recent.values_list("succeeded").annotate(Sum("jobs"))))
    return jobs[True] + jobs[False], jobs[False]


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
