"""Sorts jobs into the kinds that one submit file each would describe, and advises on each kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from workflows.sizing.advice import ENOUGH_JOBS, STEP_MB, Advice, advise
from workflows.sizing.needs import CORES, DISK, MEMORY, RESOURCES, SizedJob, need_of, tells_of


class Family(NamedTuple):
    owner: str | None
    workflow: str | None
    command: str | None
    requested_cores: int | None
    gpus: int | None


@dataclass(frozen=True)
class Kind:
    family: Family
    jobs: int
    workflows: int  # if several, the family names none
    last_at: datetime | None  # of an old kind, the submit file may have changed since
    memory: Advice
    disk: Advice
    cores: Advice

    @property
    def advice(self) -> list[Advice]:
        return [self.memory, self.disk, self.cores]

    @property
    def submit_lines(self) -> list[str]:
        return [each.line for each in self.advice if each.line]

    @property
    def submit_text(self) -> str:
        return "\n".join(self.submit_lines)


class _Member(NamedTuple):
    job: SizedJob
    first_requests: dict[str, int | None]


def kinds_of(jobs: Iterable[SizedJob]) -> list[Kind]:
    """Those with enough jobs to go by, the largest first."""
    telling = [job for job in jobs if any(tells_of(job, resource) for resource in RESOURCES)]
    sizes, families = Counter(map(_family, telling)), defaultdict(list)
    for job in telling:
        # Some owners give every small submission a name of its own.
        family = _family(job)
        families[family if sizes[family] >= ENOUGH_JOBS else family._replace(workflow=None)].append(
            job
        )
    kinds = [
        _kind(family, alike)
        for family, members in families.items()
        for same_memory in _by_request(_with_first_requests(members), MEMORY)
        for alike in _by_request(same_memory, DISK)
        if len(alike) >= ENOUGH_JOBS
    ]
    return sorted(kinds, key=lambda kind: -kind.jobs)


def _family(job: SizedJob) -> Family:
    return Family(job.owner, job.workflow, job.command, job.requested_cores, job.gpus or 0)


def _kind(family: Family, members: Sequence[_Member]) -> Kind:
    def advice(resource: str) -> Advice:
        telling = [member for member in members if tells_of(member.job, resource)]
        return advise(resource, [need_of(job, resource, first[resource]) for job, first in telling])

    last_at = max(filter(None, (member.job.sized_at for member in members)), default=None)
    workflows = len({member.job.workflow for member in members})
    return Kind(
        family, len(members), workflows, last_at, advice(MEMORY), advice(DISK), advice(CORES)
    )


def _by_request(members: Sequence[_Member], resource: str) -> list[list[_Member]]:
    """Requests that few jobs share stay together: they are most often worked out for each job."""
    shared = Counter(member.first_requests[resource] for member in members)
    parts = defaultdict(list)
    for member in members:
        request = member.first_requests[resource]
        parts[request if shared[request] >= ENOUGH_JOBS else "various"].append(member)
    return list(parts.values())


def _with_first_requests(jobs: Sequence[SizedJob]) -> list[_Member]:
    usual = {
        resource: {job.requested(resource) or 0 for job in jobs if job.exceeded != resource}
        for resource in RESOURCES
    }
    return [
        _Member(
            job, {resource: _first_request(job, resource, usual[resource]) for resource in usual}
        )
        for job in jobs
    ]


def _first_request(job: SizedJob, resource: str, usual: set[int]) -> int | None:
    """A job that was given more after a hold belongs with the jobs that ask for what it did."""
    request = job.requested(resource)
    if not request or job.exceeded != resource:
        return request
    if limit := job.limit(resource):  # which is the request, rounded up by the slot
        near = (each for each in usual if min(0.8 * limit, limit - STEP_MB) < each <= limit)
        return max(near, default=min(request, limit))
    if request in usual and not job.succeeded:
        return request
    return max((each for each in usual if 0 < each < request), default=request)
