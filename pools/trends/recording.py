"""Stores readings. One that is stored again replaces itself."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from heapq import nlargest
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

from pools.bulk import upsert
from pools.models import Pool, TrendPoint
from pools.trends import tiers
from pools.trends.stretches import LEFT_OUT, UNKNOWN

POOL_SERIES = "pool"

Figures = Mapping[str, Any]


class Reading(NamedTuple):
    series: str
    at: datetime
    figures: Figures
    member: str = ""
    has_gap: bool = False


def record(pool: Pool, series: str, at: datetime, figures: Figures) -> None:
    record_many(pool, at, {series: figures})


def record_many(pool: Pool, at: datetime, by_series: Mapping[str, Figures]) -> None:
    store(pool, [Reading(series, at, figures) for series, figures in by_series.items()])


def roster_readings(
    series: str, at: datetime, members: Mapping[str, Figures], zeros: Figures
) -> Iterator[Reading]:
    """`zeros` has the figures of a member that has no reading, and those that all share."""
    told = {name: own for name, figures in members.items() if (own := _without_zeros(figures))}
    kept = nlargest(tiers.MOST_MEMBERS, told, key=lambda name: sum(told[name].values()))
    yield Reading(series, at, {**zeros, LEFT_OUT: 1} if len(kept) < len(told) else zeros)
    yield from (Reading(series, at, told[name], name) for name in kept)


def store(pool: Pool, readings: Iterable[Reading], step_seconds: int = 0) -> None:
    """Give `step_seconds` for readings that each stand for a whole step of that length."""
    lasts_seconds = step_seconds or _longest_silence(pool)
    rows = [
        {
            "pool_id": pool.pk,
            "series": reading.series,
            "member": reading.member,
            "at": reading.at.replace(microsecond=0),
            "step_seconds": step_seconds,
            "lasts_seconds": lasts_seconds,
            "readings": 1,
            "has_gap": reading.has_gap,
            "figures": reading.figures,
        }
        for reading in readings
    ]
    upsert(TrendPoint, rows, key=["pool_id", "series", "member", "at"])


def _longest_silence(pool: Pool) -> int:
    """That is not yet a gap. Operators choose how often readings are taken, so the last tell."""
    latest = pool.trend_points.filter(series=POOL_SERIES, member="").order_by("-at")[:6]
    times = [at for at, step in latest.values_list("at", "step_seconds") if not step]
    silence = pool.stale_after
    if len(times) > 3:
        usual = median_low(later - earlier for later, earlier in pairwise(times))
        silence = max(silence, 1.9 * usual)
    return int(silence.total_seconds())


def _without_zeros(figures: Figures) -> dict[str, float]:
    return {
        UNKNOWN + name if value is None else name: value or 1
        for name, value in figures.items()
        if value != 0
    }
