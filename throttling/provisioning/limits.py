"""How many workers a queue's own limits allow, and how a family's room is shared."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.template.defaultfilters import pluralize

from queues.models import Queue, Worker
from queues.models.worker import ACTIVE
from throttling.rules import evaluation

MAX_NEW_WORKERS = 1_000  # in one cycle, over all queues


def waiting_limit(queue: Queue, running: int) -> int:
    limit = min(n for n in (queue.max_workers, queue.max_waiting) if n is not None)
    if queue.demand == Queue.Demand.KEEP_WAITING and queue.waiting_percent is not None:
        # At least one, or a queue with nothing running could never start.
        limit = min(limit, max(running * queue.waiting_percent // 100, queue.min_waiting or 0, 1))
    return limit


def allowance(queue: Queue, waiting: int, running: int) -> tuple[int, str]:
    """With the limit that binds."""
    limit, active = waiting_limit(queue, running), waiting + running
    bounds = [
        (
            (queue.max_workers or 0) - active,
            f"{active:,} worker{pluralize(active)}, limit {queue.max_workers:,}",
        ),
        (limit - waiting, f"{waiting:,} waiting, limit {limit:,}"),
        (cap := queue.max_new_per_cycle or MAX_NEW_WORKERS, f"at most {cap:,} new in a cycle"),
    ]
    count, reason = min(bounds, key=lambda bound: bound[0])
    return max(count, 0), reason


def reached(queue: Queue, waiting: int, held: int, running: int) -> str:
    """The queue's own limit that allows no more workers, if one does."""
    if queue.max_workers is None:
        return ""
    count, limit = allowance(queue, waiting, running)
    # Having all its pilots waiting is what a queue that keeps pilots waiting is for.
    as_intended = queue.demand == Queue.Demand.KEEP_WAITING and waiting > held
    if count or (as_intended and waiting + running < queue.max_workers):
        return ""
    return f"{limit}; {held:,} held" if held else limit


@dataclass
class Allocation:
    """The workers that a queue wants, in order, and those of them that it gets."""

    place: evaluation.Place
    policy: evaluation.Policy
    workers: Sequence[Worker]
    granted: list[Worker] = field(default_factory=list)
    refusal: str = ""


def share(allocations: Sequence[Allocation], census: evaluation.Census) -> None:
    """One worker at a time, to the queue that has fewest. What is granted goes into the census."""
    line = [
        (census.in_queue(c.place.name, ACTIVE), at, 0)
        for at, c in enumerate(allocations)
        if c.workers
    ]
    heapq.heapify(line)
    left = MAX_NEW_WORKERS
    while line:
        active, at, position = heapq.heappop(line)
        allocation, worker = allocations[at], allocations[at].workers[position]
        cores = worker.cores * worker.core_factor
        if (
            refusal := no_room(allocation.place, allocation.policy, cores, census)
            if left
            else f"at most {MAX_NEW_WORKERS:,} new in all queues"
        ):
            allocation.refusal = refusal  # a smaller worker may still fit
        else:
            allocation.granted.append(worker)
            census.add(allocation.place, "pending", 1, cores)
            active, left = active + 1, left - 1
        if left and position + 1 < len(allocation.workers):
            heapq.heappush(line, (active, at, position + 1))
        elif position + 1 < len(allocation.workers):
            allocation.refusal = f"at most {MAX_NEW_WORKERS:,} new in all queues"


def no_room(
    place: evaluation.Place, policy: evaluation.Policy, cores: int, census: evaluation.Census
) -> str:
    """Why the family cannot take one more worker of so many cores, if it cannot."""
    for rule in policy.rules:
        room = evaluation.room(rule, place, policy, census)
        if room is not None and room < (cores if rule.level == "cores" else 1):
            return f"no room in {place.family} under its limit of {rule}"
    return ""
