"""A worker's state, from what its schedd last said of its job."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from jobs.models import Job
from queues.models import Queue, State, Worker

HOPELESS_HOLDS = ("Job not found", "Failed to start GAHP")


@dataclass(frozen=True)
class Verdict:
    state: State
    message: str = ""
    gives_up: bool = False  # the job is still queued, and is to be removed


def judge(
    worker: Worker, queue: Queue, job: Job, status: object, exit_code: object, now: datetime
) -> Verdict:
    """`status` is the `JobStatus` that counts, and `now` is when the schedd said so."""
    started = bool(worker.started_at or job.first_started_at or job.started_at)
    if status in (2, 6):
        return Verdict(State.RUNNING)
    if status == 3:
        message = " ".join(filter(None, (job.remove_reason, job.hold_reason)))
        # A policy that removes held or waiting pilots must not hide a dead CE.
        by_policy = job.hold_reason or "periodic" in (job.remove_reason or "").lower()
        return Verdict(State.MISSED if by_policy and not started else State.CANCELLED, message)
    if status == 4:
        if type(exit_code) is int and exit_code == 0:
            return Verdict(State.FINISHED)
        return Verdict(
            State.FAILED, "No exit code." if exit_code is None else f"Exit code {exit_code}."
        )
    if status not in (1, 5, 7):
        return Verdict(State.FAILED, f"Unknown JobStatus {status}.", gives_up=job.queued)

    given_up = State.CANCELLED if started else State.MISSED
    message = f"Held: {job.hold_reason or 'no reason given'}" if status == 5 else ""
    if status == 5:
        too_long = not job.status_since or now - job.status_since > timedelta(
            minutes=queue.held_timeout_minutes
        )
        if too_long or job.hold_reason in HOPELESS_HOLDS:
            return Verdict(given_up, message, gives_up=True)
    if not started and now - worker.created_at > timedelta(minutes=queue.waiting_timeout_minutes):
        return Verdict(
            given_up, f"Not started after {queue.waiting_timeout_minutes} minutes.", gives_up=True
        )
    return Verdict(State.IDLE if started else State.SUBMITTED, message)
