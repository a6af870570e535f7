"""Coverage of the stored jobs, from its rollup."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, overload

from django.db.models import Count, Q, QuerySet, Sum

from checklists.coverage.counts import Coverage, Jobs, add_up
from checklists.models import Checklist, CoverageRollup, Entry
from checklists.plan import opening_key, value_key
from jobs import shared_values
from jobs.models import LABELS, BaseRollup, Evaluation, Job, hour_of
from jobs.reports import job_counts
from pools.models import Pool
from pools.validators import split_names
from pools.values import MAX_INT, moment

COLUMNS = ("schedd", *LABELS)
NICKNAMES = {"agent": "WMAgent_AgentName", "tool": "CMS_SubmissionTool"}

Groups = dict[str | None, list[Jobs]]


@dataclass(frozen=True)
class Selection:
    """Which jobs are measured. Unless told, a live pool's queue, or everything in a dump."""

    pool: Pool
    jobs: str = ""  # queued, finished or all
    ended_within_hours: int | None = None
    submitted_within_hours: int | None = None

    @property
    def which(self) -> str:
        return self.jobs or ("all" if self.pool.is_dump or self.ended_within_hours else "queued")

    @property
    def window_hours(self) -> int | None:
        return self.ended_within_hours or (None if self.pool.is_dump else job_counts.RECENT_HOURS)

    @property
    def condition(self) -> Q:
        """For rollups and jobs alike, and so without the time of submission."""
        queued = Q(queued=True)
        ended = (
            job_counts.ended_within(self.pool, self.window_hours)
            if self.window_hours
            else Q(ended_hour__isnull=False)
        )
        return {"queued": queued, "finished": ended, "all": queued | ended}[self.which]

    def rollups(self, table: type[BaseRollup] = CoverageRollup) -> QuerySet[Any]:
        hours = range(MAX_INT)
        if self.which == "queued":
            hours = range(0)
        elif self.window_hours:
            hours = job_counts.recent_hours(self.pool, self.window_hours)
        return job_counts.rollups_of(self.pool, hours, table).filter(self.condition)

    @cached_property
    def slow_rules(self) -> set[str]:
        return {key for schedd in self.pool.schedds.all() for key in schedd.slow_rules}


def dimensions(checklist: Checklist) -> list[str]:
    return [COLUMNS[0], *split_names(checklist.compare_by), *COLUMNS[1:]]


def dimension(checklist: Checklist, name: str) -> str | None:
    """The stored one of that name or nickname."""
    wanted = NICKNAMES.get(name.lower(), name).lower()
    return next((known for known in dimensions(checklist) if known.lower() == wanted), None)


def opening_checklist(pool: Pool) -> Checklist | None:
    checklists = list(Checklist.objects.all())
    seen = Evaluation.objects.filter(pk__in=Selection(pool, "all").rollups().values("results"))
    for checklist in checklists:
        if (
            checklist.opens_when
            and seen.filter(**{f"results__{opening_key(checklist)}": True}).exists()
        ):
            return checklist
    return min(checklists, key=lambda checklist: bool(checklist.opens_when), default=None)


def measure(
    entries: list[Entry], selection: Selection, by: str | None = None
) -> Sequence[Coverage]:
    """A row for each entry, in the table's order; with `by`, for each entry in each group."""
    if by is None:
        return table(entries, selection, population(selection))
    return Cells(entries, selection, by, groups(selection, by))


def table(entries: list[Entry], selection: Selection, found: list[Jobs]) -> list[Coverage]:
    rows = add_up(entries, found, None, bool(_stale_schedds(selection)), selection.slow_rules)
    return sorted(rows, key=lambda row: row.rank)


def groups(selection: Selection, by: str) -> Groups:
    found: Groups = defaultdict(list)
    if by == "schedd":
        found |= {schedd.name: [] for schedd in selection.pool.schedds.all()}
    for jobs in population(selection, by):
        found[jobs.group].append(jobs)
    return found


