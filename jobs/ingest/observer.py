"""How a package above this one follows what a poll stores."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from django.db.models import QuerySet

from jobs.columns import Labels, job_row
from jobs.models import Job, PollState
from jobs.status import WAITING
from pools.bulk import Row
from pools.condor import JobKey, Values


class Sighting(NamedTuple):
    row: Row  # a job's columns, and the three parts of its key
    ad: Values


class Observer(Protocol):
    """Each call is in the transaction that stores the same facts."""

    def saw_jobs(self, sightings: Sequence[Sighting]) -> None:
        """Jobs that have run or ended, whenever that changes, and now and then while they run."""

    def saw_epochs(self, sightings: Sequence[Sighting]) -> None:
        """Also those of jobs that are not stored."""

    def saw_renamed(self, key: JobKey, other: JobKey) -> None:
        """These are one job, whose owner has edited its GlobalJobId."""

    def saw_vanish(self, jobs: QuerySet[Job]) -> None: ...

    def poll_ended(self, state: PollState, is_complete: bool) -> None: ...


def sighting(key: JobKey, ad: Values, labels: Labels, now: int) -> Sighting:
    """Of an ad that will not be stored as a job."""
    row = job_row(ad, labels, now)
    row["cluster"], row["proc"], row["global_id"] = key
    return Sighting(row, ad)


def has_run_or_left(row: Row) -> bool:
    return row["status"] not in WAITING or bool(row["started_at"] or row["earlier_run_seconds"])
