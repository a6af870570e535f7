"""The record of what cycles decided, and of when queues were throttled."""

from collections import Counter
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import OuterRef, Subquery

from queues.models import Queue, State, Worker
from throttling.board import Standing
from throttling.models import Episode, LoggedDecision

KEEP_DECISIONS_DAYS = 7
_OUTCOME = ("dry_run", "wanted", "allowed", "submitted", "stopped", "reason", "error")


def latest_decisions() -> dict[int, LoggedDecision]:
    newest = Queue.objects.annotate(
        newest=Subquery(LoggedDecision.objects.filter(queue=OuterRef("pk")).values("pk")[:1])
    )
    return {
        row.queue_id: row for row in LoggedDecision.objects.filter(pk__in=newest.values("newest"))
    }


def record(last: LoggedDecision | None, new: LoggedDecision) -> LoggedDecision:
    if last and new.submitted == 0 and all(getattr(last, n) == getattr(new, n) for n in _OUTCOME):
        last.at, last.cycles = new.at, last.cycles + 1
        last.save(update_fields=["at", "cycles"])
        return last
    new.save()
    return new


def complete(decision: LoggedDecision, workers: list[Worker]) -> None:
    """Add what came of the submission."""
    stored = Worker.objects.filter(pk__in=[worker.pk for worker in workers])
    decision.submitted = stored.exclude(cluster=None).count()
    failures = Counter(stored.filter(cluster=None).values_list("state", "message"))
    notes = [
        f"{count:,} {'not confirmed' if state == State.PENDING else state}: {message}"
        for (state, message), count in failures.most_common(2)
    ]
    decision.reason = "; ".join(filter(None, [*notes, decision.reason]))
    decision.stopped = not decision.submitted
    decision.save(update_fields=["submitted", "reason", "stopped"])


def record_episodes(standings: list[Standing], now: datetime) -> None:
    throttled = {s.queue.pk: s.decision.reason for s in standings if s.decision.throttled}
    under_way = Episode.objects.filter(ended_at=None)
    under_way.exclude(queue__in=throttled).update(ended_at=now)
    known = set(under_way.values_list("queue", flat=True))
    Episode.objects.bulk_create(
        Episode(queue_id=pk, started_at=now, reason=reason)
        for pk, reason in throttled.items()
        if pk not in known
    )


def expire(now: datetime) -> None:
    """Episodes are marked on charts, so they are kept for as long."""
    days = max(settings.PORTAL_KEEP_FINISHED_DAYS, settings.PORTAL_KEEP_TREND_DAYS)
    Episode.objects.filter(ended_at__lt=now - timedelta(days=days)).delete()
    LoggedDecision.objects.filter(at__lt=now - timedelta(days=KEEP_DECISIONS_DAYS)).delete()
