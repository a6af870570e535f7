"""The value of `PortalWorker`, by which the portal knows its pilots among a schedd's jobs."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable

from django.db.models import QuerySet

from jobs.models import Job
from jobs.status import ENDED
from pools.condor import in_batches
from pools.models import Pool
from queues.models import Worker

ATTRIBUTE = "PortalWorker"
_TAG = re.compile(r"[^/]+/[0-9]+/(?P<queue>[0-9]{1,18})/[0-9a-f]+")


def new_tag(portal_id: str, worker: Worker) -> str:
    """The last part is random, because a restored database gives out the same ids again."""
    return f"{portal_id}/{worker.pk}/{worker.queue_id or 0}/{secrets.token_hex(6)}"


def queue_id(tag: str) -> int | None:
    """None for a short tag, `PORTAL/WORKER`, which names no queue and may have been used twice."""
    found = _TAG.fullmatch(tag)
    return int(found["queue"]) if found else None


def constraint(portal_id: str) -> str:
    """What the ads of this portal's pilots meet."""
    return f'substr({ATTRIBUTE}, 0, {len(portal_id) + 1}) =?= "{portal_id}/"'


def tagged_jobs(portal_id: str) -> QuerySet[Job]:
    """Those that are queued and have not ended, whoever owns them."""
    return Job.objects.filter(
        worker_tag__isnull=False,  # lets SQLite use the index
        worker_tag__startswith=f"{portal_id}/",
        queued=True,
        schedd__pool__kind=Pool.Kind.LIVE,
    ).exclude(status__in=ENDED)


def workers_by_tag(jobs: Iterable[Job]) -> dict[str, list[Worker]]:
    found = defaultdict(list)
    for tags in in_batches({job.worker_tag for job in jobs}):
        workers = Worker.objects.filter(tag__in=tags)
        for worker in workers.only(
            "tag", "state", "schedd", "cluster", "account", "removal_attempts"
        ):
            found[worker.tag].append(worker)
    return found
