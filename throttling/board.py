"""Every queue's state as of now, in a fixed number of queries for each pool."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Count, F, Sum
from django.utils import timezone

from pools.values import moment
from queues.models import Queue, QueueCE, State, Worker
from queues.models.worker import ACTIVE, WAITING
from queues.workers.ce_health import Faults
from throttling.models import Assignment, Downtime, Policy
from throttling.outages import closures, ramps
from throttling.outages.closures import NO_CE, Closure
from throttling.outages.recoveries import Recoveries
from throttling.provisioning import limits
from throttling.provisioning.blockers import Blockers
from throttling.provisioning.failures import latest_failures
from throttling.rules import evaluation
from throttling.rules.policies import RULE_FIELDS

log = logging.getLogger(__name__)

STATES = ("stopped", "throttled", "paused", "full", "open")


@dataclass(frozen=True)
class Standing:
    """One queue on the board. Each text is a reason for it to get no workers, or blank."""

    queue: Queue
    policy: Policy | None
    decision: evaluation.Decision
    waiting: int
    held: int  # among those waiting
    running: int
    pause: str
    cannot_count: str
    cannot_submit: str
    failure: str
    no_room: str
    # The rest go by the name of a CE, which is NO_CE for a queue that has none.
    in_use: list[str]
    closed: dict[str, Closure]
    ramps: dict[str, ramps.Ramp]  # of those in use
    crashing: dict[str, str]  # why it backs off there, or probes after a back-off
    closure: Closure | None  # of the whole queue

    @cached_property
    def state_and_reason(self) -> tuple[str, str]:
        """The first that applies. The cycle, pages, API, metrics and problems all go by this."""
        candidates = (
            ("paused", self.pause),
            ("stopped", self.cannot_count or self.cannot_submit),
            ("throttled", self.throttling),
            ("stopped", self.failure),
            ("full", self.no_room),
        )
        otherwise = "open", self.ramping or self.decision.reason
        return next((pair for pair in candidates if pair[1]), otherwise)

    @property
    def state(self) -> str:
        return self.state_and_reason[0]

    @property
    def reason(self) -> str:
        return self.state_and_reason[1]

    @property
    def may_try(self) -> bool:
        """Only trying again shows that a failure is over. Room is worked out worker by worker."""
        return not (
            self.pause or self.cannot_count or self.cannot_submit or self.decision.throttled
        )

    @property
    def allowance(self) -> tuple[int, str]:
        """How many workers it may add, with the limit that binds."""
        own = limits.allowance(self.queue, self.waiting, self.running)
        ramp = ramps.bound(self.in_use, self.ramps)
        return ramp if ramp and ramp[0] < own[0] else own

    @property
    def ramping(self) -> str:
        return bound[1] if (bound := ramps.bound(self.in_use, self.ramps)) else ""

    @property
    def only_crashes(self) -> bool:
        """Whether a back-off is the reason for its state. That is a problem of its own kind."""
        return any(self.reason.endswith(why) for why in self.crashing.values())

    @property
    def skipped_ces(self) -> dict[str, str]:
        """Each CE that gets no workers from it, with the reason."""
        by_rule = {ce: str(check) for ce, check in self.decision.skipped_ces.items()}
        return by_rule | {ce: closure.reason for ce, closure in self.closed.items() if ce}

    @property
    def why_ces_are_skipped(self) -> list[str]:
        closed = (f"{ce} is {c.state}: {c.reason}" for ce, c in self.closed.items())
        return [*map(str, self.decision.skipped_ces.values()), *closed]

    @property
    def in_outage(self) -> list[str]:
        """The CEs at which it must start again with a probe."""
        binding = self.decision.binding
        whole = self.in_use if binding and binding.rule.counts in evaluation.ENDINGS else []
        closed = [ce for ce, closure in self.closed.items() if closure.is_outage]
        return list(dict.fromkeys([*whole, *closed, *self.decision.skipped_ces]))

    @property
    def clears_at(self) -> datetime | None:
        by_rules = moment(int(self.decision.clears_at or 0))
        if self.closure is None:
            return by_rules
        if not self.decision.throttled:
            return self.closure.until
        return by_rules and self.closure.until and max(by_rules, self.closure.until)

    @property
    def throttling(self) -> str:
        if not self.decision.throttled:
            return ""
        clears = self.clears_at and f"; clears about {timezone.localtime(self.clears_at):%H:%M %Z}"
        return self.decision.reason + (clears or "")


class Board:
    def __init__(self, now: datetime | None = None, longest_window: int = 0) -> None:
        self.now = now or timezone.now()
        self.queues = list(
            Queue.objects.select_related("site", "family", "credential").prefetch_related(
                "pool", "template"
            )
        )
        self.links: dict[int, list[QueueCE]] = defaultdict(list)
        for link in QueueCE.objects.select_related("ce").prefetch_related("template"):
            self.links[link.queue_id].append(link)
        self.places = {
            q.pk: evaluation.Place(
                q.name, q.site.name, q.family.name, tuple(k.ce.name for k in self.links[q.pk])
            )
            for q in self.queues
        }
        rows = Policy.objects.prefetch_related("rules").in_bulk()
        by_id = {pk: evaluation.Policy.of(_content(row)) for pk, row in rows.items()}
        served = [
            pair for pair in Assignment.objects.values_list("queue", "policy") if pair[1] in rows
        ]
        self.policy_rows = {queue: rows[policy] for queue, policy in served}
        self.policies = defaultdict(
            evaluation.Policy, {queue: by_id[policy] for queue, policy in served}
        )
        windows = [rule.window_minutes or 0 for policy in by_id.values() for rule in policy.rules]
        self.census = self._count_workers(max([longest_window, *windows]))
        self.downtimes = closures.Downtimes(Downtime.objects.filter(ends_at__gt=self.now))
        self.recoveries = Recoveries(self.now)

    def standing(self, queue: Queue, policy: evaluation.Policy | None = None) -> Standing:
        policy, census = policy or self.policies[queue.pk], self.census
        ces, closed = self._ces(queue), self.closed_ces(queue)
        closure = closures.of_queue(list(ces), closed)
        decision = evaluation.decide(self.places[queue.pk], policy, census, closed)
        in_use = [ce for ce in ces if ce not in closed and ce not in decision.skipped_ces]
        ramping = {ce: ramp for ce in in_use if (ramp := self.recoveries.ramp(queue, ces[ce]))}
        room, ramp_reason = ramps.bound(in_use, ramping) or (None, "")
        waiting, held, running = (
            census.in_queue(queue.name, states) for states in (WAITING, ["held"], ["running"])
        )
        cannot_count = cannot_submit = failure = ""
        if queue.mode in (Queue.Mode.ACTIVE, Queue.Mode.DRY_RUN):
            cannot_count, cannot_submit = self._blocked(queue, policy, in_use)
            if closure and closure.state == "stopped":
                cannot_submit = cannot_submit or closure.reason
            failure = self._failures.get(queue.pk, "")
            if room is not None and all(ramp.failure for ramp in ramping.values()):
                failure = failure or ramp_reason
        return Standing(
            queue=queue,
            policy=self.policy_rows.get(queue.pk),
            decision=decision,
            waiting=waiting,
            held=held,
            running=running,
            pause=_pause(queue, closure),
            cannot_count=cannot_count,
            cannot_submit=cannot_submit,
            failure=failure,
            no_room=self._no_room_in_family(queue, policy, decision)
            or limits.reached(queue, waiting, held, running)
            or (ramp_reason if room == 0 else ""),
            in_use=in_use,
            closed=closed,
            ramps=ramping,
            crashing={
                ce: why for ce, link in ces.items() if (why := self.recoveries.why(queue, link))
            },
            closure=closure,
        )

    def closed_ces(self, queue: Queue) -> dict[str, Closure]:
        """Whatever closes a CE, other than a rule, belongs here. The first cause is given."""
        return {
            name: closure
            for name, link in self._ces(queue).items()
            if (
                closure := self.downtimes.closure(queue, link.ce if link else None, self.now)
                or closures.by_pause(link.ce if link else None)
                or self._by_fault(queue, name)
                or self.recoveries.back_off(queue, link)
            )
        }

    @cached_property
    def blockers(self) -> Blockers:
        return Blockers(self.now)

    @cached_property
    def faults(self) -> Faults:
        return Faults(self.now)

    @cached_property
    def _failures(self) -> dict[int, str]:
        return latest_failures(self.now)

    @cached_property
    def standings(self) -> list[Standing]:
        return [self.standing(queue) for queue in self.queues]

    def _by_fault(self, queue: Queue, ce: str) -> Closure | None:
        """A dry run sends nothing, so it needs no token."""
        fault = self.faults.of(queue.pk, ce) if queue.mode == Queue.Mode.ACTIVE else None
        return Closure("stopped", fault.reason, fault.until, fault.is_outage) if fault else None

    def _ces(self, queue: Queue) -> dict[str, QueueCE | None]:
        return {link.ce.name: link for link in self.links[queue.pk]} or {NO_CE: None}

    def _blocked(
        self, queue: Queue, policy: evaluation.Policy, in_use: list[str]
    ) -> tuple[str, str]:
        """Why it cannot count, and why it cannot submit. An error stops only this queue."""
        counts_family = any(rule.counts not in evaluation.ENDINGS for rule in policy.rules)
        link = min(self.links[queue.pk], key=lambda k: k.ce.name not in in_use, default=None)
        try:
            return (
                self.blockers.to_counting(queue, counts_family),
                self.blockers.to_submitting(queue, link) if queue.mode == Queue.Mode.ACTIVE else "",
            )
        except Exception as error:
            log.exception("Checking %s failed", queue)
            return f"it could not be checked ({type(error).__name__}); see the log", ""

    def _no_room_in_family(
        self, queue: Queue, policy: evaluation.Policy, decision: evaluation.Decision
    ) -> str:
        if full := next((check for check in decision.checks if check.room == 0), None):
            return f"no room: {full}"
        if queue.demand != Queue.Demand.KEEP_WAITING:
            return ""  # its next worker may be a small one
        size = self.blockers.usual_size(queue)
        cores = size.cores * queue.factor_for(size.job_type, size.resource_type)
        return limits.no_room(self.places[queue.pk], policy, cores, self.census)

    def _count_workers(self, window_minutes: int) -> evaluation.Census:
        names = {queue.pk: queue.name for queue in self.queues}
        now = self.now.timestamp()
        active = (
            Worker.objects.filter(state__in=ACTIVE)
            .values_list("queue", "state")
            .annotate(workers=Count("*"), total=Sum(F("cores") * F("core_factor")))
        )
        missed = Worker.objects.filter(missed_time__gt=int(now) - 60 * window_minutes - 1)
        misses = missed.values_list("missed_time", "queue", "ce").annotate(workers=Count("*"))
        failed = Worker.objects.filter(
            state=State.FAILED, ended_at__gt=self.now - timedelta(minutes=window_minutes)
        ).values_list("ended_at", "queue", "ce")
        endings = [(time or 0, q, ce, n, "missed") for time, q, ce, n in misses]
        endings += [(at.timestamp(), q, ce, 1, "failed") for at, q, ce in failed if at]
        return evaluation.Census(
            {place.name: place for place in self.places.values()},
            (evaluation.WorkerGroup(names[q], *group) for q, *group in active if q in names),
            (
                evaluation.Ending(names[q], ce, time, n, state)
                for time, q, ce, n, state in endings
                if q in names
            ),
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
    proposed = evaluation.Policy.of(content)
    board = Board(
        longest_window=max((rule.window_minutes or 0 for rule in proposed.rules), default=0)
    )
    return [
        Effect(before, board.standing(before.queue, proposed if served else evaluation.Policy()))
        for before in board.standings
        if (served := before.queue.name in content["queues"])
        or (before.policy and before.policy.pk == policy_id)
    ]


def _pause(queue: Queue, closure: Closure | None) -> str:
    if queue.is_paused:
        return f"paused {queue.pause_in_words}"
    if closure and closure.state == "paused":
        return closure.reason
    return "its mode is paused" if queue.mode == Queue.Mode.PAUSED else ""


def _content(policy: Policy) -> dict[str, Any]:
    own = [{name: getattr(rule, name) for name in RULE_FIELDS} for rule in policy.rules.all()]
    return {"logic": policy.logic, "rules": own}
