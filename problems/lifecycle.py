"""Opens, updates and closes a pool's problems."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from pools.models import Pool
from problems.detectors import DETECTORS
from problems.detectors.context import Context, Finding
from problems.models import Alert, Channel, Kind, Problem, Thresholds
from problems.severity import grade

log = logging.getLogger(__name__)

MAX_OF_A_KIND = 100


def find_problems(pool: Pool) -> None:
    """A check that fails leaves its problems as they were, and is a problem itself."""
    context = Context(pool, Thresholds.get())
    failures = []
    for kind, detect in DETECTORS.items():
        try:
            _reconcile(kind, list(detect(context)), context)
        except Exception as error:
            log.exception("Looking for %s in %s failed", kind, pool)
            evidence = (
                f"The portal could not look for this kind of problem ({type(error).__name__}), "
                "so there may be some that it does not show. Its log has the details."
            )
            failures.append(
                Finding(kind.value, evidence, context.link("problems", kind=kind.value))
            )
    _reconcile(Kind.FAILED_CHECK, failures, context)
    pool.save_fields(checked_at=context.now)


def expire(now: datetime) -> None:
    """Closed problems are marked on charts, so they are kept for as long."""
    days = max(settings.PORTAL_KEEP_FINISHED_DAYS, settings.PORTAL_KEEP_TREND_DAYS)
    old = Problem.objects.filter(ended_at__lt=now - timedelta(days=days))
    old.exclude(pool__kind=Pool.Kind.DUMP).delete()


@transaction.atomic
def _reconcile(kind: Kind, findings: list[Finding], context: Context) -> None:
    Thresholds.objects.select_for_update().get()  # a second checker waits here
    known = {p.subject: p for p in context.pool.problems.filter(kind=kind, ended_at=None)}
    found = {finding.subject[:255]: finding for finding in findings}
    for subject, problem in known.items():
        if subject not in found:
            _count_clear(problem, context)
    ranked = sorted((s for s in found if found[s].evidence), key=lambda s: -(found[s].cores or 0))
    for place, subject in enumerate(ranked):
        if subject in known or place < MAX_OF_A_KIND:
            new = Problem(pool=context.pool, kind=kind, subject=subject, started_at=context.now)
            _store(known.get(subject, new), found[subject], context.pool)


def _store(problem: Problem, finding: Finding, pool: Pool) -> None:
    severity, reason = grade(Kind(problem.kind), finding.cores, pool.cores)
    fields = {
        "severity": severity,
        "severity_reason": reason,
        "evidence": finding.evidence,
        "cores": finding.cores,
        "schedds": sorted(finding.schedds),
        "baseline": finding.baseline,
        "clear_checks": 0,
    }
    if problem.pk:
        Problem.objects.filter(pk=problem.pk).update(**fields)
        return
    vars(problem).update(fields, link=str(finding.link))
    problem.save()
    _tell(problem)


def _count_clear(problem: Problem, context: Context) -> None:
    """Missing data closes nothing."""
    from_history = problem.kind in (Kind.BAD_NODE, Kind.HISTORY_GAP, Kind.HELD_SPIKE)
    for schedd in (context.schedds[pk] for pk in problem.schedds if pk in context.schedds):
        if schedd.stale or (from_history and schedd.poll_state.history_error):
            return
    problem.clear_checks += 1
    if problem.clear_checks >= context.thresholds.clear_checks or context.pool.is_dump:
        problem.ended_at = context.now
        _tell(problem)
    problem.save(update_fields=["clear_checks", "ended_at"])


def _tell(problem: Problem) -> None:
    if problem.pool.kind == Pool.Kind.LIVE:
        closed = problem.ended_at is not None
        channels = Channel.objects.filter(enabled=True)
        Alert.objects.bulk_create(
            Alert(channel=c, problem=problem, closed=closed) for c in channels
        )
