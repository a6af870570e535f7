"""The points of a chart: oldest first, with a point that has no figures in each gap."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import groupby

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from pools.models import Pool
from pools.trends import tiers
from pools.trends.recording import Reading
from pools.trends.stretches import COLUMNS, LEFT_OUT, UNKNOWN, Stretch, Tally, merged
from web.charts import Point
from web.ranges import Range

# The step of a chart, and the length of range above which it is used.
STEPS = {
    tiers.TEN_MINUTES: timedelta(hours=6),
    tiers.HOUR: timedelta(hours=73),
    tiers.SIX_HOURS: timedelta(days=32),
    tiers.DAY: timedelta(days=120),
}
NO_READINGS: Tally = (0, 0, 0, 0)


def points(pool: Pool, series: str, period: Range) -> list[Point]:
    step = _step_of(pool, series, period)
    stretches = _stored(pool, series, "", period, step)
    # So that a line ends at the figure that the page shows beside it.
    newest = [stretches.pop()] if stretches and stretches[-1].until > pool.now else []
    found = [*_by_step(stretches, step).values(), *newest]
    return _with_gaps(((each, each.tallies()) for each in found), period)


def member_points(
    pool: Pool,
    series: str,
    member: str,
    period: Range,
    step_seconds: int = 0,
    latest: Sequence[Reading] = (),
) -> list[Point]:
    """Its figures are zero when the roster was read without it, unless some were left out.

    `step_seconds` is as it was stored. `latest` has the readings that are not stored yet.
    """
    step = max(_step_of(pool, series, period), step_seconds)

    def steps_of(name: str) -> dict[float, Stretch]:
        unstored = [
            Stretch(each.at, step_seconds, 1, each.has_gap, dict(each.figures))
            for each in latest
            if each.member == name and each.at < period.end
        ]
        return _by_step(_stored(pool, series, name, period, step) + unstored, step)

    whole, own = steps_of(""), steps_of(member)
    tallied = ((each, _of_member(each, own.get(key))) for key, each in whole.items())
    return _with_gaps(tallied, period)


def _step_of(pool: Pool, series: str, period: Range) -> int:
    """The seconds that each point covers; 0 where each is one reading."""
    wanted = max((step for step, above in STEPS.items() if period.length > above), default=0)
    return max(wanted, tiers.step_at(series, pool.now - period.start))


def _stored(pool: Pool, series: str, member: str, period: Range, step: int) -> list[Stretch]:
    start = tiers.start_of_step(period.start, step or 1)
    rows = pool.trend_points.filter(series=series, member=member, at__gte=start, at__lt=period.end)
    # A year has thousands of rows, and orjson reads their figures several times quicker.
    found = rows.order_by("at").values_list(*COLUMNS[:-1], Cast("figures", TextField()))
    return [Stretch(*columns, figures=orjson.loads(figures)) for *columns, figures in found]  # type: ignore[misc]


def _by_step(stretches: list[Stretch], step: int) -> dict[float, Stretch]:
    steps = groupby(stretches, lambda stretch: stretch.at.timestamp() // (step or 1))
    return {number: merged(list(group)) for number, group in steps}


def _of_member(roster: Stretch, member: Stretch | None) -> dict[str, Tally]:
    shared, own = roster.tallies(), member.tallies() if member else {}
    known = (member.readings if member else 0) if shared.pop(LEFT_OUT, None) else roster.readings
    tallies = {}
    for name, usual in shared.items():
        readings = min(usual[0], known) - own.get(UNKNOWN + name, NO_READINGS)[0]
        if name in own:
            count, total, low, high = own[name]
            tallies[name] = max(readings, count), total, low if count >= readings else 0, high
        elif readings > 0:
            tallies[name] = readings, usual[1] * readings / usual[0], usual[2], usual[3]
    return tallies


def _with_gaps(tallied: Iterable[tuple[Stretch, dict[str, Tally]]], period: Range) -> list[Point]:
    found: list[Point] = []
    until: datetime | None = None
    for stretch, tallies in tallied:
        if until and stretch.at > until:
            found.append(Point(until, {}))
        if (until := stretch.until) > period.start:
            found.append(_point(max(stretch.at, period.start), stretch, tallies))
        else:
            until = None
    return found


def _point(at: datetime, stretch: Stretch, tallies: dict[str, Tally]) -> Point:
    figures, extremes, incomplete = {}, {}, []
    for name, (count, total, low, high) in tallies.items():
        if low == high:
            figures[name] = low
        else:
            figures[name], extremes[name] = round(total / count, 4), (low, high)
        if stretch.has_gap or count < stretch.readings:
            incomplete.append(name)
    return Point(at, figures, extremes, incomplete)
