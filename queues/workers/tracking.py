"""Brings workers up to date with the stored jobs. Call it with `Switch.lock` held."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.models import Job
from jobs.status import ON_A_SLOT, Status
from pools.condor import in_batches
from pools.models import Pool, Schedd
from queues.models import Intervention, Queue, State, Switch, Worker, WorkerRequest
from queues.models.worker import ACTIVE
from queues.workers import log_files, output
from queues.workers.states import Verdict, judge
from queues.workers.submission import OUTCOME_KNOWN_AFTER

MAX_REMOVALS = 100  # for each schedd in a cycle
LONG_SILENCE = timedelta(hours=1)
_JOB_FIELDS = (
    *("schedd", "cluster", "owner", "worker_tag", "status", "last_status", "status_since"),
    *("submitted_at", "first_started_at", "started_at", "ended_at", "hold_reason", "remove_reason"),
    *("succeeded", "exit_code", "exit_signal", "grid_id", "grid_down_since"),
)


def track(now: datetime) -> None:
    queues = Queue.objects.in_bulk()
    schedds = (
        Schedd.objects.filter(pool__kind=Pool.Kind.LIVE)
        .select_related("poll_state", "pool")
        .in_bulk()
    )
    real = Worker.objects.defer("description").exclude(queue__pool__kind=Pool.Kind.SAMPLE)
    workers = list(real.filter(state__in=ACTIVE).order_by("pk"))
    jobs = jobs_of(workers)
    given_up = Counter[Schedd]()
    ended = []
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
            verdict = judge(worker, queues[worker.queue_id], job, schedd.polled_at)
            given_up[schedd] += verdict.gives_up
            if verdict.gives_up and given_up[schedd] > MAX_REMOVALS:
                continue
            changes = _with_job(worker, job, verdict, now)
            if verdict.state not in ACTIVE:
                worker.cluster = job.cluster
                ended.append(worker)
            if verdict.state == State.FAILED:
                changes["last_line"] = output.last_line(worker)
        if any(getattr(worker, name) != value for name, value in changes.items()):
            # A submission that is under way does not take the lock.
            Worker.objects.filter(pk=worker.pk, state=worker.state).update(**changes)
    transaction.on_commit(lambda: output.keep(ended), robust=True)


def jobs_of(workers: Collection[Worker]) -> dict[int, Job]:
    """By the id of the worker."""
    by_tag = defaultdict(list)
    for tags in in_batches({worker.tag for worker in workers}):
        for job in Job.objects.filter(worker_tag__in=tags).only(*_JOB_FIELDS).order_by("-pk"):
            by_tag[job.worker_tag].append(job)
    return {w.pk: job for w in workers for job in by_tag[w.tag] if w.ran_as(job)}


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
    lost = workers.filter(unaccounted=True)
    for queue in Queue.objects.filter(pk__in=lost.values("queue")):
        count = lost.filter(queue=queue).count()
        Intervention.record_count(queue, by, "Wrote off", count, "unaccounted worker")
    return lost.update(
        unaccounted=False,
        message=f"Written off by {by}.",
        **entering(State.CANCELLED, timezone.now()),
    )


def expire(now: datetime) -> None:
    limit = now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    old = Worker.objects.filter(created_at__lt=limit, ended_at__lt=limit)
    leaving = set(old.values_list("pk", flat=True))
    for batch in in_batches(leaving):
        workers = Worker.objects.filter(pk__in=batch)
        for worker in workers.exclude(description="").only("cluster", "description"):
            log_files.delete(worker, leaving)
        workers.only("pk").delete()
    WorkerRequest.objects.filter(open_until__lt=limit).delete()


def _with_job(worker: Worker, job: Job, verdict: Verdict, now: datetime) -> dict[str, Any]:
    has_run = job.status in (*ON_A_SLOT, Status.COMPLETED)
    started = job.first_started_at or job.started_at or (now if has_run else None)
    return entering(verdict.state, min(job.ended_at or now, now)) | {
        "unaccounted": False,
        "cluster": job.cluster,
        "message": verdict.message,
        "ce_fault": verdict.ce_fault,
        "exit_code": job.exit_code if job.status == Status.COMPLETED else None,
        "submitted_at": worker.submitted_at or job.submitted_at or now,
        "started_at": worker.started_at or started,
    }


def _without_job(
    worker: Worker, schedd: Schedd, polled_at: datetime, now: datetime, vanished: bool
) -> dict[str, Any]:
    if worker.state != State.PENDING or vanished:
        return (
            {"unaccounted": True} if polled_at > (worker.submitted_at or worker.created_at) else {}
        )
    if polled_at < worker.created_at + OUTCOME_KNOWN_AFTER:
        return {}
    gaps = schedd.gaps.filter(found_at__gte=worker.created_at)
    in_doubt = schedd.poll_state.history_error or gaps.exists()
    if worker.account and in_doubt:
        return {"unaccounted": True}
    never_left = {
        "request_id": None,
        "unaccounted": False,
        "message": "Its submission never reached the schedd.",
    }
    return entering(State.CANCELLED, now) | never_left
