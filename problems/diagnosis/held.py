"""Held jobs in groups, with those that were removed on hold: some agents do that within minutes."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from django.db.models import Max, Q, Sum

from jobs.ads import holds
from jobs.models import Job
from jobs.models.job import JobQuerySet
from jobs.reports import job_counts
from pools.models import Pool


def held_groups(pool: Pool, hours: int, only: dict[str, str | None]) -> list[dict[str, Any]]:
    """`commands` is a function, so that only the groups on a page pay for reading their jobs."""
    removed = Q(status="removed", hold_pattern__isnull=False) & job_counts.ended_within(pool, hours)
    rollups = job_counts.rollups_of(pool, job_counts.recent_hours(pool, hours))
    rollups = rollups.filter(Q(status="held", queued=True) | removed, **only)
    columns = "status", "workflow", "site"
    counts: dict[tuple[Any, Any], dict[str, Counter[Any]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for row in rollups.values("hold_code", "hold_pattern", *columns).annotate(
        n=Sum("jobs"), total=Sum("cores")
    ):
        own = counts[row["hold_code"], row["hold_pattern"]]
        for column in columns:
            own[column][row[column]] += row["n"]
        if row["total"] is not None:
            own["cores"][None] += row["total"]
    groups = [
        {
            "code": code,
            "words": holds.words(code),
            "message": pattern,
            "held_jobs": own["status"]["held"],
            "removed_jobs": own["status"]["removed"],
            "cores": own["cores"].get(None),
            "top_workflow": own["workflow"].most_common(1)[0][0],
            "top_site": own["site"].most_common(1)[0][0],
            "commands": partial(release_commands, pool, code, pattern, only),
        }
        for (code, pattern), own in counts.items()
    ]
    return sorted(
        groups,
        key=lambda group: (-group["held_jobs"] - group["removed_jobs"], group["message"] or ""),
    )


def held_jobs(
    pool: Pool, code: int | None, pattern: str | None, only: dict[str, str | None]
) -> JobQuerySet:
    """Those of one group."""
    return Job.objects.filter(
        schedd__pool=pool, queued=True, status="held", hold_code=code, hold_pattern=pattern, **only
    )


def release_commands(
    pool: Pool, code: int | None, pattern: str | None, only: dict[str, str | None]
) -> list[str]:
    held = held_jobs(pool, code, pattern, only)
    latest = dict(held.values_list("schedd").annotate(Max("status_since")))
    return [
        command
        for schedd in pool.schedds.filter(pk__in=latest)
        for command in holds.release_commands(
            pool.collector,
            schedd.location,
            code,
            held.filter(schedd=schedd).keyed(),
            latest[schedd.pk] and int(latest[schedd.pk].timestamp()),
        )
    ]
