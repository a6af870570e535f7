"""Merges readings as they age, and drops those older than `PORTAL_KEEP_TREND_DAYS`."""

from collections import defaultdict
from datetime import datetime, timedelta
from heapq import nlargest

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from pools.bulk import insert
from pools.models import Pool, TrendPoint
from pools.trends import tiers
from pools.trends.stretches import COLUMNS, LEFT_OUT, Stretch, merged

STEPS = sorted({0, *tiers.PLAIN, *tiers.ROSTER})


def thin(now: datetime) -> None:
    rosters = Q(series__startswith=tiers.ROSTER_PREFIX)
    limit = now - timedelta(days=settings.PORTAL_KEEP_TREND_DAYS)
    for pool in Pool.objects.exclude(kind=Pool.Kind.DUMP):
        pool.trend_points.filter(step_seconds__in=STEPS, at__lt=limit).delete()
        for which, ages in ((~rosters, tiers.PLAIN), (rosters, tiers.ROSTER)):
            for step, age in reversed(ages.items()):  # so that each reading is merged only once
                _coarsen(pool, pool.trend_points.filter(which), step, now - age)


def _coarsen(pool: Pool, points: QuerySet[TrendPoint], step: int, before: datetime) -> None:
    finer = STEPS[: STEPS.index(step)]
    due = points.filter(step_seconds__in=finer, at__lt=tiers.start_of_step(before, step))
    times = due.values_list("at", flat=True).distinct()
    for start in sorted({tiers.start_of_step(at, step) for at in times}):
        end = start + timedelta(seconds=step)
        _merge(
            pool, points.filter(step_seconds__in=[*finer, step], at__gte=start, at__lt=end), step
        )


@transaction.atomic
def _merge(pool: Pool, points: QuerySet[TrendPoint], step: int) -> None:
    """Those of one step. A second task waits for the lock, and then finds them gone."""
    found: dict[str, dict[str, list[Stretch]]] = defaultdict(lambda: defaultdict(list))
    locked = points.select_for_update().order_by("at", "pk")
    for series, member, *columns in locked.values_list("series", "member", *COLUMNS):
        found[series][member].append(Stretch(*columns))
    if not found:
        return
    rows = [
        {"pool_id": pool.pk, "series": series, "member": member, "step_seconds": step}
        | stretch.columns()
        for series, members in found.items()
        for member, stretch in _largest({m: merged(own) for m, own in members.items()}).items()
    ]
    points.delete()
    insert(TrendPoint, rows)


def _largest(members: dict[str, Stretch]) -> dict[str, Stretch]:
    if len(members) <= tiers.MOST_MEMBERS + 1:
        return members
    own = members.pop("")
    own.figures[LEFT_OUT] = 1
    kept = nlargest(tiers.MOST_MEMBERS, members, key=lambda name: members[name].size)
    return {"": own} | {name: members[name] for name in kept}
