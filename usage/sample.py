"""Makes up the sample pool's usage from before its history begins. It has totals and no entries."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from jobs.columns import Labels, job_row
from pools.bulk import Row
from pools.condor import WorkflowSeats, chance, history_seconds, seats_by_workflow
from pools.models import Pool
from pools.polling.readers import open_pool
from usage.accounting.credits import Amounts, Cell, add_to, days
from usage.accounting.ledger import open_ledger
from usage.accounting.readings import DAY, name_id
from usage.models import Period

PAST_DAYS = 200
DETAILED_DAYS = 7  # before those, a workflow is at one site each day, which is far fewer rows
WORKFLOW_DAYS = 30
GAP_DAYS_AGO = 40, 37  # the first schedd's history of these days is lost
OVERLAP_SECONDS = 3_600  # the oldest jobs of the history began about this long before it


def add_past_usage(pool: Pool) -> None:
    with open_pool(pool) as reader:
        workflows = reader.call(seats_by_workflow)
    with open_ledger(pool.pk) as ledger:
        opened = int(ledger.book.opened_at.timestamp())
        until = opened - history_seconds(pool.sample_jobs) - OVERLAP_SECONDS
        whole = until - PAST_DAYS * DAY, until
        before_gap, after_gap = (until - ago * DAY for ago in GAP_DAYS_AGO)
        known = {each.schedd: [whole] for each in workflows}
        known[workflows[0].schedd] = [(whole[0], before_gap), (after_gap, until)]
        names: dict[int, str] = {}
        for number, workflow in enumerate(workflows):
            job = job_row(workflow.ad, Labels.of(pool), until)
            for since, to in known[workflow.schedd]:
                for day, start, end in days(since, to, ledger.book.zone):
                    ago = (until - start) // DAY
                    for site, seats in _sites(workflow, number, ago):
                        whose = job["group"], job["owner"], _name(job, number, ago), site
                        ids = [name_id(pool.pk, name) for name in whose]
                        names |= {n: name for n, name in zip(ids, whose, strict=True) if name}
                        seconds = seats * (end - start) * _busyness(number, ago)
                        amounts = _amounts(job, seconds, workflow.job_seconds, chance(day, number))
                        add_to(ledger.credits.totals, (day, Cell(False, *ids)), amounts)
        ledger.add_names(names)
        Period.objects.filter(pool=pool, kind=Period.Kind.FILE).delete()
        Period.objects.bulk_create(
            Period(
                pool=pool,
                schedd=schedd,
                kind=Period.Kind.FILE,
                starts_at=datetime.fromtimestamp(since, UTC),
                ends_at=datetime.fromtimestamp(to, UTC),
                longest_pause=timedelta(days=1),
            )
            for schedd, times in known.items()
            for since, to in times
        )


def _sites(workflow: WorkflowSeats, number: int, ago: int) -> Iterator[tuple[str, int]]:
    if ago < DETAILED_DAYS:
        yield from workflow.seats.items()
        return
    seat = chance(number, ago) * (everywhere := workflow.seats.total())
    for site, seats in workflow.seats.items():
        if (seat := seat - seats) < 0:
            yield site, everywhere
            return


def _name(job: Row, number: int, ago: int) -> str:
    """Each of today's workflows had forerunners."""
    earlier = (ago + 5 * number % (WORKFLOW_DAYS - DETAILED_DAYS)) // WORKFLOW_DAYS
    return (
        f"{job['workflow']}_pass{PAST_DAYS // WORKFLOW_DAYS + 2 - earlier}"
        if earlier
        else str(job["workflow"])
    )


def _busyness(number: int, ago: int) -> float:
    campaigns = math.sin(ago / (9 + number % 7)) ** 2
    return 0.8 * (1 - ago / PAST_DAYS / 4) * (1 - 0.5 * campaigns)


def _amounts(job: Row, seconds: float, job_seconds: int, luck: float) -> Amounts:
    core_seconds, jobs = job["cores"] * seconds, seconds / job_seconds / 0.8
    figures = {
        "core_seconds": core_seconds,
        "gpu_seconds": (job["gpus"] or 0) * seconds,
        "memory_mb_seconds": job["memory_mb"] * seconds,
        "memory_used_mb_seconds": job["memory_mb"] * seconds * 0.7,
        "cpu_seconds": core_seconds * (job["cpu_efficiency"] or 0.8),
        "measured_core_seconds": core_seconds,
        "lost_core_seconds": core_seconds * 0.06 * luck,
        "estimated_core_seconds": core_seconds * 0.02 * luck,
        "succeeded_jobs": jobs * (0.94 - 0.08 * luck),
        "failed_jobs": jobs * (0.03 + 0.08 * luck),
        "removed_jobs": jobs * 0.03,
    }
    return Amounts(**{name: round(amount) for name, amount in figures.items()})
