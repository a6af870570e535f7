"""Every queue's throttle decision as of now, in a fixed number of queries."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Count, F, Sum
from django.utils import timezone

from pools.values import moment
from queues.models import Queue, QueueCE, Worker
from queues.models.worker import ACTIVE, WAITING
from throttling import rules
from throttling.models import Assignment, Policy
from throttling.policies import RULE_FIELDS

STATES = ("throttled", "paused", "full", "open")


@dataclass(frozen=True)
class Standing:
    """One queue on the board."""

    board: "Board"
    queue: Queue
    decision: rules.Decision

    @property
    def policy(self) -> Policy | None:
        return self.board.policy_rows.get(self.queue.pk)

    @property
    def waiting(self) -> int:
        return self.board.census.in_queue(self.queue.name, WAITING)

    @property
    def running(self) -> int:
        return self.board.census.in_queue(self.queue.name, ["running"])

    @property
    def clears_at(self) -> datetime | None:
        return moment(int(self.decision.clears_at or 0))

    @property
    def pause(self) -> str:
        queue, links = self.queue, self.board.links[self.queue.pk]
        if queue.is_paused:
            until = timezone.localtime(queue.paused_until)
            return f"paused until {until:%b %d %H:%M}: {queue.pause_reason}"
        if links and all(link.ce.is_paused for link in links):
            return "every CE is paused"
        return "its mode is paused" if queue.mode == Queue.Mode.PAUSED else ""

    @property
    def state(self) -> str:
        if self.pause:
            return "paused"
        if self.decision.throttled:
            return "throttled"
        return "full" if any(check.room == 0 for check in self.decision.checks) else "open"

    @property
    def reason(self) -> str:
        if self.pause or not self.decision.throttled:
            full = next((check for check in self.decision.checks if check.room == 0), None)
            return self.pause or (f"no room: {full}" if full else self.decision.reason)
        clears = self.clears_at and f"; clears about {timezone.localtime(self.clears_at):%H:%M}"
        return self.decision.reason + (clears or "")


class Board:
    def __init__(self, now: datetime | None = None, longest_window: int = 0) -> None:
        self.now = now or timezone.now()
        self.queues = list(Queue.objects.select_related("site", "family").prefetch_related("pool"))
        self.links: dict[int, list[QueueCE]] = defaultdict(list)
        for link in QueueCE.objects.select_related("ce"):
            self.links[link.queue_id].append(link)
        self.places = {
            q.pk: rules.Place(
                q.name, q.site.name, q.family.name, tuple(k.ce.name for k in self.links[q.pk])
            )
            for q in self.queues
        }
        rows = Policy.objects.prefetch_related("rules").in_bulk()
        by_id = {pk: rules.Policy.of(_content(row)) for pk, row in rows.items()}
        served = [
            pair for pair in Assignment.objects.values_list("queue", "policy") if pair[1] in rows
        ]
        self.policy_rows = {queue: rows[policy] for queue, policy in served}
        self.policies = defaultdict(
            rules.Policy, {queue: by_id[policy] for queue, policy in served}
        )
        windows = [rule.window_minutes or 0 for policy in by_id.values() for rule in policy.rules]
        self.census = self._count_workers(max([longest_window, *windows]))

    def standing(self, queue: Queue, policy: rules.Policy | None = None) -> Standing:
        paused = [link.ce.name for link in self.links[queue.pk] if link.ce.is_paused]
        policy = policy or self.policies[queue.pk]
        return Standing(
            self, queue, rules.decide(self.places[queue.pk], policy, self.census, paused)
        )

    @cached_property
    def standings(self) -> list[Standing]:
        return [self.standing(queue) for queue in self.queues]

    def _count_workers(self, window_minutes: int) -> rules.Census:
        names = {queue.pk: queue.name for queue in self.queues}
        now = self.now.timestamp()
        held = (
            Worker.objects.filter(state__in=ACTIVE)
            .values_list("state", "queue")
            .annotate(workers=Count("*"), total=Sum(F("cores") * F("core_factor")))
        )
        missed = Worker.objects.filter(missed_time__gt=int(now) - 60 * window_minutes - 1)
        misses = missed.values_list("missed_time", "queue", "ce").annotate(workers=Count("*"))
        return rules.Census(
            {place.name: place for place in self.places.values()},
            (rules.Held(names[q], state, n, cores) for state, q, n, cores in held if q in names),
            (rules.Miss(names[q], ce, time or 0, n) for time, q, ce, n in misses if q in names),
            now,
        )


@dataclass(frozen=True)
class Effect:
    before: Standing
    after: Standing

    @property
    def verb(self) -> str:
        before, after = self.before.decision, self.after.decision
        if before.throttled != after.throttled:
            return "throttled" if after.throttled else "freed"
        if before.skipped_ces.keys() != after.skipped_ces.keys():
            return f"skipping {', '.join(after.skipped_ces) or 'no CE'}"
        return self.after.state if self.after.state != self.before.state else ""


def preview(policy_id: int | None, content: dict[str, Any]) -> list[Effect]:
    """What saving `content` would do now to each queue that the policy serves or would serve."""
    proposed = rules.Policy.of(content)
    board = Board(
        longest_window=max((rule.window_minutes or 0 for rule in proposed.rules), default=0)
    )
    return [
        Effect(before, board.standing(before.queue, proposed if served else rules.Policy()))
        for before in board.standings
        if (served := before.queue.name in content["queues"])
        or (before.policy and before.policy.pk == policy_id)
    ]


def _content(policy: Policy) -> dict[str, Any]:
    own = [{name: getattr(rule, name) for name in RULE_FIELDS} for rule in policy.rules.all()]
    return {"logic": policy.logic, "rules": own}
