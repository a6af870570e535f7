"""Pilots that this portal submitted and has no worker for, as after a restore.

No limit counts them, so they stop their queue until an operator adopts or removes them.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from jobs.models import Job
from jobs.status import GRID
from pools.condor import CondorError, actions, in_batches
from pools.models import Schedd
from pools.polling.readers import open_pool
from queues.models import Intervention, Queue, ResourceType, State, StrayPilot, Switch, Worker
from queues.workers import tags, tracking
from queues.workers.sizing import SizeClass, class_of_job

log = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 20
Owners = Mapping[tuple[int, str | None], bool]


def check_owners(portal_id: str) -> Owners:
    """Whether each owner of tagged jobs, by schedd, is the portal's account there.

    A restored portal may have no record of its account, so this asks the schedd about strangers,
    and must not be called under the lock. Those that it cannot ask about are left out.
    """
    pairs = set(tags.tagged_jobs(portal_id).values_list("schedd", "owner").distinct())
    ours = {
        (schedd, owner): True
        for schedd, owner in pairs
        if Worker.objects.filter(schedd=schedd, account=owner).exists()
        or StrayPilot.objects.filter(schedd=schedd, account=owner).exists()
    }
    strangers = pairs - ours.keys()
    for schedd in Schedd.objects.filter(pk__in={pk for pk, _ in strangers}):
        if account := _ask_for_account(schedd):
            ours |= {(pk, owner): owner == account for pk, owner in strangers if pk == schedd.pk}
    return ours


def record(jobs: Iterable[Job], workers: Mapping[str, list[Worker]], owners: Owners) -> None:
    """Makes the stored strays those among `jobs`. `workers` are those of `jobs`, by tag."""
    queues = set(Queue.objects.values_list("pk", flat=True))
    found = {}
    for job in jobs:
        tag, is_ours = str(job.worker_tag), owners.get((job.schedd_id, job.owner))
        if is_ours is False or any(_explains(worker, job) for worker in workers.get(tag, ())):
            continue
        # Only our own account's word is taken for which queue to stop.
        queue_id = tags.queue_id(tag) if is_ours else None
        stray = StrayPilot(
            schedd_id=job.schedd_id,
            cluster=job.cluster,
            tag=tag,
            account=job.owner or "" if is_ours else "",
            queue_id=queue_id if queue_id in queues else None,
        )
        found[_identity(stray)] = stray
    stored = {_identity(stray): stray.pk for stray in StrayPilot.objects.all()}
    for ids in in_batches(stored[key] for key in stored.keys() - found.keys()):
        StrayPilot.objects.filter(pk__in=ids).delete()
    StrayPilot.objects.bulk_create(stray for key, stray in found.items() if key not in stored)


def of_queue(queue: Queue) -> QuerySet[StrayPilot]:
    """Its own, and those on its schedds whose queue is not known."""
    on_its_schedd = Q(queue=None, schedd__pool=queue.pool_id, schedd__name__in=queue.schedds)
    return StrayPilot.objects.filter(Q(queue=queue) | on_its_schedd).order_by("schedd", "cluster")


@transaction.atomic
def adopt(queue: Queue, by: str) -> int:
    """Makes them workers of the queue, and returns how many."""
    portal_id = Switch.lock().portal_id
    strays = of_queue(queue).exclude(account="")
    wanted = set(strays.values_list("schedd", "cluster", "tag"))
    classes = ResourceType.size_classes()
    workers = Worker.objects.bulk_create(
        _worker_for(job, queue, classes)
        for job in tags.tagged_jobs(portal_id).order_by("cluster")
        if (job.schedd_id, job.cluster, job.worker_tag) in wanted
    )
    strays.delete()
    Intervention.record_count(queue, by, "Adopted", len(workers), "stray pilot")
    tracking.track(timezone.now())
    return len(workers)


@transaction.atomic
def discard(queue: Queue, by: str) -> int:
    """Has the next cycles remove them, and returns how many. They stop the queue until they go."""
    Switch.lock()
    strays = of_queue(queue).exclude(account="")
    new = strays.filter(awaits_removal=False).update(awaits_removal=True)
    Intervention.record_count(queue, by, "Asked to remove", new, "stray pilot")
    return strays.count()


def _ask_for_account(schedd: Schedd) -> str | None:
    if schedd.stale:
        return None
    try:
        with open_pool(schedd.pool, TIME_LIMIT_SECONDS) as reader:
            return reader.call(actions.account, schedd.location)
    except CondorError as error:
        log.warning("%s: %s", schedd, error)
        return None


def _explains(worker: Worker, job: Job) -> bool:
    """A CE or a job router copies a pilot's ad, tag and all. Only a short tag can be a repeat."""
    is_copy = tags.queue_id(worker.tag) is not None or worker.schedd_id != job.schedd_id
    return is_copy or worker.ran_as(job)


def _identity(stray: StrayPilot) -> tuple[int, int, str, str]:
    return stray.schedd_id, stray.cluster, stray.tag, stray.account


def _worker_for(job: Job, queue: Queue, classes: Sequence[SizeClass]) -> Worker:
    # A grid job states its size in its CE's own terms, so it counts as a full-size worker.
    is_grid = job.universe == GRID
    sized = queue if is_grid else job
    cores, memory_mb = sized.cores or 1, sized.memory_mb or 1
    resource_type = class_of_job(cores, memory_mb, classes)
    return Worker(
        queue=queue,
        state=State.SUBMITTED,
        schedd_id=job.schedd_id,
        cluster=job.cluster,
        account=job.owner or "",
        tag=job.worker_tag or "",
        resource_type=resource_type,
        cores=cores,
        memory_mb=memory_mb,
        core_factor=queue.factor_for(None, resource_type) if is_grid else 1,
        created_at=job.submitted_at or timezone.now(),
    )
