"""How far along a workflow is: in nodes where it has DAGs, and otherwise in jobs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from jobs.models import hour_of
from jobs.status import ON_A_SLOT
from pools.models import Pool
from workflows.completion import dags
from workflows.completion.estimate import Estimate, Pace, estimate, rate_start
from workflows.completion.records import (
    Ended,
    Hour,
    Manager,
    Name,
    Queued,
    Records,
    history_starts,
    records_of,
    unseen_jobs,
)

# A name is often used again. After this long with nothing queued, the count starts anew.
PAUSE_HOURS = 24


@dataclass(frozen=True)
class Progress:
    name: Name
    unit: str = "jobs"
    since: datetime | None = None
    done: int = 0
    failed: int = 0  # or removed
    never_to_run: int = 0
    outcome_unknown: int = 0
    left: int = 0
    held_jobs: int = 0
    unmaterialized_jobs: int = 0  # they are among those left
    is_lower_bound: bool = False  # more jobs may have ended than are stored
    why_unknown: str | None = None
    stale: bool = False
    estimate: Estimate = Estimate()  # noqa: RUF009
    dag_managers: Sequence[int] = ()  # their keys, newest first

    @property
    def ended(self) -> int:
        return self.done + self.failed + self.never_to_run + self.outcome_unknown

    @property
    def total(self) -> int | None:
        return None if self.why_unknown else self.ended + self.left

    @property
    def fraction(self) -> float | None:
        return self.ended / self.total if self.total else None


def progress_of(pool: Pool, names: Collection[Name]) -> dict[Name, Progress]:
    starts = history_starts(pool)
    stale = {schedd.pk for schedd in pool.schedds.all() if schedd.stale}
    unread = set(pool.schedds.filter(poll_state__queue_read_at=None).values_list("pk", flat=True))
    found = {}
    for name, records in records_of(pool, names).items():
        records.ended, since = present_stretch(records)
        schedds = {each.schedd for each in records.parts}
        known_from = max((starts[schedd] for schedd in schedds), default=pool.now)
        progress = _counted(Progress(name, since=since), records)
        if progress.unit == "jobs" and schedds & unread:
            progress = replace(progress, why_unknown="The queue of its schedd has not been read.")
        elif progress.unit == "jobs" and since and since < known_from:
            progress = _with_unseen_jobs(progress, records)
        progress = replace(progress, stale=any(each.schedd in stale for each in records.queued))
        found[name] = replace(progress, estimate=_estimate(progress, records, known_from, pool.now))
    return found


def present_stretch(records: Records) -> tuple[list[Ended], datetime | None]:
    """The jobs that have ended since the workflow's last pause, and when it began again."""
    since = min(filter(None, (each.first_submitted_at for each in records.queued)), default=None)
    days = []
    for day in sorted(records.ended, key=lambda day: -day.last_hour):
        if since and hour_of(since) - day.last_hour > PAUSE_HOURS:
            break
        days.append(day)
        since = min(filter(None, (since, day.first_submitted_at)), default=None)
    return days, since


def latest_runs(managers: Sequence[Manager], since: datetime | None) -> list[Manager]:
    """A rescue run counts the nodes that were done before it, so it replaces the run before."""
    latest: dict[object, Manager] = {}
    for each in managers:
        if each.ended_hour is None or since is None or each.ended_hour >= hour_of(since):
            latest[(each.schedd, each.owner, each.log) if each.log else each.pk] = each
    kept = {each.pk for each in latest.values()}
    return [each for each in managers if each.pk in kept or each.ended_hour is None]


