"""One box for a job id, owner, group, workflow, site, schedd or host."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from history.standing import has_a_past
from history.subjects import Subject
from jobs.filters import job_id_filter
from jobs.models import Job
from jobs.reports import job_counts
from pools.models import Pool

HITS_OF_A_KIND = 25
MAX_QUERY_LENGTH = 400


@dataclass(frozen=True)
class Hit:
    kind: str
    name: str
    url: str
    detail: str = ""


def search(pool: Pool, query: str) -> list[Hit]:
    query = query.replace("\0", "").strip()[:MAX_QUERY_LENGTH]
    if not query:
        return []

    def jobs_url(**filters: str) -> str:
        return reverse("jobs", query={"pool": pool.name, **filters})

    hits = []
    jobs = Job.objects.filter(schedd__pool=pool)
    if by_id := job_id_filter(query):
        found = list(jobs.filter(by_id).order_by("proc", "global_id")[: HITS_OF_A_KIND + 1])
        hits += [
            Hit("job", job.global_id, job.get_absolute_url(), job.status)
            for job in found[:HITS_OF_A_KIND]
        ]
        if len(found) > HITS_OF_A_KIND:
            hits.append(Hit("job", f"All jobs of {query}", jobs_url(job_id=query)))
    hits += [
        Hit(kind, name, reverse("home", args=[kind], query={"pool": pool.name, "name": name}))
        for kind in job_counts.LABELS
        for name in _names(pool, kind, query)
    ]
    hits += [
        Hit("schedd", name, jobs_url(schedd=name))
        for name in _containing(pool.schedds.all(), "name", query)
    ]
    hits += [
        Hit("host", host, reverse("machine", args=[host], query={"pool": pool.name}))
        for host in _hosts(pool, jobs, query)
    ]
    return hits


def _names(pool: Pool, kind: str, query: str) -> list[str]:
    """One whose jobs have expired is found by its whole name."""
    names = set(_containing(job_counts.rollups(pool), kind, query))
    if kind == "group":
        names.update(name for name in pool.group_names if query.lower() in name.lower())
    elif kind == "site":
        names.update(_containing(pool.machines.all(), "site", query))
    if has_a_past(Subject(pool, kind, query)):
        names.add(query)
    return sorted(names)[:HITS_OF_A_KIND]


def _hosts(pool: Pool, jobs: QuerySet[Job], query: str) -> list[str]:
    """A pilot's host may have left the collector, and be known only from the jobs it ran."""
    host = query.rpartition("@")[2].lower()
    if not host:
        return []
    listed = _containing(pool.machines.all(), "name", host)
    # The range lets the index be used, which a prefix alone does not.
    nodes = jobs.filter(node__range=(host, host + "zzzz"), node__startswith=host)
    gone = nodes.order_by("node").values_list("node", flat=True).distinct()[:HITS_OF_A_KIND]
    return sorted({*listed, *map(str, gone)})[:HITS_OF_A_KIND]


def _containing(rows: QuerySet[Any], column: str, query: str) -> list[str]:
    names = rows.filter(**{f"{column}__icontains": query}).values_list(column, flat=True)
    return list(names.order_by(column).distinct()[:HITS_OF_A_KIND])
