"""How the jobs of each site, workflow, owner and group ended, by the hour.

Recent hours are read from the rollups, where late records still reach them. Once an hour has
settled it is stored as a trend, which outlives its jobs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, Sum

from history.subjects import KINDS, Subject
from jobs.models import HistoryGap, PollState, hour_of
from jobs.reports import job_counts
from jobs.reports.job_counts import start_of_hour
from jobs.status import ENDED
from pools import trends
from pools.models import Pool
from web.charts import Point
from web.ranges import Range
from web.templatetags.web import label

SETTLES_IN = timedelta(hours=24)
WAITS_FOR_A_SCHEDD = timedelta(days=3)
HOURS_AT_ONCE = 24

SUMS = {
    "succeeded_jobs": Sum("jobs", filter=Q(status="completed", succeeded=True)),
    "failed_jobs": Sum("jobs", filter=Q(status="completed", succeeded=False)),
    "removed_jobs": Sum("jobs", filter=Q(status="removed")),
    # The two sides of CPU efficiency.
    "cpu_hours": Sum("cpu_seconds") / 3600,
    "core_hours": Sum("core_seconds") / 3600,
}
ZEROS = dict.fromkeys(SUMS, 0)


def series(kind: str) -> str:
    return trends.roster(f"{kind}, ended")


def points(subject: Subject, period: Range) -> list[Point]:
    """Each has the mean of its hours."""
    pool, kind = subject.pool, subject.kind
    hours = unstored_hours(pool)
    # A point of a long chart takes in a whole day.
    start, stop = max(hours.start, hour_of(period.start) - 24), hour_of(period.end) + 1
    latest = readings(pool, [kind], range(start, min(hours.stop, stop)), **subject.only)
    found = trends.member_points(pool, series(kind), subject.name, period, trends.HOUR, [*latest])
    for point in found:
        point.figures.update(_ratios(point.figures))
    return found


def store_settled(pool: Pool, now: datetime) -> None:
    """Call it before jobs expire."""
    reached = min(_read_times(pool), default=now)
    expiring = now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    settled = min(now - SETTLES_IN, max(reached, now - WAITS_FOR_A_SCHEDD, expiring))
    while True:
        with transaction.atomic():
            pool.stored.select_for_update().first()  # a second task waits here
            hours = unstored_hours(pool)
            hours = range(hours.start, min(hours.stop, hour_of(settled)))[:HOURS_AT_ONCE]
            if not hours:
                return
            trends.store(pool, readings(pool, KINDS, hours), trends.HOUR)


def unstored_hours(pool: Pool) -> range:
    """The whole hours of which history has been read, since the last that was stored."""
    if not (read_times := _read_times(pool)):
        return range(0)
    stop = hour_of(min(max(read_times), pool.now))
    stored = pool.trend_points.filter(series=series(KINDS[0]), member="").order_by("at").last()
    if stored:
        start = hour_of(stored.at + timedelta(seconds=stored.lasts_seconds))
    else:
        start = job_counts.first_ended_hour(pool) or stop
    return range(max(start, stop - 24 * (settings.PORTAL_KEEP_TREND_DAYS + 1)), stop)


def readings(
    pool: Pool, kinds: Sequence[str], hours: range, **only: str | None
) -> Iterator[trends.Reading]:
    if not hours:
        return
    sums: dict[tuple[str, int], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    ended = job_counts.rollups_of(pool, hours, job_counts.table_by(*kinds)).filter(
        status__in=ENDED, ended_hour__gte=hours.start, ended_hour__lt=hours.stop, **only
    )
    for row in ended.values("ended_hour", *kinds).annotate(**SUMS):
        figures = {name: row[name] or 0 for name in SUMS}
        for kind in kinds:
            sums[kind, row["ended_hour"]][label(row[kind])].update(figures)
    missed = _missed_hours(pool, hours)
    for kind in kinds:
        for hour in hours:
            at, members = start_of_hour(hour), sums.get((kind, hour), {})
            for reading in trends.roster_readings(series(kind), at, members, ZEROS):
                yield reading._replace(has_gap=True) if hour in missed else reading


def _read_times(pool: Pool) -> list[datetime]:
    """How far the history of each schedd has been read."""
    states = PollState.objects.filter(schedd__pool=pool, schedd__listed=True)
    return [at for at in states.values_list("history_read_at", flat=True) if at]


def _missed_hours(pool: Pool, hours: range) -> set[int]:
    """Those in which more jobs may have ended than are known."""
    first, end = start_of_hour(hours.start), start_of_hour(hours.stop)
    gaps = HistoryGap.objects.filter(schedd__pool=pool, ends_at__gte=first)
    cut_short = PollState.objects.filter(schedd__pool=pool, history_starts_at__gt=first)
    periods = [
        *gaps.values_list("starts_at", "ends_at"),
        *((first, at or first) for at in cut_short.values_list("history_starts_at", flat=True)),
        *((at, end) for at in _read_times(pool) if pool.now - at > pool.stale_after),
    ]
    return {
        hour
        for start, stop in periods
        for hour in range(hour_of(max(start, first)), hour_of(min(stop, end)) + 1)
    }


def _ratios(figures: dict[str, Any]) -> dict[str, float]:
    ratios = {}
    if completed := figures.get("succeeded_jobs", 0) + figures.get("failed_jobs", 0):
        ratios["failure_rate"] = round(figures["failed_jobs"] / completed, 4)
    if figures.get("core_hours"):
        ratios["cpu_efficiency"] = round(figures["cpu_hours"] / figures["core_hours"], 4)
    return ratios
