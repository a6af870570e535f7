"""The ways of saying which jobs an action is for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES
from django.db.models import QuerySet
from django.http import QueryDict

from jobs.filters import JobFilters
from jobs.models import Job
from jobs.models.job import JobQuerySet
from pools.condor import in_batches, stamp_time
from pools.models import Pool
from problems.forms import ReleaseForm
from queries.results import jobs_of
from web.forms import refuse_unused, valid
from web.templatetags.web import NO_LABEL

MAX_JOBS = 100_000
MISSING = "not in the queue at the last poll"
MOVED = "whose status has changed since the query ran"


@dataclass(frozen=True)
class Selection:
    in_words: str
    ids: list[int]  # of stored jobs that are in the queue
    left_out: dict[str, int] = field(default_factory=dict)  # other jobs that were named, by cause
    warnings: list[str] = field(default_factory=list)

    def batches(self) -> list[QuerySet[Job]]:
        return [Job.objects.filter(pk__in=some) for some in in_batches(self.ids)]


def select(
    pool: Pool,
    jobs: Collection[int] = (),
    filters: QueryDict | None = None,
    query: UUID | None = None,
) -> Selection:
    if not (ways := sum(map(bool, (jobs, filters, query)))):
        raise ValidationError("No job was chosen. Tick some, or give filters or a query.")
    if ways > 1:
        raise ValidationError("Give only one of jobs, filters and a query.")
    queued = Job.objects.filter(schedd__in=list(pool.schedds.all()), queued=True)
    if filters:
        return _filtered(pool, queued, filters)
    return _found(pool, queued, query) if query else _named(queued, set(jobs))


def held_group(pool: Pool, given: QueryDict) -> Selection:
    """Not by the job list's filters, which would take a `*` in the message for a pattern."""
    refuse_unused(form := ReleaseForm(given), given)
    ids = _ids(valid(form).jobs(pool))
    terms = {name: form.cleaned_data[name] for name in ("code", "message")} | form.only
    words = (f"{name} = {NO_LABEL if value is None else value}" for name, value in terms.items())
    return Selection(f"Held jobs: {'; '.join(words)}", ids)


def _named(queued: QuerySet[Job], jobs: set[int]) -> Selection:
    ids = [pk for some in in_batches(jobs) for pk in _ids(queued.filter(pk__in=some))]
    return Selection("Chosen one by one", ids, {MISSING: len(jobs) - len(ids)})


def _filtered(pool: Pool, queued: QuerySet[Job], given: QueryDict) -> Selection:
    """A filter that is misspelt or empty would otherwise widen the action to every job."""
    parameters = given.copy()
    parameters.setdefault("pool", pool.name)
    filters = JobFilters(parameters, queued)
    refuse_unused(filters.form, given)
    faults = [f"{name}: {fault}" for name, own in filters.form.errors.items() for fault in own]
    empty = [name for name in given if filters.form.cleaned_data.get(name, True) in EMPTY_VALUES]
    faults += [f"{name}: It is empty." for name in empty]
    if given.keys() <= {"pool", "sort"}:
        faults.append("Give a filter. For every job, that is queued = true.")
    if faults:
        raise ValidationError([fault.removeprefix("__all__: ") for fault in faults])
    words = "; ".join(f"{name} = {', '.join(values)}" for name, values in given.lists())
    return Selection(f"Filters: {words}", _ids(filters.qs))


def _found(pool: Pool, queued: JobQuerySet, query: UUID) -> Selection:
    """A result is kept for an hour, and a job that has moved on may no longer be one it meant."""
    found = jobs_of(query)
    if found.pool != pool:
        raise ValidationError(f"That query was of the pool {found.pool}.")
    _refuse_too_many(len(found.jobs))
    wanted = {tuple(job) for job in found.jobs}
    entered = {
        pk: stamp_time(stamp)
        for some in in_batches({(cluster, proc) for _, cluster, proc, _ in found.jobs})
        for *key, schedd, pk, stamp in queued.among(some).keyed("schedd__name", "pk", "stamp")
        if (schedd, *key) in wanted
    }
    ids = sorted(pk for pk, time in entered.items() if time <= found.found_at.timestamp())
    if entered and not ids:
        raise ValidationError("Every job's status has changed since the query ran. Run it again.")
    left_out = {MISSING: len(wanted) - len(entered), MOVED: len(entered) - len(ids)}
    warnings = list(found.notices) if found.cut else []
    return Selection(f"Query: {found.constraint}", ids, left_out, warnings)


def _ids(jobs: QuerySet[Job]) -> list[int]:
    ids = list(jobs.order_by().values_list("pk", flat=True)[: MAX_JOBS + 1])
    _refuse_too_many(len(ids))
    return ids


def _refuse_too_many(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise ValidationError(f"One action can have {MAX_JOBS:,} jobs at most. Choose fewer.")
