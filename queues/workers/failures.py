"""Workers that failed or were missed, grouped by what they have in common."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, QuerySet

from jobs.ads.holds import pattern_of
from queues.models import State, Worker
from web.ranges import Range


@dataclass
class FailureGroup:
    state: str
    ce: str
    exit_code: int | None
    pattern: str  # the last line, or else the message, without its numbers, paths and hosts
    last_line: str  # these two are of the latest worker
    message: str
    latest_worker: int
    latest_at: datetime
    workers: int = 0


def grouped(workers: QuerySet[Worker], period: Range) -> list[FailureGroup]:
    """The largest group first."""
    alike = (
        workers.filter(state__in=(State.FAILED, State.MISSED))
        .filter(ended_at__gte=period.start, ended_at__lt=period.end)
        .values_list("state", "ce", "exit_code", "last_line", "message")
        .annotate(count=Count("pk"), latest=Max("pk"), at=Max("ended_at"))
        .order_by("-at", "-latest")
    )
    groups: dict[tuple[object, ...], FailureGroup] = {}
    for state, ce, exit_code, line, message, count, latest, at in alike:
        # Only a failed worker's message tells one signal from another.
        ending = message if state == State.FAILED else ""
        pattern = pattern_of(line) or ending or pattern_of(message) or ""
        group = FailureGroup(state, ce, exit_code, pattern, line, message, latest, at)
        groups.setdefault((state, ce, exit_code, ending, pattern), group).workers += count
    return sorted(groups.values(), key=lambda group: -group.workers)
