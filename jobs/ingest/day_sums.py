"""Sums the rollups of each past day, so that a month's efficiency is as quick as a day's.

A day here is one of UTC. Only a schedd's own poll writes its sums, and a day that has been summed
is summed again in the transaction that changes it.
"""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Q, Sum

from jobs.models import USAGE, DaySum, Rollup, hour_of
from jobs.status import ENDED, ON_A_SLOT
from pools.bulk import insert
from pools.models import Schedd

HOURS = 24
DIMENSIONS = ("workflow", "site", "subsite", "owner", "group", "input_location")
FEWEST_NAMES = "input_location"  # every day that has sums has some by this
SUMS = {name: Sum(name) for name in USAGE} | {
    "stalled_jobs": Sum("jobs", filter=Q(progress_state="stalled")),
    "failed_jobs": Sum("jobs", filter=Q(status="completed", succeeded=False)),
    "running_cores": Sum("cores", filter=Q(status__in=ON_A_SLOT)),
}
NAMED_SUMS = {f"sum_{name}": total for name, total in SUMS.items()}


def add_past_days(schedd: Schedd) -> None:
    rollups = Rollup.objects.filter(schedd=schedd, queued__in=[False])
    ended = rollups.order_by("ended_hour").values_list("ended_hour", flat=True)
    summed, today = _summed_days(schedd), hour_of(schedd.pool.now) // HOURS
    day = -1
    while True:  # from one day that has jobs to the next
        day += 1
        while day in summed:
            day += 1
        hour = ended.filter(ended_hour__gte=day * HOURS).first()
        if hour is None or (day := hour // HOURS) >= today:
            return
        if day not in summed:
            _sum(schedd, day)


def follow_changes(schedd: Schedd, hours: Iterable[int | None]) -> None:
    days = {hour // HOURS for hour in hours if hour is not None}
    for day in _summed_days(schedd) & days:
        _sum(schedd, day)


def forget(schedd_id: int, hour: int) -> None:
    """When hours before this one expire. The next poll sums what is left of its day."""
    DaySum.objects.filter(schedd=schedd_id, by__in=DIMENSIONS, day__lte=hour // HOURS).delete()


def _summed_days(schedd: Schedd) -> set[int]:
    return set(DaySum.objects.filter(schedd=schedd, by=FEWEST_NAMES).values_list("day", flat=True))


def _sum(schedd: Schedd, day: int) -> None:
    rollups = Rollup.objects.filter(
        schedd=schedd,
        queued__in=[False],
        ended_hour__range=(day * HOURS, (day + 1) * HOURS - 1),
        status__in=ENDED,
        has_copy=False,
    )
    rows = [
        {"schedd_id": schedd.pk, "day": day, "by": by, "name": group[by]}
        | {name: group[f"sum_{name}"] for name in SUMS}
        for by in DIMENSIONS
        for group in rollups.values(by).annotate(**NAMED_SUMS)
    ]
    with transaction.atomic():
        DaySum.objects.filter(schedd=schedd, by__in=DIMENSIONS, day=day).delete()
        insert(DaySum, rows)