class Cells(Sequence[Coverage]):
    """Each entry in each group. Only the groups that are looked at are added up."""

    def __init__(self, entries: list[Entry], selection: Selection, by: str, found: Groups) -> None:
        self._entries, self._by, self._found = entries, by, found
        self._stale, self._slow_rules = _stale_schedds(selection), selection.slow_rules
        self._groups = sorted(found, key=lambda group: group or "")

    def __len__(self) -> int:
        return len(self._groups) * len(self._entries)

    def __iter__(self) -> Iterator[Coverage]:
        return (cell for group in self._groups for cell in self._of(group))

    @overload
    def __getitem__(self, which: int) -> Coverage: ...
    @overload
    def __getitem__(self, which: slice) -> list[Coverage]: ...
    def __getitem__(self, which: int | slice) -> Coverage | list[Coverage]:
        if isinstance(which, int):
            group, entry = divmod(range(len(self))[which], len(self._entries))
            return self._of(self._groups[group])[entry]
        places = [divmod(at, len(self._entries)) for at in range(len(self))[which]]
        cells = {group: self._of(self._groups[group]) for group in dict(places)}
        return [cells[group][entry] for group, entry in places]

    def _of(self, group: str | None) -> list[Coverage]:
        own = self._found[group]
        stale = group in self._stale if self._by == "schedd" else any(jobs.stale for jobs in own)
        return add_up(self._entries, own, group, stale, self._slow_rules)


def _stale_schedds(selection: Selection) -> set[str]:
    schedds = selection.pool.schedds
    if selection.pool.stale and not schedds.exists():
        return {""}  # not even the schedds are known
    stale = {schedd.name for schedd in schedds.all() if schedd.stale}
    if selection.which != "queued":
        stale |= set(
            schedds.filter(poll_state__history_error__gt="").values_list("name", flat=True)
        )
    return stale


def population(selection: Selection, by: str | None = None) -> list[Jobs]:
    pool = selection.pool
    schedds = {schedd.pk: schedd for schedd in pool.schedds.all()}
    stale = {pk for pk, schedd in schedds.items() if schedd.stale}
    column = "schedd" if by is None else by if by in COLUMNS else "results"
    counts = [
        row
        for rows, total in _counted_by(selection)
        for row in rows.values_list("verdicts", "schedd", "queued", column).annotate(total=total)
    ]
    labels = {row[3] for row in counts}
    if by is None or by == "schedd":
        names = {pk: schedds[pk].name if by else None for pk in labels}
    elif by in COLUMNS:
        names = {label: label for label in labels}
    else:
        names = {pk: group_of(each, by) for pk, each in shared_values.evaluations(labels).items()}

    merged: dict[tuple[int, str | None, bool, bool], int] = defaultdict(int)
    for verdicts_id, schedd, queued, label, count in counts:
        merged[verdicts_id, names[label], not queued, queued and schedd in stale] += count
    verdicts = shared_values.evaluations(row[0] for row in counts)
    return [Jobs(verdicts[pk], count, *rest) for (pk, *rest), count in merged.items()]  # type: ignore[arg-type]


def _counted_by(selection: Selection) -> list[tuple[Any, Any]]:
    """Rollups as far as they tell: they know the clock hour in which a queued job was submitted."""
    pool, counted = selection.pool, selection.rollups()
    if not selection.submitted_within_hours:
        return [(counted, Sum("jobs"))]
    since = pool.now - timedelta(hours=selection.submitted_within_hours)
    next_hour = moment((hour_of(since) + 1) * 3600)
    jobs = Job.objects.filter(schedd__in=list(pool.schedds.all()), has_copy=False)
    jobs = jobs.filter(selection.condition, submitted_at__gte=since)
    return [
        (counted.filter(queued=True, submitted_hour__gt=hour_of(since)), Sum("jobs")),
        (jobs.filter(queued=True, submitted_at__lt=next_hour), Count("*")),
        (jobs.none() if selection.which == "queued" else jobs.filter(queued=False), Count("*")),
    ]


def group_of(results: dict[str, Any], attribute: str) -> str | None:
    value = results.get(value_key(attribute))
    return None if value in (None, "") else str(value)
