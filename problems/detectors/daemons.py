from collections.abc import Iterator

from django.db.models import Count, Max, Min, Sum
from django.utils.timezone import localtime

from jobs.models import HistoryGap, Rollup
from jobs.status import ON_A_SLOT, ON_THE_SCHEDD
from pools.models import Polled
from problems.detectors.context import Context, Finding
from problems.models import Kind

NO_SHADOW = (*ON_THE_SCHEDD, 9)  # with the grid universe


def stale_collector(context: Context) -> Iterator[Finding]:
    if evidence := _staleness(context.pool):
        yield Finding(context.pool.name, evidence, context.link("machines"), context.pool.cores)


def stale_schedds(context: Context) -> Iterator[Finding]:
    for pk, schedd in context.schedds.items():
        if evidence := _staleness(schedd):
            link = context.link("jobs", schedd=schedd.name, queued="true")
            yield Finding(schedd.name, evidence, link, context.running_cores(pk))


def schedds_near_a_limit(context: Context) -> Iterator[Finding]:
    # Not `context.queue`: a routed job takes up room in the queue beside its copy.
    queued = Rollup.objects.filter(schedd__in=list(context.schedds), queued=True)
    totals = dict(queued.values_list("schedd").annotate(Sum("jobs")))
    by_owner = queued.values_list("schedd", "owner").annotate(total=Sum("jobs")).order_by("total")
    busiest = {schedd: (owner, total) for schedd, owner, total in by_owner}
    shadows = _shadows(context)
    for pk, (owner, owned) in busiest.items():
        schedd = context.schedds[pk]
        limits = schedd.poll_state.limits
        uses = [
            (shadows.get(pk, 0), schedd.max_running, "running", "MAX_JOBS_RUNNING"),
            (totals[pk], limits.get("MAX_JOBS_SUBMITTED"), "queued", "MAX_JOBS_SUBMITTED"),
            (owned, limits.get("MAX_JOBS_PER_OWNER"), f"queued for {owner}", "MAX_JOBS_PER_OWNER"),
        ]
        share = (
            context.thresholds.schedd_limit_percent
            / 100
            * context.slack(Kind.SCHEDD_LIMIT, schedd.name)
        )
        if near := next((use for use in uses if use[1] and use[0] >= share * use[1]), None):
            jobs, limit, how, setting = near
            evidence = f"It has {jobs:,} jobs {how}, and {setting} is {limit:,}."
            link = context.link("jobs", schedd=schedd.name, queued="true")
            yield Finding(schedd.name, evidence, link, context.running_cores(pk), [pk])


def history_gaps(context: Context) -> Iterator[Finding]:
    gaps = HistoryGap.objects.filter(schedd__pool=context.pool, found_at__gt=context.since)
    for pk, start, end, count in (
        gaps.order_by()
        .values_list("schedd")
        .annotate(Min("starts_at"), Max("ends_at"), Count("pk"))
    ):
        name, times = context.schedds[pk].name, "" if count == 1 else f", {count} times"
        evidence = (
            f"Its history did not reach back far enough{times}, so jobs that ended between "
            f"{localtime(start):%b %d %H:%M} and {localtime(end):%H:%M %Z} may be missing."
        )
        yield Finding(name, evidence, context.link("overview", fragment="gaps"), 0, [pk])


def _shadows(context: Context) -> dict[int, int]:
    """What MAX_JOBS_RUNNING limits: the jobs that have a slot, each with its condor_shadow."""
    jobs = context.jobs.filter(queued=True, status__in=ON_A_SLOT, routed_to=None)
    return dict(jobs.exclude(universe__in=NO_SHADOW).values_list("schedd").annotate(Count("pk")))


def _staleness(row: Polled) -> str:
    if not row.stale or not (row.polled_at or row.error):
        return ""
    last = (
        f"last answered at {localtime(row.polled_at):%b %d %H:%M %Z}"
        if row.polled_at
        else "has never answered"
    )
    return f"It {last}: {row.why_stale[:1].lower()}{row.why_stale[1:]}"
