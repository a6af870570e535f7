"""Figures over time. Old points are thinned by dropping them, so each one left was really seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Any

from django.conf import settings
from django.db.models import Max, Q

from pools.bulk import upsert
from pools.models import Pool, TrendPoint

# Seconds between points, and the days for which points that close together are kept.
STEPS = {0: 1, 600: 7, 3600: 60, 6 * 3600: None}


@dataclass(frozen=True)
class Span:
    label: str
    length: timedelta
    step_seconds: int


SPANS = {
    "1h": Span("1 hour", timedelta(hours=1), 0),
    "6h": Span("6 hours", timedelta(hours=6), 0),
    "24h": Span("24 hours", timedelta(hours=24), 600),
    "72h": Span("72 hours", timedelta(hours=72), 600),
    "7d": Span("7 days", timedelta(days=7), 3600),
    "30d": Span("30 days", timedelta(days=30), 3600),
    "1y": Span("1 year", timedelta(days=365), 6 * 3600),
}
DEFAULT_SPAN = "24h"

Point = tuple[datetime, dict[str, Any]]


def span_named(name: str | None) -> Span:
    return SPANS.get(name or "", SPANS[DEFAULT_SPAN])


def record(pool: Pool, series: str, at: datetime, figures: Mapping[str, Any]) -> None:
    record_many(pool, at, {series: figures})


def record_many(pool: Pool, at: datetime, by_series: Mapping[str, Mapping[str, Any]]) -> None:
    at = at.replace(microsecond=0)
    # Every step has a first point, and that is the only one that matters for the step.
    earlier = pool.trend_points.filter(
        series__in=list(by_series),
        step_seconds__in=[step for step in STEPS if step],
        at__range=(at - timedelta(seconds=max(STEPS)), at - timedelta(seconds=1)),
    )
    previous = dict(earlier.values_list("series").annotate(Max("at")))
    rows = [
        {
            "pool_id": pool.pk,
            "series": series,
            "at": at,
            "step_seconds": step_opened(previous.get(series), at),
            "figures": figures,
        }
        for series, figures in by_series.items()
    ]
    upsert(TrendPoint, rows, key=["pool_id", "series", "at"])


def step_opened(previous: datetime | None, at: datetime) -> int:
    """The longest step in which a point at `at` is the first."""
    return max(
        step
        for step in STEPS
        if not step or not previous or previous.timestamp() // step != at.timestamp() // step
    )


def points(pool: Pool, series: str, span: Span) -> list[Point]:
    """Oldest first. Where nothing was recorded for a while, a point with no figures says so."""
    recent = pool.trend_points.filter(series=series, at__gte=pool.now - span.length)
    rows = recent.order_by("at").values_list("at", "figures")
    found = list(rows.filter(step_seconds__gte=span.step_seconds))
    if (newest := rows.last()) and newest not in found[-1:]:
        found.append(newest)
    return with_gaps(found, max(timedelta(seconds=1.9 * span.step_seconds), pool.stale_after))


def with_gaps(found: list[Point], longest_silence: timedelta) -> list[Point]:
    # Points are as far apart as the statistics task's interval, which operators can change.
    if len(found) > 3:
        usual = median_low(later[0] - earlier[0] for earlier, later in pairwise(found))
        longest_silence = max(longest_silence, 1.9 * usual)
    result: list[Point] = []
    for at, figures in found:
        if result and at - result[-1][0] > longest_silence:
            result.append((result[-1][0] + (at - result[-1][0]) / 2, {}))
        result.append((at, figures))
    return result


def thin(now: datetime) -> None:
    expired = Q(at__lt=now - timedelta(days=settings.PORTAL_KEEP_TREND_DAYS))
    for step, days in STEPS.items():
        if days:
            expired |= Q(step_seconds=step, at__lt=now - timedelta(days=days))
    TrendPoint.objects.filter(expired).exclude(pool__kind=Pool.Kind.DUMP).delete()
