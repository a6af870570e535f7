"""The workers that a queue wants, before any limit."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice

from django.db.models import Count, Max, Q, QuerySet

from jobs.models import Job
from queues.describing import new_worker
from queues.models import Queue, State, Worker, WorkerRequest
from queues.models.worker import WAITING
from queues.sizing import JobNeeds, SizeClass, class_of_job, size_worker
from throttling.limits import waiting_limit

FIRST_BACKOFF = timedelta(minutes=5)
NEEDS_NO_PILOT = (7, 9, 12)  # the scheduler, grid and local universes


@dataclass(frozen=True)
class Wish:
    count: int
    resource_type: str | None = None
    job: JobNeeds | None = None
    request: WorkerRequest | None = None


@dataclass
class Demand:
    wishes: list[Wish] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        return sum(wish.count for wish in self.wishes)

    def workers(self, queue: Queue, classes: Sequence[SizeClass], at_most: int) -> list[Worker]:
        """Requests first; then each size in turn, so that a limit starves none."""
        asked = [w for w in self.wishes if w.request for _ in range(min(w.count, at_most))]
        wishes = islice(_in_turn([wish for wish in self.wishes if not wish.request]), at_most)
        chance, catalogue = random.Random(), queue.catalogue
        workers = []
        for wish in [*asked, *wishes][:at_most]:
            jobs = [wish.job] if wish.job else []
            size = size_worker(
                catalogue, classes, jobs, resource_type=wish.resource_type, chance=chance
            )
            workers.append(worker := new_worker(queue, size))
            worker.request = wish.request
        return workers


def requested(queue: Queue, now: datetime) -> list[Wish]:
    requests = queue.requests.filter(open_until__gt=now).annotate(made=Count("workers"))
    return [
        Wish(r.count - r.made, r.resource_type or None, request=r)
        for r in requests
        if r.count > r.made
    ]


def keep_waiting(queue: Queue, waiting: int, running: int) -> Demand:
    return Demand([Wish(max(waiting_limit(queue, running) - waiting, 0))])


def follow_jobs(
    queue: Queue, jobs: QuerySet[Job], classes: Sequence[SizeClass], now: datetime
) -> Demand:
    """One worker for each idle job among `jobs`, less those that are on their way."""
    payloads = jobs.filter(worker_tag=None).exclude(universe__in=NEEDS_NO_PILOT)
    idle = payloads.filter(queued=True, status="idle")
    fits = Q(cores__gt=0, memory_mb__isnull=False)
    limits = {
        "cores": queue.cores or 1,
        "memory_mb": queue.memory_mb,
        "disk_kb": (queue.disk_mb or 0) * 1024,
        "wall_limit_seconds": queue.wall_seconds,
    }
    for column, limit in limits.items():
        fits &= Q(**{f"{column}__lte": limit}) | Q(**{column: None}) if limit else Q()
    sizes = idle.filter(fits).values_list("cores", "memory_mb").order_by("-cores", "-memory_mb")
    by_type: dict[str, list[Wish]] = defaultdict(list)
    newest: dict[str, datetime] = {}
    groups = sizes.annotate(
        Count("pk"), Max("disk_kb"), Max("wall_limit_seconds"), Max("submitted_at")
    )
    for cores, memory, count, disk_kb, wall, submitted in groups:
        name = class_of_job(cores or 1, memory or 0, classes)
        needs = JobNeeds(cores, memory, -(-(disk_kb or 0) // 1024), wall, None, name, "managed")
        by_type[name].append(Wish(count, name, needs))
        if submitted:
            newest[name] = max(newest.get(name, submitted), submitted)

    demand = Demand()
    if unserved := idle.count() - sum(wish.count for wishes in by_type.values() for wish in wishes):
        demand.notes.append(f"idle jobs too large for the queue, or of unknown size: {unserved:,}")
    starting = Q(state=State.RUNNING, started_at__gt=now - timedelta(minutes=queue.startup_minutes))
    coming = list(queue.workers.filter(Q(state__in=WAITING) | starting).defer("description"))
    last_starts = _last_starts(payloads, classes) if by_type else {}
    for name, wishes in by_type.items():
        own = [worker for worker in coming if worker.resource_type == name]
        uncovered = less_those_coming(wishes, own)
        unused = _unused(queue, name, last_starts.get(name), now)
        if uncovered and unused:
            retry_at = retry_time(unused, newest.get(name))
            uncovered = [Wish(1, name, uncovered[0].job)] if now >= retry_at and not own else []
            demand.notes.append(
                f"backing off, as {name} workers took no job ({len(unused):,} in a row)"
            )
        # One batch job holds as many pilots as the core factor says.
        factor = queue.factor_for(
            size_worker(queue.catalogue, classes, [wishes[0].job or JobNeeds()]).job_type, name
        )
        demand.wishes += [replace(wish, count=-(-wish.count // factor)) for wish in uncovered]
    return demand


def less_those_coming(wishes: list[Wish], coming: list[Worker]) -> list[Wish]:
    """`wishes` are largest first. A worker stands for the largest jobs that fit into it."""
    places = Counter[tuple[int, int]]()
    for worker in coming:
        places[worker.cores, worker.memory_mb] += worker.core_factor
    left = []
    for wish in wishes:
        count, job = wish.count, wish.job or JobNeeds()
        for cores, memory in sorted(places):
            if cores >= (job.cores or 0) and memory >= (job.memory_mb or 0):
                taken = min(count, places[cores, memory])
                places[cores, memory] -= taken
                count -= taken
        if count:
            left.append(Wish(count, wish.resource_type, wish.job))
    return left


def retry_time(unused: list[tuple[datetime, datetime]], newest_job: datetime | None) -> datetime:
    """`unused` are times of creation and of giving up hope. The wait doubles with each attempt."""
    last_try, last_end = max(tried for tried, _ in unused), max(end for _, end in unused)
    if newest_job and newest_job > last_try:
        return last_end  # this job has had no chance yet
    attempts = len({created for created, _ in unused})
    return last_end + FIRST_BACKOFF * (1 << min(attempts - 1, 16))


def _last_starts(jobs: QuerySet[Job], classes: Sequence[SizeClass]) -> dict[str, datetime]:
    found: dict[str, datetime] = {}
    sizes = jobs.exclude(started_at=None).values_list("cores", "memory_mb")
    for cores, memory, started in sizes.annotate(Max("started_at")):
        name = class_of_job(cores or 1, memory or 0, classes)
        found[name] = max(found.get(name, started), started)
    return found


def _unused(
    queue: Queue, resource_type: str, since: datetime | None, now: datetime
) -> list[tuple[datetime, datetime]]:
    """Workers that have had their chance since a job of their type last started."""
    startup = timedelta(minutes=queue.startup_minutes)
    workers = queue.workers.filter(Q(ended_at__isnull=False) | Q(started_at__lte=now - startup))
    workers = workers.filter(resource_type=resource_type, started_at__isnull=False, request=None)
    if since:
        workers = workers.filter(started_at__gt=since)
    times = workers.values_list("created_at", "started_at", "ended_at")
    return [(created, ended or started + startup) for created, started, ended in times if started]


def _in_turn(wishes: list[Wish]) -> Iterator[Wish]:
    for turn in range(max((wish.count for wish in wishes), default=0)):
        yield from (wish for wish in wishes if wish.count > turn)
