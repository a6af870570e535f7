"""The sample pool's past, made up from its first readings so that it leads up to them."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min

from history import endings, queue_readings
from history.subjects import KINDS
from jobs.models import hour_of
from jobs.reports import job_counts
from jobs.reports.job_counts import start_of_hour
from pools import trends
from pools.condor import chance, history_seconds
from pools.models import Pool
from pools.trends import HOUR, Reading
from portal.sample import incidents
from portal.sample.incidents import Outage
from web.charts import STALE
from workflows.completion.progress import progress_of

DAY = 24 * HOUR
# The seconds between points, and the age up to which they are that far apart.
STEPS = {600: DAY, HOUR: 14 * DAY, 6 * HOUR: 37 * DAY, DAY: 365 * DAY}
MANY_LINES = 200  # rosters with more members get only a day, to keep the first poll quick

OFFERED, RUNNING, IDLE, HELD = "offered", "running", "idle", "held"
# How each figure moves. Any other follows the running jobs.
TRAITS = {
    **dict.fromkeys(["cores", "totalcpus", "offered_cores"], OFFERED),
    **dict.fromkeys(["idle_jobs", "idle_cores", "idlejobs", "matching_idle_jobs"], IDLE),
    **dict.fromkeys(["held_jobs", "held_cores", "heldjobs"], HELD),
}


class Line(NamedTuple):
    series: str
    member: str
    figures: dict[str, Any]  # as they are now
    until: datetime  # when its real readings begin
    is_hourly: bool = False
    since: datetime | None = None  # when its jobs were submitted, if they say so

    @property
    def is_of_roster(self) -> bool:
        return self.series.startswith(trends.roster(""))


class Weather(NamedTuple):
    levels: dict[str, float]  # by trait
    luck: float
    lost: float  # the share of the step's work that an outage took
    depth: float  # and of its worst moment's


def give_a_past(pool: Pool) -> None:
    """Once, after its first readings."""
    if not _lacks_a_past(pool):
        return
    with transaction.atomic():
        pool.stored.select_for_update().first()  # a second task waits here
        if not _lacks_a_past(pool):
            return
        starts, hours = _known_starts(pool), endings.unstored_hours(pool)
        # Only the campus schedd's history reaches further back than this.
        whole_from = hour_of(pool.now - timedelta(seconds=history_seconds(pool.sample_jobs))) + 1
        lines = [
            *_queue_lines(pool, starts),
            *_ending_lines(pool, range(whole_from, hours.stop), starts),
        ]
        earlier = endings.readings(pool, ["workflow"], range(hours.start, whole_from))
        trends.store(pool, [each for each in earlier if each.member in starts], HOUR)
        now, of_rosters = pool.now, DAY if len(lines) > MANY_LINES else STEPS[6 * HOUR]
        outages = incidents.stage(pool)
        for step in STEPS:
            readings: list[Reading] = []
            for line in lines:
                reach = of_rosters if line.is_of_roster else STEPS[DAY]
                readings += _readings(line, step, now, reach, outages[line.series, line.member])
            trends.store(pool, readings, step)


def _lacks_a_past(pool: Pool) -> bool:
    sites = pool.trend_points.filter(series=queue_readings.series("site"), member="")
    first = sites.order_by("at").first()
    return first is not None and first.step_seconds == 0


def _known_starts(pool: Pool) -> dict[str, datetime]:
    """Of the workflows, such as DAGs, whose jobs show that there were none before them."""
    names = set(job_counts.rollups(pool).values_list("workflow", flat=True).distinct())
    return {
        name: progress.since
        for name, progress in progress_of(pool, names).items()
        if name and progress.since and not progress.is_lower_bound
    }


def _queue_lines(pool: Pool, starts: dict[str, datetime]) -> Iterator[Line]:
    series = [trends.POOL_SERIES, *map(queue_readings.series, KINDS)]
    series += [queue.series for queue in pool.queues.all()]
    for name in series:
        points = pool.trend_points.filter(series=name)
        if newest := points.filter(member="", step_seconds=0).order_by("at").last():
            until = points.aggregate(first=Min("at"))["first"]
            for member, figures in points.filter(at=newest.at).values_list("member", "figures"):
                own = figures | ({} if member else {STALE: 0})
                yield Line(name, member, own, until, since=starts.get(member))


def _ending_lines(pool: Pool, hours: range, starts: dict[str, datetime]) -> Iterator[Line]:
    """With the mean of those hours. A workflow whose start is known keeps its real endings."""
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for reading in endings.readings(pool, KINDS, hours):
        if reading.member not in starts:
            totals[reading.series, reading.member].update(reading.figures)
    for (series, member), total in totals.items():
        figures = {name: amount / len(hours) for name, amount in total.items()}
        yield Line(series, member, figures, start_of_hour(hours.start), is_hourly=True)


def _readings(
    line: Line, step: int, now: datetime, reach: int, outages: list[Outage]
) -> Iterator[Reading]:
    seed = zlib.crc32(line.member.encode()) % 1000
    if line.member and "workflow" in line.series:
        reach = min(reach, (4 + seed % 30) * DAY)  # when it was submitted
    for time in _times(line, step, int(now.timestamp()), reach):
        if line.since and time < line.since.timestamp():
            continue
        struck = [(part, each.depth) for each in outages if (part := each.share_of(time, step))]
        part, depth = max(struck, default=(0, 0))
        levels = _levels(time, now.timestamp() - time, seed)
        weather = Weather(levels, chance(time, seed), part * depth, depth)
        figures = {
            name: present and _past_figure(name, present, weather, line.is_hourly, step)
            for name, present in line.figures.items()
        }
        yield Reading(line.series, datetime.fromtimestamp(time, UTC), figures, line.member)


def _past_figure(name: str, present: float, weather: Weather, is_hourly: bool, step: int) -> Any:
    levels, luck, lost, depth = weather
    trait = TRAITS.get(name, RUNNING)
    usual = present * levels[trait]
    if name.endswith("_hours"):
        return round(usual * (1 - lost) * (0.94 + 0.1 * luck if name == "cpu_hours" else 1), 2)
    if is_hourly:
        struck = 1 + 9 * lost if name == "failed_jobs" else 1 - lost
        return int(usual * struck * (0.8 + 0.4 * (luck * len(name) % 1)) + luck)
    if trait != RUNNING:
        return round(usual)
    mean = round(usual * (1 - lost))
    if step < 6 * HOUR and not lost:
        return mean
    # As a merged point has it: a count, a total and the extremes.
    low, high = usual * min(1 - depth, 0.92), min(usual * 1.04, present) if lost < 1 else 0
    return 1, mean, min(round(low), mean), max(round(high), mean)


def _times(line: Line, step: int, now: int, reach: int) -> range:
    """Each step hands over to the next where one of the longer begins."""
    steps = [each for each in STEPS if each >= HOUR or not line.is_hourly]
    if step not in steps:
        return range(0)
    starts = [(now - STEPS[own]) // longer * longer for own, longer in pairwise([*steps, DAY])]
    place, until = steps.index(step), int(line.until.timestamp())
    end = min(starts[place - 1], until) if place else until
    return range(max(starts[place], (now - reach) // step * step), end, step)


def _levels(time: int, age: float, seed: int) -> dict[str, float]:
    """As shares of today's figures. The pool has grown, and has busy hours and weeks."""
    size = 1 - 0.06 * (age // (70 * DAY))
    swing = min(age / (2 * HOUR), 1)  # so that the past meets the present
    daily = math.sin(time / DAY * math.tau + seed / 500)
    weekly = sum(math.sin(time / (days * DAY) * math.tau + seed) for days in (9, 23, 61)) / 3
    noise = chance(time, seed)
    return {
        OFFERED: size,
        RUNNING: size * (1 - swing * (0.1 + 0.05 * daily + 0.05 * weekly + 0.03 * noise)),
        IDLE: size * (1 + swing * (0.2 * daily + 0.3 * weekly + 0.05 * noise)),
        HELD: size * (1 - swing * (0.3 + 0.2 * weekly * daily + 0.05 * noise)),
    }
