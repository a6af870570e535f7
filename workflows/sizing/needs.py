"""What one job shows about the memory, disk or cores that it needs. Sizes are in MB."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from jobs.status import ENDED

MEMORY, DISK, CORES = RESOURCES = "memory", "disk", "cores"
# A CMS wrapper stops its payload with these exit codes, before HTCondor would hold the job.
STOPPED_FOR = {50_660: MEMORY, 50_662: DISK}
# CPU time comes in whole seconds, and start-up takes much of a shorter run.
SHORTEST_TIMED_SECONDS = 60
_MEMORY_LIMIT = re.compile(r"memory limit of (\d{1,9}) megabytes")


@dataclass
class SizedJob:
    """Its fields are columns of `Job`."""

    sized_at: datetime | None = None
    owner: str | None = None
    workflow: str | None = None
    command: str | None = None
    gpus: int | None = None
    status: str = "completed"
    succeeded: bool | None = True
    exit_code: int | None = None
    exceeded: str | None = None
    hold_reason: str | None = None
    run_seconds: int | None = None
    memory_mb: int | None = None
    memory_used_mb: int | None = None
    disk_kb: int | None = None
    disk_used_kb: int | None = None
    requested_cores: int | None = None
    cores: int | None = None
    cpu_efficiency: float | None = None

    def requested(self, resource: str) -> int | None:
        if resource == CORES:
            return self.requested_cores
        return self.memory_mb if resource == MEMORY else _megabytes(self.disk_kb)

    def used(self, resource: str) -> float | None:
        if resource != CORES:
            return self.memory_used_mb if resource == MEMORY else _megabytes(self.disk_used_kb)
        if self.cpu_efficiency is None or (self.run_seconds or 0) < SHORTEST_TIMED_SECONDS:
            return None
        return self.cpu_efficiency * (self.cores or 1)

    def limit(self, resource: str) -> int | None:
        """What it was held for going over, if the message says so."""
        found = self.exceeded == resource and _MEMORY_LIMIT.search(self.hold_reason or "")
        return int(found[1]) if found else None


class Need(NamedTuple):
    requested: int
    amount: float
    hours: float = 0
    was_stopped: bool = False  # so it needs more than `amount`, and nobody knows how much
    outgrew: bool = False  # it was stopped, and may have been released with more since


def tells_of(job: SizedJob, resource: str) -> bool:
    """A job that failed for another reason may have ended before its peak."""
    return bool(job.succeeded) or _outgrew(job, resource)


def need_of(job: SizedJob, resource: str, first_request: int | None) -> Need | None:
    """None if it was not measured. `first_request` is what it asked for before any release."""
    requested, used = job.requested(resource), _use(job, resource)
    if not requested or not first_request:
        return None
    hours = (job.run_seconds or 0) / 3600
    if not _outgrew(job, resource):
        return None if used is None else Need(requested, used, hours)
    too_little = max(first_request, job.limit(resource) or 0)
    if job.succeeded and first_request == requested and not job.limit(resource):
        # It may have been given more, and nothing says what it had when it was held.
        return None if used is None else Need(requested, used, hours, outgrew=True)
    if job.succeeded and used and used > too_little:
        return Need(first_request, used, hours, outgrew=True)
    if job.succeeded and requested > too_little:  # its peak fell between two measurements
        return Need(first_request, requested, hours, outgrew=True)
    return Need(first_request, max(too_little, used or 0), was_stopped=True, outgrew=True)


@lru_cache(maxsize=8192)
def rounding_of(megabytes: float) -> tuple[int, int]:
    """The steps of `MemoryUsage` or `DiskUsage` below a size, and at or above it.

    A schedd rounds the kilobytes up to a quarter of their order of magnitude, so that 5,000 MB
    read as 7,325. Policies that hold jobs compare that figure with the request.
    """
    kilobytes = max(math.ceil(megabytes) - 1, 0) * 1024 + 1
    step = 10 ** int(math.log10(kilobytes / 5) + 1) / 4
    steps = math.ceil(kilobytes / step)
    return math.ceil((steps - 1) * step / 1024), math.ceil(steps * step / 1024)


def _use(job: SizedJob, resource: str) -> float | None:
    """An ad without the exact figure has the rounded one, which can seem to be over the request."""
    used, requested = job.used(resource), job.requested(resource)
    if resource == CORES or not used or not requested:
        return used
    below, above = rounding_of(used)
    return requested if below < requested < used == above else used


def _outgrew(job: SizedJob, resource: str) -> bool:
    if resource in (job.exceeded, STOPPED_FOR.get(job.exit_code or 0)):
        return True
    if resource == CORES or job.succeeded or job.status not in ENDED:
        return False
    return (_use(job, resource) or 0) > (job.requested(resource) or math.inf)


def _megabytes(kilobytes: int | None) -> int | None:
    return math.ceil(kilobytes / 1024) if kilobytes else None
