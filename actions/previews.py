"""Works out from what is stored what an action would do, and fixes its targets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from actions.kinds import Kind, Outcome
from actions.models import PREVIEW_LASTS, Access, Action, Target
from actions.resources import RESOURCES
from actions.selection import Selection
from jobs.ads import holds
from jobs.models import Job
from jobs.status import ON_A_SLOT, SCHEDULER
from pools import bulk
from pools.bulk import Row
from pools.condor import in_batches, inspection
from pools.models import Pool, Schedd
from pools.polling.readers import why_left_alone

MAX_PREVIEWS_PER_USER = 20
_COLUMNS = (
    *("schedd", "cluster", "proc", "global_id", "owner", "status", "stamp", "hold_code"),
    *("universe", "cores", "run_seconds", "read_time"),
    *(each.column for each in RESOURCES.values() if each.column),
)


def why_no_preview(pool: Pool) -> str:
    """The sample pool has previews, to show what they are like."""
    return "" if pool.is_sample else Access.to(pool).why_off


def of_jobs(action: Action, pool: Pool, user: Any, selection: Selection) -> Action:
    """`action` is unsaved, and has its kind, reason and values."""
    kind, schedds = Kind(action.kind), {schedd.pk: schedd for schedd in pool.schedds.all()}
    out_of_reach = {pk: _why_out_of_reach(schedd) for pk, schedd in schedds.items()}
    left_out, jobs = Counter(selection.left_out), []
    for batch in selection.batches():
        for job in batch.values(*_COLUMNS):
            if cause := out_of_reach[job["schedd"]] or _why_unfit(kind, job):
                left_out[cause] += 1
            else:
                jobs.append(job)
    action.chosen_by, action.left_out = selection.in_words, _counts("cause", +left_out)
    if not jobs:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in (+left_out).items())
        raise ValidationError(f"There is no job to do that to: {causes or 'none matches'}.")
    action.warnings = [*selection.warnings, *_warnings(action, jobs)]
    replaced = [RESOURCES[name].column for name in action.new_values if RESOURCES[name].column]
    jobs.sort(key=lambda job: (job["schedd"], job["cluster"], job["proc"]))
    targets = [
        {name: job[name] for name in ("cluster", "proc", "global_id", "owner", "status", "stamp")}
        | {"daemon": schedds[job["schedd"]].name, "before": {c: job[c] for c in replaced} or None}
        for job in jobs
    ]
    return _store(action, pool, user, jobs, targets)


def of_machine(action: Action, pool: Pool, user: Any) -> Action:
    if pool.stale:
        raise ValidationError(f"The collector is stale, so nothing is done. {pool.why_stale}")
    action.machine, drains = action.machine.lower(), action.kind == Kind.DRAIN
    reasons: dict[str, str | None] = {}
    for slot in pool.slots.filter(machine=action.machine).order_by("name"):
        startd = inspection.startd_name(slot.name)
        reasons[startd] = reasons.get(startd) or slot.drain_reason
    if not reasons:
        raise ValidationError(f"The collector lists no slot on {action.machine}.")
    targets = [
        {"daemon": name, "status": "draining" if why else "in service", "before": {"reason": why}}
        for name, why in reasons.items()
        if (why is None) == drains
    ]
    if not targets:
        raise ValidationError(f"{action.machine} is {'already' if drains else 'not'} draining.")
    here = Job.objects.filter(schedd__pool=pool, queued=True, node=action.machine)
    running = here.filter(status__in=ON_A_SLOT).values(*_COLUMNS, "slot") if drains else ()
    names = {target["daemon"] for target in targets}
    jobs = [job for job in running if inspection.startd_name(job["slot"]) in names]
    action.chosen_by, action.left_out, action.warnings = f"The machine {action.machine}", [], []
    if drains and any(schedd.stale for schedd in pool.schedds.all()):
        action.warnings.append("A schedd is stale, so jobs other than these may be running here.")
    return _store(action, pool, user, jobs, targets)


def expire(now: datetime) -> None:
    """The record of an action outlasts the list of its jobs."""
    Action.objects.filter(confirmed_at=None, deadline__lt=now - timedelta(days=1)).delete()
    jobs_kept_from = now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    Target.objects.filter(action__confirmed_at__lt=jobs_kept_from).delete()


def _why_out_of_reach(schedd: Schedd) -> str:
    if schedd.stale:
        return f"on {schedd}, which is stale"
    return (
        f"on {schedd}, which is being left alone after time-outs" if why_left_alone(schedd) else ""
    )


def _why_unfit(kind: Kind, job: Row) -> str:
    if job["status"] not in kind.statuses:
        return f"with the status {job['status']}"
    if kind.verb == "release" and job["hold_code"] == holds.SPOOLING:
        return "held until their input has been uploaded"
    return ""


def _warnings(action: Action, jobs: Sequence[Row]) -> Iterator[str]:
    kind = Kind(action.kind)
    if kind == Kind.REMOVE and (managers := sum(job["universe"] == SCHEDULER for job in jobs)):
        yield (
            f"Scheduler-universe jobs, such as DAGMan, among these: {managers:,}. HTCondor removes "
            "a DAG's nodes with it, although they may not be listed here."
        )
    if kind.edits and (running := sum(job["status"] in ON_A_SLOT for job in jobs)):
        yield f"Running jobs among these: {running:,}. They keep their slots until they restart."
    for name, value in action.new_values.items():
        each = RESOURCES[name]
        present = filter(None, (job.get(each.column) for job in jobs))
        if lowered := sum(stored > value * each.column_factor for stored in present):
            yield f"Jobs that now ask for more {each.name} than this, and get less: {lowered:,}."


def _counts(name: str, jobs: Counter[Any]) -> list[Row]:
    return [{name: value, "jobs": count} for value, count in jobs.most_common()]


def _store(
    action: Action, pool: Pool, user: Any, jobs: Sequence[Row], targets: Sequence[Row]
) -> Action:
    now = timezone.now()
    evicted = [job for job in jobs if Kind(action.kind).evicts and job["status"] in ON_A_SLOT]
    timed = [job for job in evicted if None not in (job["cores"], job["run_seconds"])]
    lost = sum(
        job["cores"] * (job["run_seconds"] + max(now.timestamp() - job["read_time"], 0))
        for job in timed
    )
    if untimed := len(evicted) - len(timed):
        action.warnings.append(f"Running jobs whose lost core-hours are unknown: {untimed:,}.")
    action.lost_core_hours = None if untimed and not timed else lost / 3600
    action.pool, action.pool_name, action.user, action.by = pool, pool.name, user, str(user)
    action.jobs, action.running_jobs = len(jobs), len(evicted)
    action.owners = _counts("owner", Counter(job["owner"] for job in jobs))
    action.previewed_at, action.deadline = now, now + PREVIEW_LASTS
    with transaction.atomic():
        action.save()
        common = {"action_id": action.pk, "outcome": Outcome.NOT_TRIED.value}
        for some in in_batches(targets):
            bulk.insert(Target, [target | common for target in some])
        unconfirmed = Action.objects.filter(user=user, confirmed_at=None)
        oldest = unconfirmed.order_by("-pk").values_list("pk", flat=True)[MAX_PREVIEWS_PER_USER:]
        unconfirmed.filter(pk__in=list(oldest)).delete()
    return action
