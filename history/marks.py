"""What a chart marks: the problems, throttles and rule edits that bear on what it is about."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, TextChoices
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from history import concerns
from problems.models import Kind as ProblemKind
from problems.models import Problem
from queues.models import Queue
from throttling.models import Episode, PolicyVersion
from web.charts import wall_clock
from web.ranges import Range

MOST_OF_A_KIND = 40


class Kind(TextChoices):
    PROBLEM = "problem", "problem"
    THROTTLE = "throttle", "throttle"
    EDIT = "edit", "rule edit"


@dataclass(frozen=True)
class Mark:
    kind: Kind
    started_at: datetime
    ended_at: datetime | None  # none while it lasts
    title: str
    detail: str
    link: str


class Marks:
    def __init__(
        self, about: concerns.About, period: Range, most: int | None = MOST_OF_A_KIND
    ) -> None:
        self.period, self.most = period, most
        during = Q(started_at__lt=period.end) & (Q(ended_at=None) | Q(ended_at__gte=period.start))
        queues = concerns.queues(about)
        # A throttled queue is a problem too, and is marked once.
        problems = concerns.problems(about).filter(during).exclude(kind=ProblemKind.THROTTLED_QUEUE)
        episodes = Episode.objects.filter(during, queue__in=queues).select_related("queue")
        edits = _edits(queues, period)
        counts = problems.count(), episodes.count(), len(edits)
        self.counts = {kind: count for kind, count in zip(Kind, counts, strict=True) if count}
        self.is_cut = most is not None and max(counts) > most
        shown = [
            *map(_of_problem, problems[:most]),
            *map(_of_episode, episodes[:most]),
            *map(_of_edit, edits[:most]),
        ]
        self.shown = sorted(shown, key=lambda mark: mark.started_at, reverse=True)

    @property
    def drawn(self) -> list[dict[str, Any]]:
        """For `charts.js`."""
        start, end = self.period.start, min(self.period.end, timezone.now())
        return [
            {
                "kind": mark.kind,
                "start": wall_clock(max(mark.started_at, start)),
                "end": wall_clock(min(mark.ended_at or end, end)),
                "title": mark.title,
            }
            for mark in self.shown
        ]


def _edits(queues: QuerySet[Queue], period: Range) -> list[PolicyVersion]:
    """Latest first: the versions that serve one of these queues, or that took one away."""
    if not (own := set(queues.values_list("pk", flat=True))):
        return []
    versions = PolicyVersion.objects.filter(made_at__lt=period.end).select_related("made_by")
    served: dict[object, list[int]] = {}
    found = []
    for version in versions.order_by("made_at", "pk"):
        policy = version.policy_id or version.content["name"]
        touched = [*version.queue_ids, *served.get(policy, ())]
        if version.made_at >= period.start and not own.isdisjoint(touched):
            found.append(version)
        served[policy] = version.queue_ids
    return found[::-1]


def _of_problem(problem: Problem) -> Mark:
    times = problem.started_at, problem.ended_at
    title = f"{capfirst(problem.get_kind_display().lower())}: {problem.subject}"
    return Mark(Kind.PROBLEM, *times, title, problem.evidence, problem.link)


def _of_episode(episode: Episode) -> Mark:
    queue, times = episode.queue, (episode.started_at, episode.ended_at)
    link = queue.get_absolute_url()
    return Mark(Kind.THROTTLE, *times, f"Throttled: {queue}", episode.reason, link)


def _of_edit(version: PolicyVersion) -> Mark:
    title = f"Rules edited: {version.content['name']}"
    detail = capfirst(version.change) + (f" by {version.made_by}." if version.made_by else ".")
    return Mark(Kind.EDIT, version.made_at, version.made_at, title, detail, reverse("throttling"))
