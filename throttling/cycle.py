"""Turns demand into workers.

Counting, deciding and recording the new workers as pending is one transaction under one lock, so
two cycles cannot both take the same room. HTCondor is called only after it.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import zip_longest

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from jobs.figures import RECENT_HOURS, ended_within, tallies
from jobs.models import Job
from pools import answers
from pools.models import Pool, Schedd
from queues import defaults, submitting, tracking
from queues.ce_figures import weights
from queues.describing import describe
from queues.models import Queue, ResourceType, Switch, Worker
from queues.statistics import Statistics
from throttling import demand, limits, log
from throttling.board import Board, Standing
from throttling.hindrances import Hindrances
from throttling.models import LoggedDecision
from web.background import in_threads

logger = logging.getLogger(__name__)


@dataclass
class Order:
    """One queue's part in a cycle."""

    standing: Standing
    claim: limits.Claim
    wanted: int | None = None
    limit: str = ""
    fault: str = ""
    notes: list[str] = field(default_factory=list)
    logged: LoggedDecision | None = None

    @property
    def dry_run(self) -> bool:
        return self.standing.queue.mode == Queue.Mode.DRY_RUN

    @property
    def reason(self) -> str:
        short = self.wanted is None or len(self.claim.granted) < self.wanted
        cause = self.fault or (self.claim.refusal or self.limit if short or not self.wanted else "")
        return "; ".join(filter(None, [cause, *self.notes]))


def run(pool: Pool | None = None) -> None:
    """For one pool's queues, or all."""
    with transaction.atomic():
        switch = Switch.lock()
        now = timezone.now()
        left_behind = tracking.track(switch.portal_id, now)
        cycle = _Cycle(switch, left_behind, now)
        orders = cycle.decide(pool)
    submitting.remove_jobs(left_behind[: tracking.MAX_REMOVALS], switch.portal_id)

    by_schedd: dict[Schedd, list[Worker]] = defaultdict(list)
    for worker in (w for order in orders if not order.dry_run for w in order.claim.granted):
        if worker.schedd:
            by_schedd[worker.schedd].append(worker)
    in_threads(lambda item: submitting.submit(*item, switch.portal_id), list(by_schedd.items()))
    for order in orders:
        if order.logged and order.claim.granted and not order.dry_run:
            log.complete(order.logged, order.claim.granted)


class _Cycle:
    def __init__(self, switch: Switch, left_behind: list[Worker], now: datetime) -> None:
        self.switch, self.now = switch, now
        self.board = Board(now)
        self.hindrances = Hindrances(switch, left_behind, now)
        self.classes = ResourceType.size_classes()
        self.statistics = cache(Statistics)
        self.answers_by_queue = cache(self._answers_by_queue)

    def decide(self, pool: Pool | None) -> list[Order]:
        board = self.board
        log.record_episodes(board.standings, self.now)
        orders = [
            Order(standing, limits.Claim(board.places[queue.pk], board.policies[queue.pk], []))
            for standing in board.standings
            if (queue := standing.queue).mode in (Queue.Mode.DRY_RUN, Queue.Mode.ACTIVE)
            and pool in (None, queue.pool)
        ]
        for order in orders:
            self.guarded(self.prepare, order)
        for dry_run in (False, True):  # a dry run takes no room from a queue that submits
            limits.share(
                [order.claim for order in orders if order.dry_run == dry_run], board.census
            )
        latest = log.latest_decisions()
        for order in orders:
            if order.claim.granted:
                self.guarded(self.record_workers, order)
            order.logged = log.record(latest.get(order.standing.queue.pk), self.entry(order))
        return orders

    def guarded(self, step: Callable[[Order], None], order: Order) -> None:
        """One queue's error stops only that queue."""
        try:
            with transaction.atomic():
                step(order)
            return
        except ValidationError as error:
            order.fault = " ".join(error.messages)
        except Exception as error:
            logger.exception("The cycle failed for %s", order.standing.queue)
            order.fault = f"the cycle failed ({type(error).__name__}); see the log"
        order.claim.workers, order.claim.granted = [], []

    def prepare(self, order: Order) -> None:
        standing, queue = order.standing, order.standing.queue
        follows = queue.demand == Queue.Demand.FOLLOW_JOBS and queue.pool
        statistics = self.statistics(queue.pool) if follows else None
        counts_family = any(rule.counts != "missed" for rule in order.claim.policy.rules)
        order.fault = self.hindrances.to_counting(queue, statistics, counts_family)
        if order.fault:
            return
        wished = demand.Demand()
        if follows:
            jobs = Job.objects.filter(
                schedd__pool=queue.pool, answers__in=self.answers_by_queue(queue.pool)[queue.pk]
            )
            wished = demand.follow_jobs(queue, jobs, self.classes, self.now)
        elif queue.demand == Queue.Demand.KEEP_WAITING:
            wished = demand.keep_waiting(queue, standing.waiting, standing.running)
        wished.wishes += demand.requested(queue, self.now)
        order.wanted, order.notes = wished.total, wished.notes
        if standing.state in ("paused", "throttled"):
            order.limit = standing.reason
            return
        order.notes += [
            f"a CE is skipped, as {check}" for check in standing.decision.skipped_ces.values()
        ]
        allowed, limit = limits.allowance(queue, standing.waiting, standing.running)
        order.limit = limit if allowed < wished.total or not allowed else ""
        order.fault = "" if order.dry_run else self.hindrances.to_submitting(queue)
        if not order.fault:
            order.claim.workers = wished.workers(queue, self.classes, allowed)

    def record_workers(self, order: Order) -> None:
        queue, workers = order.standing.queue, order.claim.granted
        if order.dry_run or queue.template is None:
            queue.requests.filter(open_until__gt=self.now).update(open_until=self.now)
            return
        defaults.provide_pilot_directory()
        skipped = order.standing.decision.skipped_ces
        links = [
            k for k in self.board.links[queue.pk] if not k.ce.is_paused and k.ce.name not in skipped
        ]
        chosen = (
            random.choices(links, weights([k.ce.name for k in links], self.now), k=len(workers))
            if links
            else []
        )
        known = {size_class.name for size_class in self.classes}
        for worker, link in zip_longest(workers, chosen):
            worker.schedd, worker.created_at = self.hindrances.schedd_of(queue), self.now
            worker.ce = link.ce.name if link else ""
            worker.save()
            worker.description = describe(
                worker,
                link,
                self.switch.portal_id,
                queue.template.text,
                worker.resource_type in known,
            )
            worker.save(update_fields=["description"])

    def entry(self, order: Order) -> LoggedDecision:
        allowed = len(order.claim.granted)
        return LoggedDecision(
            queue=order.standing.queue,
            first_at=self.now,
            at=self.now,
            dry_run=order.dry_run,
            wanted=order.wanted,
            allowed=allowed,
            submitted=None if allowed and not order.dry_run else 0,
            stopped=bool(order.fault),
            reason=order.reason,
        )

    def _answers_by_queue(self, pool: Pool) -> dict[int | None, list[int]]:
        """Of finished jobs too, which show that workers were used."""
        membership = self.statistics(pool).membership
        recent = tallies(pool).filter(Q(queued=True) | ended_within(pool, RECENT_HOURS))
        found = defaultdict(list)
        for pk, results in answers.results(
            recent.values_list("answers", flat=True).distinct()
        ).items():
            found[membership.queue_id(results)].append(pk)
        return found
