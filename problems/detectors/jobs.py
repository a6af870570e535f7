from collections import Counter, defaultdict
from collections.abc import Iterator

from django.db.models import Count, Q, Sum

from checklists.coverage import population
from checklists.models import Checklist
from jobs.ads import holds
from jobs.reports import efficiency, job_counts
from jobs.status import ON_A_SLOT
from pools import trends
from problems.detectors.context import Context, Finding
from problems.diagnosis import nodes
from problems.models import Kind
from web.ranges import Range
from web.templatetags.web import label, percent


def held_spikes(context: Context) -> Iterator[Finding]:
    """An open one lasts while its jobs are still held, however long ago that was."""
    limits, window = context.thresholds, context.now - context.since
    running = sum(counts["running_jobs"] for counts in context.by_schedd.values())
    enough = max(limits.held_jobs, running * limits.held_percent / 100)
    lately = Q(status="held", status_since__gt=context.since) | Q(
        status="removed", ended_at__gt=context.since, hold_pattern__isnull=False
    )
    for code, subject in ((code, holds.words(code)) for code in _hold_codes(context)):
        which = lately
        if problem := context.open.get((Kind.HELD_SPIKE, subject)):
            which |= Q(status="held", status_since__gt=problem.started_at - window)
        held = context.jobs.filter(which, hold_code=code).values_list("workflow", "schedd")
        by_workflow, schedds, cores = Counter[str | None](), set(), 0
        for workflow, schedd, jobs, total in held.annotate(
            Count("pk"), total=Sum("cores", default=0)
        ):
            by_workflow[workflow] += jobs
            schedds.add(schedd)
            cores += total
        if by_workflow.total() >= enough * context.slack(Kind.HELD_SPIKE, subject):
            [(workflow, jobs)] = by_workflow.most_common(1)
            evidence = (
                f"{by_workflow.total():,} jobs were held lately with "
                f"{'no code' if code is None else f'code {code}'}, "
                f"{jobs:,} of them of {label(workflow)}."
            )
            link = context.link("held") if code is None else context.link("held", code=code)
            yield Finding(subject, evidence, link, cores, schedds)


def bad_nodes(context: Context) -> Iterator[Finding]:
    outcomes = nodes.outcomes(context.jobs, context.since)
    for record in nodes.suspects(
        outcomes, context.thresholds, lambda node: context.slack(Kind.BAD_NODE, node)
    ):
        details = nodes.details(
            context.jobs, record, context.since, context.thresholds.window_minutes
        )
        machine = context.pool.machines.filter(name=record.node).first()
        cores = machine.offered_cores if machine else details.largest_job
        yield Finding(
            record.node,
            details.sentence,
            context.link("machine", record.node),
            cores,
            details.schedds,
        )


def stalled_jobs(context: Context) -> Iterator[Finding]:
    stalled = context.queue.filter(progress_state="stalled").values_list("workflow")
    schedds = _running_on(context)
    for workflow, jobs, cores in stalled.annotate(Sum("jobs"), Sum("cores")):
        if jobs >= context.thresholds.stalled_jobs * context.slack(
            Kind.STALLED_JOBS, name := label(workflow)
        ):
            evidence = f"{jobs:,} of its running jobs have stopped reporting progress."
            link = context.link("jobs", workflow=name, progress="stalled")
            yield Finding(name, evidence, link, cores, schedds[workflow])


def low_efficiency(context: Context) -> Iterator[Finding]:
    limits, schedds = context.thresholds, _running_on(context)
    for row in efficiency.groups(efficiency.Scope(context.pool, "running"), "workflow"):
        slack, share = (
            context.slack(Kind.LOW_EFFICIENCY, name := label(row["name"])),
            row["cpu_efficiency"],
        )
        if share is None:
            yield Finding(name)
        elif (
            100 * share * slack < limits.efficiency_percent
            and row["core_hours"] >= limits.efficiency_core_hours * slack
        ):
            evidence = (
                f"Its {row['jobs']:,} running jobs use {percent(share)} of their cores, and have "
                f"wasted {row['wasted_core_hours']:,.0f} core-hours."
            )
            wasted = round((row["running_cores"] or 0) * (1 - share))
            yield Finding(
                name,
                evidence,
                context.link("home", "workflow", name=name),
                wasted,
                schedds[row["name"]],
            )


def fallen_coverage(context: Context) -> Iterator[Finding]:
    pool, opening = context.pool, population.opening_checklist(context.pool)
    day = Range.of_span("24h", context.now)
    answering = [pk for pk, schedd in context.schedds.items() if schedd.polled_at]
    for checklist in Checklist.objects.all():
        if checklist.opens_when and checklist != opening:
            continue
        points = [point.figures for point in trends.points(pool, checklist.series, day)]
        entries = list(checklist.entries.filter(implemented=True, required=True))
        for row in population.measure(entries, population.Selection(pool)):
            attribute = row.entry.attribute
            subject = f"{attribute} in {checklist.name}"
            problem = context.open.get((Kind.COVERAGE_FELL, subject))
            past = [point.get(attribute.lower(), 0) for point in points]
            best = problem.baseline or 0 if problem else max(past, default=0)
            enough = context.thresholds.coverage_drop_points * context.slack(
                Kind.COVERAGE_FELL, subject
            )
            if row.fraction is None:
                yield Finding(subject)
            elif best - 100 * row.fraction >= enough:
                evidence = (
                    f"It was valid on {percent(best / 100)} of jobs, "
                    f"and now on {percent(row.fraction)}."
                )
                link = context.link("attribute", checklist.name, attribute)
                yield Finding(subject, evidence, link, 0, answering, best)


def _hold_codes(context: Context) -> set[int | None]:
    recent = job_counts.rollups_of(context.pool, job_counts.recent_hours(context.pool, 25))
    held = recent.filter(Q(status="held") | Q(hold_pattern__isnull=False))
    return set(held.values_list("hold_code", flat=True).distinct()) - {*holds.BY_REQUEST}


def _running_on(context: Context) -> dict[str | None, set[int]]:
    schedds = defaultdict(set)
    for workflow, schedd in (
        context.queue.filter(status__in=ON_A_SLOT).values_list("workflow", "schedd").distinct()
    ):
        schedds[workflow].add(schedd)
    return schedds
