"""Reads a range of hours from the sums of its whole days, as far as polls have made those."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Q, Sum

from jobs.ingest.day_sums import FEWEST_NAMES, HOURS, SUMS
from jobs.models import DaySum
from pools.models import Pool


def split(pool: Pool, hours: range, by: str) -> tuple[Q, list[Any]]:
    """Which rollups are still to be read, the queue's among them; and the sums for the others."""
    days: dict[int, set[int]] = {pk: set() for pk in pool.schedds.values_list("pk", flat=True)}
    whole = Q(day__gte=-(-hours.start // HOURS), day__lt=hours.stop // HOURS)
    stored = DaySum.objects.filter(whole, schedd__in=days, by=FEWEST_NAMES)
    for schedd, day in stored.values_list("schedd", "day"):
        days[schedd].add(day)
    alike = defaultdict(list)
    for schedd, own in days.items():
        alike[frozenset(own)].append(schedd)

    rest, summed = Q(schedd__in=days, queued__in=[True]), Q(pk__in=[])
    for own_days, schedds in alike.items():
        summed |= Q(schedd__in=schedds, by=by, day__in=own_days)
        for part in _outside(hours, own_days):
            rest |= Q(schedd__in=schedds, queued__in=[False], ended_hour__range=part)
    sums = {f"sum_{name}": Sum(name) for name in SUMS}
    return rest, list(DaySum.objects.filter(summed).values("name").annotate(**sums))


def _outside(hours: range, days: Collection[int]) -> Iterator[tuple[int, int]]:
    """The first and last hour of each stretch that is in none of the days."""
    start = hours.start
    for day in sorted(days):
        if start < day * HOURS:
            yield start, day * HOURS - 1
        start = (day + 1) * HOURS
    if start < hours.stop:
        yield start, hours.stop - 1
