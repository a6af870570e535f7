"""How many workers a queue's own limits allow, and how a family's room is shared."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from queues.models import Queue, Worker
from queues.models.worker import ACTIVE
from throttling import rules

MAX_NEW_WORKERS = 1_000  # in one cycle, over all queues


def waiting_limit(queue: Queue, running: int) -> int:
    limit = min(n for n in (queue.max_workers, queue.max_waiting) if n is not None)
    if queue.demand == Queue.Demand.KEEP_WAITING and queue.waiting_percent is not None:
        # At least one, or a queue with nothing running could never start.
        limit = min(limit, max(running * queue.waiting_percent // 100, queue.min_waiting or 0, 1))
    return limit


def allowance(queue: Queue, waiting: int, running: int) -> tuple[int, str]:
    """With the limit that binds."""
    limit = waiting_limit(queue, running)
    bounds = [
        (
            (queue.max_workers or 0) - waiting - running,
            f"{waiting + running:,} workers, limit {queue.max_workers:,}",
        ),
        (limit - waiting, f"{waiting:,} waiting, limit {limit:,}"),
        (cap := queue.max_new_per_cycle or MAX_NEW_WORKERS, f"at most {cap:,} new in a cycle"),
    ]
    count, reason = min(bounds, key=lambda bound: bound[0])
    return max(count, 0), reason


@dataclass
class Claim:
    """A queue's wish for workers, in the order that it wants them."""

    place: rules.Place
    policy: rules.Policy
    workers: Sequence[Worker]
    granted: list[Worker] = field(default_factory=list)
    refusal: str = ""


def share(claims: Sequence[Claim], census: rules.Census) -> None:
    """One worker at a time, to the queue that has fewest. What is granted goes into the census."""
    turns = [
        (census.in_queue(c.place.name, ACTIVE), at, 0) for at, c in enumerate(claims) if c.workers
    ]
    heapq.heapify(turns)
    left = MAX_NEW_WORKERS
    while turns:
        held, at, position = heapq.heappop(turns)
        claim, worker = claims[at], claims[at].workers[position]
        cores = worker.cores * worker.core_factor
        if (
            refusal := _no_room(claim, cores, census)
            if left
            else f"at most {MAX_NEW_WORKERS:,} new in all queues"
        ):
            claim.refusal = refusal  # a smaller worker may still fit
        else:
            claim.granted.append(worker)
            census.add(claim.place, "pending", 1, cores)
            held, left = held + 1, left - 1
        if left and position + 1 < len(claim.workers):
            heapq.heappush(turns, (held, at, position + 1))
        elif position + 1 < len(claim.workers):
            claim.refusal = f"at most {MAX_NEW_WORKERS:,} new in all queues"


def _no_room(claim: Claim, cores: int, census: rules.Census) -> str:
    for rule in claim.policy.rules:
        room = rules.room(rule, claim.place, claim.policy, census)
        if room is not None and room < (cores if rule.level == "cores" else 1):
            return f"no room in {claim.place.family} under its limit of {rule}"
    return ""
