"""What each site, workflow, owner and group has in the queue, over time."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Sum

from history.subjects import KINDS, Subject
from jobs.reports import job_counts
from jobs.reports.demand import Demand
from pools import trends
from pools.models import Pool
from web.charts import STALE, Point
from web.ranges import Range
from web.templatetags.web import label

STATUSES = ("running", "idle", "held")
ZEROS = {f"{status}_{unit}": 0 for status in STATUSES for unit in ("jobs", "cores")}

Members = dict[str, dict[str, int | None]]


def series(kind: str) -> str:
    return trends.roster(kind)


def points(subject: Subject, period: Range) -> list[Point]:
    return trends.member_points(subject.pool, series(subject.kind), subject.name, period)


def record(pool: Pool, stale_schedds: int) -> None:
    trends.store(pool, _readings(pool, stale_schedds))


def _readings(pool: Pool, stale_schedds: int) -> Iterator[trends.Reading]:
    now = pool.now
    for kind, members in _queued(pool).items():
        zeros = ZEROS | {STALE: stale_schedds}
        if kind == "site":
            zeros |= _add_site_figures(pool, members)
        yield from trends.roster_readings(series(kind), now, members, zeros)


def _queued(pool: Pool) -> dict[str, Members]:
    """Cores are unknown where no job's size is known."""
    found: dict[str, Members] = {kind: defaultdict(dict) for kind in KINDS}
    rollups = job_counts.rollups(pool).filter(queued__in=[True], status__in=STATUSES)
    groups = rollups.values_list(*KINDS, "status").annotate(Sum("jobs"), Sum("cores"))
    for *names, status, jobs, cores in groups:
        of_jobs, of_cores = f"{status}_jobs", f"{status}_cores"
        for kind, name in zip(KINDS, names, strict=True):
            own = found[kind][label(name)]
            own[of_jobs] = own.get(of_jobs, 0) + jobs
            so_far = own.get(of_cores)
            own[of_cores] = so_far if cores is None else (so_far or 0) + cores
    return found


def _add_site_figures(pool: Pool, sites: Members) -> dict[str, int]:
    """Returns the zeros of those that are known."""
    zeros = {}
    if not pool.stale:
        zeros["offered_cores"] = 0
        for site, cores in pool.machines.values_list("site").annotate(Sum("offered_cores")):
            sites[label(site)]["offered_cores"] = cores
    spellings = {name.lower(): name for name in sites}
    for key, wanted in Demand(pool).by_site.items():
        sites[spellings.get(key, wanted.name)]["matching_idle_jobs"] = wanted.matching_idle_jobs
    return zeros | {"matching_idle_jobs": 0}
