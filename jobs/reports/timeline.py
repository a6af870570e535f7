from dataclasses import dataclass
from datetime import datetime
from itertools import cycle
from typing import Any

from jobs.ads.progress import Step, fraction
from jobs.models import Job
from jobs.status import ENDED, Status
from pools.values import moment
from web.charts import Line, Point, time_chart


@dataclass(frozen=True)
class Event:
    at: datetime
    title: str
    status: str
    after_seconds: float | None


def timeline(job: Job) -> list[Event]:
    """What the ad remembers: the first start and the latest, but none in between."""
    restarted = job.first_started_at and job.started_at and job.first_started_at < job.started_at
    known = [(job.submitted_at, "Submitted", "idle")]
    if restarted:
        known += [
            (job.first_started_at, "First started", "running"),
            (job.started_at, "Last started", "running"),
        ]
    else:
        known.append((job.started_at or job.first_started_at, "Started", "running"))
    if job.status in ENDED:
        known.append((job.ended_at, job.get_status_display(), job.status))
    elif job.status == Status.IDLE and job.status_since != job.submitted_at:
        known.append((job.status_since, "Idle since", "idle"))
    elif job.status in (Status.HELD, Status.SUSPENDED, Status.TRANSFERRING):
        known.append((job.status_since, job.get_status_display(), job.status))

    events: list[Event] = []
    for at, title, status in known:
        if at:
            after = max((at - events[-1].at).total_seconds(), 0) if events else None
            events.append(Event(at, title, status, after))
    return events


def steps(job: Job) -> list[Step]:
    return [step | {"fraction": fraction(step)} for step in job.chirp["steps"]] if job.chirp else []


def events_chart(job: Job) -> dict[str, Any] | None:
    trail = job.chirp["trail"] if job.chirp else []
    points = [
        Point(at, {name or "": events}) for time, name, events in trail if (at := moment(time))
    ]
    if len(points) < 2:
        return None
    colours = cycle(("running", "idle", "other", "stale"))
    names = [step["name"] or "" for step in steps(job)]
    lines = [Line(name, name or "Events", next(colours)) for name in names]
    return time_chart(points, lines)
