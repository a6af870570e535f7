"""Coverage of the stored jobs, from their tallies."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, Q, Sum

from checklists.coverage import Coverage, Jobs, add_up
from checklists.models import Checklist, Entry
from checklists.plan import opening_key, value_key
from jobs import figures
from jobs.models import Job, hour_of
from pools import answers
from pools.models import Answers, Pool
from pools.validators import split_names
from pools.values import moment

COLUMNS = ("schedd", *figures.LABELS)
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
        return self.ended_within_hours or (None if self.pool.is_dump else figures.RECENT_HOURS)

    @property
    def condition(self) -> Q:
        """For tallies and jobs alike, and so without the time of submission."""
        queued = Q(queued=True)
        ended = (
            figures.ended_within(self.pool, self.window_hours)
            if self.window_hours
            else Q(ended_hour__isnull=False)
        )
        return {"queued": queued, "finished": ended, "all": queued | ended}[self.which]


def dimensions(checklist: Checklist) -> list[str]:
    return [COLUMNS[0], *split_names(checklist.compare_by), *COLUMNS[1:]]


def dimension(checklist: Checklist, name: str) -> str | None:
    """The stored one of that name or nickname."""
    wanted = NICKNAMES.get(name.lower(), name).lower()
    return next((known for known in dimensions(checklist) if known.lower() == wanted), None)


def opening_checklist(pool: Pool) -> Checklist | None:
    checklists = list(Checklist.objects.all())
    seen = Answers.objects.filter(pk__in=figures.tallies(pool).values("answers"))
    for checklist in checklists:
        if (
            checklist.opens_when
            and seen.filter(**{f"results__{opening_key(checklist)}": True}).exists()
        ):
            return checklist
    return min(checklists, key=lambda checklist: bool(checklist.opens_when), default=None)


def measure(entries: list[Entry], selection: Selection, by: str | None = None) -> list[Coverage]:
    """A row for each entry, in the table's order; with `by`, for each entry in each group."""
    if by is None:
        return table(entries, selection, population(selection))
    return cells(entries, selection, by, groups(selection, by))


def table(entries: list[Entry], selection: Selection, found: list[Jobs]) -> list[Coverage]:
    rows = add_up(entries, found, stale=bool(_stale_schedds(selection)))
    return sorted(rows, key=lambda row: row.rank)


def groups(selection: Selection, by: str) -> Groups:
    found: Groups = defaultdict(list)
    if by == "schedd":
        found |= {schedd.name: [] for schedd in selection.pool.schedds.all()}
    for jobs in population(selection, by):
        found[jobs.group].append(jobs)
    return found


def cells(entries: list[Entry], selection: Selection, by: str, found: Groups) -> list[Coverage]:
    stale = _stale_schedds(selection)
    return [
        row
        for group, own in sorted(found.items(), key=lambda item: item[0] or "")
        for row in add_up(
            entries, own, group, group in stale if by == "schedd" else any(j.stale for j in own)
        )
    ]


def _stale_schedds(selection: Selection) -> set[str]:
    schedds = selection.pool.schedds
    if selection.pool.stale and not schedds.exists():
        return {""}  # not even the schedds are known
    stale = {schedd.name for schedd in schedds.all() if schedd.stale}
    if selection.which != "queued":
        stale |= set(schedds.filter(sync__history_error__gt="").values_list("name", flat=True))
    return stale


def population(selection: Selection, by: str | None = None) -> list[Jobs]:
    pool = selection.pool
    schedds = {schedd.pk: schedd for schedd in pool.schedds.all()}
    stale = {pk for pk, schedd in schedds.items() if schedd.stale}
    column = by if by in COLUMNS else "schedd"
    counts = [
        row
        for rows, total in _counted_by(selection)
        for row in rows.filter(selection.condition)
        .values_list("answers", "schedd", "queued", column)
        .annotate(total=total)
    ]
    results = answers.results(row[0] for row in counts)

    merged: dict[tuple[int, str | None, bool, bool], int] = defaultdict(int)
    for answers_id, schedd, queued, label, count in counts:
        group = schedds[schedd].name if by == "schedd" else label if by in COLUMNS else None
        if by and by not in COLUMNS:
            group = group_of(results[answers_id], by)
        merged[answers_id, group, not queued, queued and schedd in stale] += count
    return [Jobs(results[pk], count, *rest) for (pk, *rest), count in merged.items()]  # type: ignore[arg-type]


def _counted_by(selection: Selection) -> list[tuple[Any, Any]]:
    """Tallies as far as they tell: they know the clock hour in which a queued job was submitted."""
    pool, tallies = selection.pool, figures.tallies(selection.pool)
    if not selection.submitted_within_hours:
        return [(tallies, Sum("jobs"))]
    since = pool.now - timedelta(hours=selection.submitted_within_hours)
    next_hour = moment((hour_of(since) + 1) * 3600)
    jobs = Job.objects.filter(schedd__in=list(pool.schedds.all()), submitted_at__gte=since)
    return [
        (tallies.filter(queued=True, submitted_hour__gt=hour_of(since)), Sum("jobs")),
        (jobs.filter(queued=True, submitted_at__lt=next_hour), Count("*")),
        (jobs.none() if selection.which == "queued" else jobs.filter(queued=False), Count("*")),
    ]


def group_of(results: dict[str, Any], attribute: str) -> str | None:
    value = results.get(value_key(attribute))
    return None if value in (None, "") else str(value)
