"""Hands recorded workers to a schedd."""

import logging
import os
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from pools.condor import CondorError, Reader, actions
from pools.models import Pool, Schedd
from pools.polling.readers import open_pool
from queues.models import State, Switch, Worker
from queues.submit_text import from_text
from queues.workers import log_files, tags

log = logging.getLogger(__name__)

# No submission starts later than this after its worker was recorded, or lasts longer.
TIME_LIMIT = timedelta(seconds=90)
OUTCOME_KNOWN_AFTER = 2 * TIME_LIMIT + timedelta(seconds=30)


def why_unable(pool: Pool) -> str:
    if pool.kind != Pool.Kind.LIVE:
        return "Workers can be submitted only to a live pool."
    if os.geteuid() == 0 and not pool.token:
        return (
            "The portal runs as root, and a schedd takes no jobs from root. Run it as an ordinary "
            "user, or give the pool a token of the submitting account under Settings."
        )
    return ""


def submit(schedd: Schedd, workers: Sequence[Worker]) -> None:
    """Those whose fate is left open stay pending, until the queue and the history show it."""
    try:
        with open_pool(schedd.pool, TIME_LIMIT.seconds) as reader:
            account = reader.call(actions.account, schedd.location)
            for worker in workers:
                if timezone.now() - worker.created_at > TIME_LIMIT or not Switch.get().submitting:
                    break
                if _has_directories(worker) and _pending([worker]).update(account=account):
                    _submit_one(reader, schedd, worker, account)
    except CondorError as error:
        log.warning("%s: %s", schedd, error)
        _pending(workers).update(message=str(error))
    # Without an account they never left, which is no fault of their CE.
    untried = _pending(workers).filter(account="")
    untried.filter(message="").update(message="Submission was stopped, or ran out of time.")
    untried.update(state=State.CANCELLED, request=None, ended_at=timezone.now())


def _has_directories(worker: Worker) -> bool:
    try:
        log_files.make_directories(worker)
    except (OSError, log_files.UnreadableError) as error:
        _pending([worker]).update(message=f"The directory for its logs cannot be made: {error}")
        return False
    return True


def _submit_one(reader: Reader, schedd: Schedd, worker: Worker, account: str) -> None:
    mark = actions.owned(account, tags.ATTRIBUTE, worker.tag)
    outcome = reader.call(actions.submit, schedd.location, from_text(worker.description), mark)
    now = timezone.now()
    if outcome.refusal:
        missed = {"ended_at": now, "missed_time": int(now.timestamp()), "message": outcome.refusal}
        _pending([worker]).update(state=State.MISSED, **missed)
    else:
        _pending([worker]).update(state=State.SUBMITTED, cluster=outcome.cluster, submitted_at=now)


def _pending(workers: Sequence[Worker]) -> QuerySet[Worker]:
    return Worker.objects.filter(pk__in=[worker.pk for worker in workers], state=State.PENDING)
