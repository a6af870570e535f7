"""Brings workers up to date with the stored jobs. Call it with `Switch.lock` held."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from jobs.models import Job, SyncState
from jobs.status import ENDED, Status
from pools import answers
from pools.condor.batches import in_batches
from pools.models import Pool, Schedd
from queues.models import Queue, State, Switch, Worker, WorkerRequest
from queues.models.worker import ACTIVE
from queues.submitting import SETTLED_AFTER
from queues.worker_states import judge

MAX_REMOVALS = 100
LONG_SILENCE = timedelta(hours=1)
_JOB_FIELDS = (
    *("schedd", "cluster", "owner", "worker_tag", "answers", "status", "queued", "status_since"),
    *("submitted_at", "first_started_at", "started_at", "ended_at", "hold_reason", "remove_reason"),
)


def track(portal_id: str, now: datetime) -> list[Worker]:
    """Returns the workers that have ended and whose jobs are still queued, oldest first."""
    queues = Queue.objects.in_bulk()
    schedds = (
        Schedd.objects.filter(pool__kind=Pool.Kind.LIVE).select_related("sync", "pool").in_bulk()
    )
    real = Worker.objects.defer("description").exclude(queue__pool__kind=Pool.Kind.SAMPLE)
    workers = list(real.filter(state__in=ACTIVE).order_by("pk"))
    jobs = jobs_of(workers, portal_id)
    results = answers.results(job.answers_id for job in jobs.values())
    removals = MAX_REMOVALS
    for worker in workers:
        schedd, job = schedds.get(worker.schedd_id or 0), jobs.get(worker.pk)
        changes: dict[str, Any] = {}
        if schedd is None:
            changes = {"unaccounted": True}
        elif schedd.stale or not schedd.polled_at:
            # Operators can write these off; nothing else happens to them.
            changes = (
                {"unaccounted": True} if now - (schedd.polled_at or now) > LONG_SILENCE else {}
            )
        elif job is None or job.status == Status.VANISHED:
            changes = _without_job(worker, schedd, schedd.polled_at, now, vanished=job is not None)
        else:
            status, exit_code = (
                results[job.answers_id].get(f"worker {name}") for name in ("status", "exit")
            )
            verdict = judge(
                worker, queues[worker.queue_id], job, status, exit_code, schedd.polled_at
            )
            removals -= verdict.gives_up
            if verdict.gives_up and removals < 0:
                continue
            changes = {"unaccounted": False, "cluster": job.cluster, "message": verdict.message}
            changes["submitted_at"] = worker.submitted_at or job.submitted_at or now
            started = (
                job.first_started_at or job.started_at or (now if status in (2, 4, 6) else None)
            )
            changes["started_at"] = worker.started_at or started
            changes |= entering(verdict.state, min(job.ended_at or now, now))
        if any(getattr(worker, name) != value for name, value in changes.items()):
            # A submission that is under way does not take the lock.
            Worker.objects.filter(pk=worker.pk, state=worker.state).update(**changes)
    return _left_behind(portal_id, [schedd for schedd in schedds.values() if not schedd.stale])


def jobs_of(workers: list[Worker], portal_id: str) -> dict[int, Job]:
    """Anyone can copy a tag into an ad, but not the owner."""
    by_tag = {worker.tag(portal_id): worker for worker in workers}
    found = {}
    for tags in in_batches(by_tag):
        for job in Job.objects.filter(worker_tag__in=tags).only(*_JOB_FIELDS).order_by("-pk"):
            worker = by_tag[str(job.worker_tag)]
            if _is_its_own(worker, job):
                found[worker.pk] = job
    return found


def entering(state: State, at: datetime) -> dict[str, Any]:
    return {
        "state": state,
        "ended_at": None if state in ACTIVE else at,
        "missed_time": int(at.timestamp()) if state == State.MISSED else None,
    }


@transaction.atomic
def write_off(workers: QuerySet[Worker], by: str) -> int:
    """Should a job of theirs turn up after all, it is removed."""
    Switch.lock()
    return workers.filter(unaccounted=True).update(
        unaccounted=False,
        message=f"Written off by {by}.",
        **entering(State.CANCELLED, timezone.now()),
    )


def expire(now: datetime) -> None:
    limit = now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    Worker.objects.filter(created_at__lt=limit, ended_at__lt=limit).delete()
    WorkerRequest.objects.filter(open_until__lt=limit).delete()


def _is_its_own(worker: Worker, job: Job) -> bool:
    same_place = job.schedd_id == worker.schedd_id and worker.cluster in (None, job.cluster)
    return same_place and job.owner == worker.account


def _without_job(
    worker: Worker, schedd: Schedd, polled_at: datetime, now: datetime, vanished: bool
) -> dict[str, Any]:
    if worker.state != State.PENDING or vanished:
        return (
            {"unaccounted": True} if polled_at > (worker.submitted_at or worker.created_at) else {}
        )
    if polled_at < worker.created_at + SETTLED_AFTER:
        return {}
    sync: SyncState = schedd.sync
    in_doubt = sync.history_error or schedd.gaps.filter(found_at__gte=worker.created_at).exists()
    if worker.account and in_doubt:
        return {"unaccounted": True}
    never_left = {
        "request_id": None,
        "unaccounted": False,
        "message": "Its submission never reached the schedd.",
    }
    return entering(State.CANCELLED, now) | never_left


def _left_behind(portal_id: str, schedds: list[Schedd]) -> list[Worker]:
    ended = (
        Worker.objects.defer("description").exclude(state__in=ACTIVE).select_related("schedd__pool")
    )
    if not ended.exists():
        return []
    ours = Q(
        worker_tag__isnull=False,
        worker_tag__startswith=f"{portal_id}/",
        queued=True,
        schedd__in=schedds,
    )
    jobs = defaultdict(list)
    for job in (
        Job.objects.filter(ours)
        .exclude(status__in=ENDED)
        .only("schedd", "cluster", "owner", "worker_tag")
    ):
        number = str(job.worker_tag).partition("/")[2]
        if number.isascii() and number.isdecimal() and len(number) < 18:
            jobs[int(number)].append(job)
    return [
        worker
        for ids in in_batches(sorted(jobs))
        for worker in ended.filter(pk__in=ids).order_by("pk")
        if any(_is_its_own(worker, job) for job in jobs[worker.pk])
    ]
