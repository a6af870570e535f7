"""Workers by state over time, worked out from when each was recorded, started and ended."""

from collections import Counter
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from queues.models import State, Worker
from queues.models.worker import ACTIVE
from web.charts import Point
from web.ranges import INSTANT, Range

STEPS = 60
LEVELS = ("waiting", "running")
ENDINGS = tuple(state for state in State.values if state not in ACTIVE)


def step_of(period: Range) -> timedelta:
    return max(min(period.length, _kept()) / STEPS, timedelta(seconds=1))


def points(workers: QuerySet[Worker], now: datetime, period: Range) -> list[Point]:
    """Each has the workers waiting and running then, and those that ended since the one before.

    They go back no further than workers are kept.
    """
    step, end = step_of(period), min(period.end, now + INSTANT)
    steps = (end - max(period.start, now + INSTANT - _kept()) + step / 100) // step
    if steps < 1:
        return []
    start = end - steps * step
    changes = [Counter[str]() for _ in range(steps + 1)]  # the last takes what came later

    def first_point_after(moment: datetime) -> Counter[str]:
        return changes[min(max((min(moment, now) - start) // step, 0), steps)]

    rows = workers.filter(Q(state__in=ACTIVE) | Q(ended_at__gte=start)).order_by()
    for state, created, started, ended in rows.values_list(
        "state", "created_at", "started_at", "ended_at"
    ):
        # A CE's clock, or a start that was only seen at the end, can put these out of order.
        level, since = "waiting", created
        first_point_after(since)[level] += 1
        if started and state not in (State.IDLE, State.HELD):
            level, since = "running", max(since, min(started, ended or started))
            first_point_after(since).update(waiting=-1, running=1)
        if state not in ACTIVE:
            first_point_after(max(since, ended or since)).update({level: -1, state: 1})

    found: list[Point] = []
    levels = dict.fromkeys(LEVELS, 0)
    for number, change in enumerate(changes[:-1], 1):
        levels = {name: count + change[name] for name, count in levels.items()}
        endings = {name: change[name] for name in ENDINGS}
        found.append(Point(start + number * step, levels | endings))
    return found


def _kept() -> timedelta:
    return timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
