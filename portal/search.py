"""One box for a job id, owner, group, workflow, site, schedd or host."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from history.standing import has_a_past
from history.subjects import Subject
from jobs.filters import job_id_filter
from jobs.models import LABELS, Job
from jobs.reports.names import seen_in
from pools.models import Pool
from pools.values import host_in

HITS_OF_A_KIND = 25
MAX_QUERY_LENGTH = 400
MORE = "more"


@dataclass(frozen=True)
class Hit:
    kind: str
    name: str
    url: str
    detail: str = ""


def search(pool: Pool, query: str) -> list[Hit]:
    """Where a kind has too many hits, one of the kind `MORE` says so and leads to their list."""
    query = query.replace("\0", "").strip()[:MAX_QUERY_LENGTH]
    if not query:
        return []

    def page(view: str, /, *args: str, **filters: str) -> str:
        return reverse(view, args=args, query={"pool": pool.name, **filters})

    def home(kind: str) -> Callable[[str], str]:
        return lambda name: page("home", kind, name=name)

    hits = []
    jobs = Job.objects.filter(schedd__pool=pool)
    if by_id := job_id_filter(query):
        found = list(jobs.filter(by_id).order_by("proc", "global_id")[: HITS_OF_A_KIND + 1])
        hits += [
            Hit("job", job.global_id, job.get_absolute_url(), job.status)
            for job in found[:HITS_OF_A_KIND]
        ]
        if len(found) > HITS_OF_A_KIND:
            hits.append(Hit("job", f"All jobs of {query}", page("jobs", job_id=query)))
    for kind in LABELS:
        hits += _hits(kind, _names(pool, kind, query), home(kind), page(f"{kind}s", name=query))
    schedds = _containing(pool.schedds.all(), "name", query)
    hits += _hits("schedd", schedds, lambda name: page("jobs", schedd=name), page("daemons"))
    if host := host_in(query):
        hosts = _hosts(pool, jobs, host)
        hits += _hits(
            "host", hosts, lambda name: page("machine", name), page("machines", name=host)
        )
    return hits


def _hits(kind: str, names: Sequence[str], url_of: Callable[[str], str], rest: str) -> list[Hit]:
    hits = [Hit(kind, name, url_of(name)) for name in names[:HITS_OF_A_KIND]]
    if len(names) > HITS_OF_A_KIND:
        hits.append(Hit(MORE, f"Only the first {HITS_OF_A_KIND} {kind}s are shown.", rest))
    return hits


def _names(pool: Pool, kind: str, query: str) -> list[str]:
    """One whose jobs have expired is found by its whole name."""
    names = set(_containing(seen_in(pool, kind), "name", query))
    if kind == "group":
        names.update(name for name in pool.group_names if query.lower() in name.lower())
    elif kind == "site":
        names.update(_containing(pool.machines.all(), "site", query))
    if has_a_past(Subject(pool, kind, query)):
        names.add(query)
    return sorted(names)


def _hosts(pool: Pool, jobs: QuerySet[Job], host: str) -> list[str]:
    """A pilot's host may have left the collector, and be known only from the jobs it ran."""
    listed = _containing(pool.machines.all(), "name", host)
    # The range lets the index be used, which a prefix alone does not.
    nodes = jobs.filter(node__range=(host, host + "zzzz"), node__startswith=host)
    gone = nodes.order_by("node").values_list("node", flat=True).distinct()[: HITS_OF_A_KIND + 1]
    return sorted({*listed, *map(str, gone)})


def _containing(rows: QuerySet[Any], column: str, query: str) -> list[str]:
    names = rows.filter(**{f"{column}__icontains": query}).values_list(column, flat=True)
    return list(names.order_by(column).distinct()[: HITS_OF_A_KIND + 1])
