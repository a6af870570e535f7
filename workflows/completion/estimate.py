"""When a workflow should end, if its rate says anything about that."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from jobs.models import hour_of
from jobs.reports.job_counts import start_of_hour

RATE_HOURS, LATEST_HOURS = 6, 2  # clock hours, the current one included
ENOUGH_ENDINGS = 10
STEADY_WITHIN = 2  # the factor by which the latest rate may differ
SUBMITTING = timedelta(minutes=10)  # a large submission can outlast the start of its first job
QUIET = timedelta(days=1)  # with no new jobs for so long, or for half its life, it has them all
HORIZON_HOURS = 90 * 24


class Estimate(NamedTuple):
    ends_at: datetime | None = None
    per_hour: float | None = None
    why_not: str | None = None


@dataclass(frozen=True)
class Pace:
    left: int  # that can go on without anybody's help
    running: int
    ended: int
    endings: Mapping[int, int]  # by clock hour
    first_started_at: datetime | None
    last_submitted_at: datetime | None = None  # unless all that is to come is known beforehand


def rate_start(now: datetime, hours: int = RATE_HOURS) -> datetime:
    return start_of_hour(hour_of(now) - hours + 1)


def estimate(pace: Pace, now: datetime) -> Estimate:
    began = pace.first_started_at
    if not pace.running or began is None or began >= now:
        return Estimate(why_not="None of its jobs is running.")
    quiet_from = now - min((now - began) / 2, QUIET)
    if (pace.last_submitted_at or began) > max(quiet_from, began + SUBMITTING):
        return Estimate(why_not="Jobs are still being submitted to it.")

    def endings_and_rate(hours: int) -> tuple[int, float]:
        start = rate_start(now, hours)
        jobs = sum(count for hour, count in pace.endings.items() if hour >= hour_of(start))
        return jobs, jobs / ((now - max(start, began)) / timedelta(hours=1))

    endings, rate = endings_and_rate(RATE_HOURS)
    latest_endings, latest_rate = endings_and_rate(LATEST_HOURS)
    # Until as many have ended as are running, those that have are only the quick ones.
    if endings < ENOUGH_ENDINGS or pace.ended < pace.running:
        return Estimate(why_not="Too few of its jobs have ended to give a rate.")
    if not rate / STEADY_WITHIN <= latest_rate <= rate * STEADY_WITHIN:
        return Estimate(why_not="Its rate is changing too quickly.")
    rate = latest_rate if latest_endings >= ENOUGH_ENDINGS else rate
    if pace.left / rate > HORIZON_HOURS:
        return Estimate(None, rate, "At its present rate, it would take more than 90 days.")
    return Estimate(now + timedelta(hours=pace.left / rate), rate)