def _counted(progress: Progress, records: Records) -> Progress:
    managers = latest_runs(records.managers, progress.since)
    outcomes = Counter[bool | None]()
    for day in records.ended:
        outcomes[day.succeeded] += day.jobs - (day.dag_jobs if managers else 0)
    queued = sum(each.jobs - (each.dag_jobs if managers else 0) for each in records.queued)
    progress = replace(
        progress,
        done=outcomes[True],
        failed=outcomes[False],
        outcome_unknown=outcomes[None],
        left=queued + records.unmaterialized_jobs,
        held_jobs=sum(each.jobs for each in records.queued if each.status == "held"),
        unmaterialized_jobs=records.unmaterialized_jobs,
    )
    if managers:
        return _with_nodes(progress, managers, has_plain_jobs=bool(queued or outcomes.total()))
    if any(each.dag_jobs for each in records.queued):
        return replace(
            progress, why_unknown="DAGMan submits its jobs, so their number is not known."
        )
    if not progress.total:
        return replace(progress, why_unknown="None of its jobs is stored.")
    return progress


def _with_nodes(progress: Progress, managers: Sequence[Manager], has_plain_jobs: bool) -> Progress:
    progress = replace(
        progress,
        unit="nodes and jobs" if has_plain_jobs else "nodes",
        dag_managers=[each.pk for each in reversed(managers)],
    )
    if not has_plain_jobs:  # so any factory is a node
        progress = replace(progress, left=0, unmaterialized_jobs=0)
    counts = Counter[str]()
    for each in managers:
        has_ended = each.ended_hour is not None
        is_final = dags.is_final(each.report, each.status, each.ended_at)
        nodes = dags.nodes_of(each.report, has_ended, is_final, running_now=0)
        if nodes.left is None:
            return replace(progress, why_unknown="DAGMan has not reported its nodes.")
        counts.update(done=nodes.done or 0, failed=nodes.failed or 0)
        counts.update(never_to_run=nodes.never_to_run or 0)
        counts["outcome_unknown" if has_ended else "left"] += nodes.left
    return replace(progress, **{name: getattr(progress, name) + n for name, n in counts.items()})


def _with_unseen_jobs(progress: Progress, records: Records) -> Progress:
    unseen = unseen_jobs(progress.name, records)
    if unseen is None or unseen < progress.unmaterialized_jobs:
        return replace(progress, is_lower_bound=True)
    ended_unseen = unseen - progress.unmaterialized_jobs
    return replace(progress, outcome_unknown=progress.outcome_unknown + ended_unseen)


def _estimate(
    progress: Progress, records: Records, known_from: datetime, now: datetime
) -> Estimate:
    if progress.why_unknown or not progress.left:
        return Estimate()
    if why_not := _obstacle(progress, records):
        return Estimate(why_not=why_not)
    recent: list[Queued | Hour] = [*records.queued, *records.hours]
    # A young workflow's rate counts from its first start.
    starts = [each.first_started_at for each in recent]
    if any(day.last_hour < hour_of(rate_start(now)) for day in records.ended):
        starts.append(progress.since)
    began = min(filter(None, starts), default=None)
    if began and known_from > max(began, rate_start(now)) and _misses_jobs(progress):
        return Estimate(why_not="Some jobs that ended lately may be missing from the history.")
    of_nodes = bool(progress.dag_managers)
    on_slots = sum(each.jobs for each in records.queued if each.status in ON_A_SLOT)
    submitted = max(filter(None, (each.last_submitted_at for each in recent)), default=None)
    pace = Pace(
        left=progress.left - progress.held_jobs,
        running=on_slots - sum(each.status == "running" for each in records.managers),
        ended=progress.ended,
        endings={hour.hour: hour.jobs + hour.nodes * of_nodes for hour in records.hours},
        first_started_at=began,
        last_submitted_at=None if progress.unit == "nodes" else submitted,
    )
    return estimate(pace, now)


def _obstacle(progress: Progress, records: Records) -> str | None:
    if progress.stale:
        return "Its schedd is not answering."
    if progress.held_jobs and progress.dag_managers:
        return "Some of its jobs are held, and other nodes may wait for them."
    if records.sub_dags:
        return "Some of its nodes are whole DAGs, so nodes give no rate."
    return None


def _misses_jobs(progress: Progress) -> bool:
    return bool(progress.is_lower_bound or progress.outcome_unknown or progress.dag_managers)
