"""Opens, updates and closes a pool's problems."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F

from pools.claims import save_fields
from pools.models import Pool
from problems.detectors import DETECTORS
from problems.detectors.watch import Finding, Watch
from problems.models import Alert, Channel, Kind, Problem, Thresholds

log = logging.getLogger(__name__)

MAX_OF_A_KIND = 100


def find_problems(pool: Pool) -> None:
    watch = Watch(pool, Thresholds.get())
    found: dict[str, dict[str, Finding]] = {}
    for kind, detect in DETECTORS.items():
        try:
            found[kind] = {finding.subject[:255]: finding for finding in detect(watch)}
        except Exception:
            log.exception("Looking for %s in %s failed", kind, pool)
    with transaction.atomic():
        Thresholds.objects.update(clear_checks=F("clear_checks"))  # a second finder waits here
        known = {(p.kind, p.subject): p for p in pool.problems.filter(ended_at=None)}
        for (kind_name, subject), problem in known.items():
            if kind_name in found and subject not in found[kind_name]:
                _count_clear(problem, watch)
        for kind_name, findings in found.items():
            ranked = sorted(findings.items(), key=lambda item: -(item[1].cores or 0))
            for place, (subject, finding) in enumerate(item for item in ranked if item[1].evidence):
                if (problem_ := known.get((kind_name, subject))) or place < MAX_OF_A_KIND:
                    _store(
                        problem_
                        or Problem(
                            pool=pool, kind=kind_name, subject=subject, started_at=watch.now
                        ),
                        finding,
                    )
    save_fields(pool, checked_at=watch.now)


def expire(now: datetime) -> None:
    old = Problem.objects.filter(
        ended_at__lt=now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    )
    old.exclude(pool__kind=Pool.Kind.DUMP).delete()


def _store(problem: Problem, finding: Finding) -> None:
    fields = {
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


def _count_clear(problem: Problem, watch: Watch) -> None:
    """Missing data closes nothing."""
    from_history = problem.kind in (Kind.BAD_NODE, Kind.HISTORY_GAP, Kind.HELD_SPIKE)
    for schedd in (watch.schedds[pk] for pk in problem.schedds if pk in watch.schedds):
        if schedd.stale or (from_history and schedd.sync.history_error):
            return
    problem.clear_checks += 1
    if problem.clear_checks >= watch.thresholds.clear_checks or watch.pool.is_dump:
        problem.ended_at = watch.now
        _tell(problem)
    problem.save(update_fields=["clear_checks", "ended_at"])


def _tell(problem: Problem) -> None:
    if problem.pool.kind == Pool.Kind.LIVE:
        closed = problem.ended_at is not None
        channels = Channel.objects.filter(enabled=True)
        Alert.objects.bulk_create(
            Alert(channel=c, problem=problem, closed=closed) for c in channels
        )
