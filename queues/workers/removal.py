"""Removes workers at an operator's wish, the jobs of those that were given up, and strays."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from jobs.models import Job
from pools.condor import CondorError, actions, in_batches
from pools.models import Schedd
from pools.polling.readers import open_pool
from queues.models import Intervention, Queue, State, StrayPilot, Switch, Worker
from queues.models.worker import ACTIVE, WAITING
from queues.workers import tags, tracking

log = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 20  # well within a cycle, so that the next one starts on time


@transaction.atomic
def ask_to_remove(worker: Worker, by: str) -> None:
    """The next cycle does it. Until then the worker counts against the limits."""
    Switch.lock()
    worker.refresh_from_db()
    if not worker.is_active:
        raise ValidationError(f"{worker} is {worker.state}, so there is nothing to remove.")
    if worker.spared_if_running or not worker.removed_by:
        worker.removed_by, worker.spared_if_running = by, False
        worker.save(update_fields=["removed_by", "spared_if_running"])
        Intervention.record(worker.queue, by, f"Asked to remove worker {worker.pk}")


@transaction.atomic
def ask_to_remove_waiting(queue: Queue, by: str) -> int:
    """Returns how many wait. One that is seen to have started by its turn is left to run."""
    Switch.lock()
    waiting = queue.workers.filter(state__in=WAITING)
    new = waiting.filter(removed_by="").update(removed_by=by, spared_if_running=True)
    Intervention.record_count(queue, by, "Asked to remove", new, "waiting worker")
    return waiting.count()


def give_up_as_asked(now: datetime) -> None:
    """Only as many as this cycle can remove, so that the others go on counting."""
    asked = Worker.objects.filter(state__in=ACTIVE).exclude(removed_by="")
    asked.filter(state=State.RUNNING, spared_if_running=True).update(
        removed_by="", spared_if_running=False
    )
    schedds = Schedd.objects.filter(pk__in=asked.values("schedd"))
    # A worker has no schedd once that, or its pool, has been deleted.
    for schedd in (None, *(schedd for schedd in schedds if not schedd.stale)):
        for worker in asked.filter(schedd=schedd).order_by("pk")[: tracking.MAX_REMOVALS]:
            Worker.objects.filter(pk=worker.pk).update(
                unaccounted=False,
                message=f"Removed by {worker.removed_by}.",
                **tracking.entering(State.CANCELLED, now),
            )


def plan(jobs: Iterable[Job], workers: Mapping[str, list[Worker]]) -> dict[Schedd, list[str]]:
    """A constraint for each job to remove in this cycle. `workers` are those of `jobs`, by tag."""
    fresh = {schedd.pk: schedd for schedd in Schedd.objects.all() if not schedd.stale}
    due: dict[int, list[tuple[Worker | StrayPilot, int]]] = defaultdict(list)
    given_up = set()
    for job in (job for job in jobs if job.schedd_id in fresh):
        for worker in workers.get(str(job.worker_tag), ()):
            if worker.state not in ACTIVE and worker.ran_as(job):
                due[job.schedd_id].append((worker, job.cluster))
                given_up.add(worker.pk)
    _mark_awaiting_removal(given_up)
    for stray in StrayPilot.objects.filter(awaits_removal=True, schedd__in=fresh):
        due[stray.schedd_id].append((stray, stray.cluster))
    return {fresh[pk]: _next_batch(pilots) for pk, pilots in due.items()}


def remove(schedd: Schedd, constraints: Sequence[str]) -> None:
    try:
        with open_pool(schedd.pool, TIME_LIMIT_SECONDS) as reader:
            reader.call(actions.remove, schedd.location, constraints)
    except CondorError as error:
        log.warning("%s: %s", schedd, error)


def _mark_awaiting_removal(ids: set[int]) -> None:
    marked = set(Worker.objects.filter(awaits_removal=True).values_list("pk", flat=True))
    for awaits, changed in ((True, ids - marked), (False, marked - ids)):
        for batch in in_batches(changed):
            Worker.objects.filter(pk__in=batch).update(awaits_removal=awaits)


def _next_batch(pilots: list[tuple[Worker | StrayPilot, int]]) -> list[str]:
    """Those tried least go first, so that jobs that will not leave keep no others waiting."""
    batch = sorted(pilots, key=lambda pair: pair[0].removal_attempts)[: tracking.MAX_REMOVALS]
    for model in (Worker, StrayPilot):
        ids = [pilot.pk for pilot, _ in batch if isinstance(pilot, model)]
        model.objects.filter(pk__in=ids).update(removal_attempts=F("removal_attempts") + 1)
    return [
        f"ClusterId == {cluster} && {actions.owned(pilot.account, tags.ATTRIBUTE, pilot.tag)}"
        for pilot, cluster in batch
    ]
