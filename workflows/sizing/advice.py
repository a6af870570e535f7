"""The request that would have fitted nearly all of some like jobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Literal, NamedTuple

from workflows.sizing.needs import CORES, Need, rounding_of

FITTED_PERCENT = 95
ENOUGH_JOBS = 20
ENOUGH_MEASURED = 0.8  # of the jobs; the others could be the large ones
WORTH_LOWERING = 0.9  # of the present request
STEP_MB = 128  # in which slots give out memory
CORE_TOLERANCE = 1.05  # a job's wrapper uses a little CPU time too
BINS = 24
FAR_OFF = 4  # times the largest use; a request beyond that would squeeze all jobs into a few bins

Verdict = Literal["lower", "keep", "raise", "try_more", "too_few", "unmeasured"]


class Bin(NamedTuple):
    up_to: float
    jobs: int
    stopped_jobs: int


@dataclass(frozen=True)
class Advice:
    resource: str
    verdict: Verdict
    measured_jobs: int
    unmeasured_jobs: int
    outgrown_jobs: int = 0
    requested: int | None = None  # the median, if they differ
    requests_vary: bool = False
    median_used: float | None = None  # each of these is None where a stopped job stands
    p95_used: float | None = None
    most_used: float | None = None
    bins: Sequence[Bin] = ()
    request: int | None = None  # that would have fitted, or with `try_more`, the one to try
    unfitted_jobs: int | None = None  # by that request
    saved_hours: float | None = None  # of a GB, or of a core

    @property
    def line(self) -> str | None:
        """For the submit file."""
        if self.verdict not in ("lower", "raise", "try_more"):
            return None
        if self.resource == CORES:
            return f"request_cpus = {self.request}"
        return f"request_{self.resource} = {self.request}MB"


def advise(resource: str, jobs: Sequence[Need | None]) -> Advice:
    """None stands for a job that was not measured."""
    needs = sorted(filter(None, jobs), key=lambda need: (need.was_stopped, need.amount))
    if not needs:
        return Advice(resource, "unmeasured" if jobs else "too_few", 0, len(jobs))
    facts = _distribution(resource, needs, len(jobs) - len(needs))
    if len(needs) < ENOUGH_MEASURED * len(jobs):
        return replace(facts, verdict="unmeasured")
    if len(needs) < ENOUGH_JOBS:
        return facts
    if facts.p95_used is None:
        trial = max(2 * need.amount if need.was_stopped else need.amount for need in needs)
        return replace(facts, verdict="try_more", request=_in_steps(trial))

    def fits(need: Need, request: int) -> bool:
        room = request * CORE_TOLERANCE if resource == CORES else request
        return not need.was_stopped and need.amount <= room

    def saving(request: int) -> float:
        hours = sum((n.requested - request) * n.hours for n in needs if fits(n, request))
        return hours if resource == CORES else hours / 1024

    present, request = facts.requested or 0, _request_for(resource, facts.p95_used)
    verdict: Verdict = "keep"
    if sum(fits(need, need.requested) for need in needs) < _rank(needs, FITTED_PERCENT):
        verdict = "raise"
    elif request <= WORTH_LOWERING * present and saving(request) >= 0:
        verdict = "lower"
    elif not facts.requests_vary:  # the jobs ran with it, whatever rounding makes of their use
        request = min(request, present)
    return replace(
        facts,
        verdict=verdict,
        request=request,
        unfitted_jobs=sum(not fits(need, request) for need in needs),
        saved_hours=saving(request) if verdict == "lower" else 0,
    )


def _distribution(resource: str, needs: Sequence[Need], unmeasured: int) -> Advice:
    def percentile(percent: int) -> float | None:
        need = needs[_rank(needs, percent) - 1]
        return None if need.was_stopped else need.amount

    requests = [need.requested for need in needs]
    requested, largest = median_high(requests), max(need.amount for need in needs)
    far_off = resource != CORES and requested > FAR_OFF * largest
    return Advice(
        resource,
        "too_few",
        len(needs),
        unmeasured,
        outgrown_jobs=sum(need.outgrew for need in needs),
        requested=requested,
        requests_vary=len(set(requests)) > 1,
        median_used=percentile(50),
        p95_used=percentile(FITTED_PERCENT),
        most_used=percentile(100),
        bins=_bins(needs, largest if far_off else max(requested, largest)),
    )


def _bins(needs: Sequence[Need], largest: float) -> list[Bin]:
    """A stopped job is in the bin after the amount that was too little, so there is one spare."""
    width = largest / (BINS - 1)
    counts = [[0, 0] for _ in range(BINS)]
    for need in needs:
        place = round(need.amount / width, 6)
        number = int(place) if need.was_stopped else max(math.ceil(place) - 1, 0)
        counts[number][need.was_stopped] += 1
    return [Bin(width * number, *jobs) for number, jobs in enumerate(counts, 1)]


def _rank(needs: Sequence[Need], percent: int) -> int:
    return -(-len(needs) * percent // 100)


def _request_for(resource: str, used: float) -> int:
    if resource == CORES:
        return max(math.ceil(used / CORE_TOLERANCE), 1)
    return _in_steps(rounding_of(used)[1])


def _in_steps(megabytes: float) -> int:
    return math.ceil(megabytes / STEP_MB) * STEP_MB
