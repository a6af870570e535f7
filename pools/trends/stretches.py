"""Readings that follow one another, summed up so that any grouping of them gives the same sum."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

# In a roster's own figures: above zero where members were left out for lack of room.
LEFT_OUT = "left_out"
# Before the name of a member's figure that was unknown. One that is merely missing was zero.
UNKNOWN = "unknown "

# The number of readings that had a figure, and its total, least and greatest value in them.
Tally = tuple[int, float, float, float]


@dataclass(slots=True)
class Stretch:
    """The content of a `TrendPoint`."""

    at: datetime
    lasts_seconds: int
    readings: int
    has_gap: bool
    figures: dict[str, Any]  # each a `Tally`, or the value itself if one reading had it

    @property
    def until(self) -> datetime:
        return self.at + timedelta(seconds=self.lasts_seconds)

    @property
    def size(self) -> float:
        return sum(total for _, total, _, _ in self.tallies().values())

    def tallies(self) -> dict[str, Tally]:
        return {
            name: value if isinstance(value, (list, tuple)) else (1, value, value, value)  # type: ignore[misc]
            for name, value in self.figures.items()
            if value is not None
        }

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = tuple(field.name for field in fields(Stretch))


def merged(stretches: list[Stretch]) -> Stretch:
    """They are in order of time."""
    first, *others = stretches
    if not others:
        return first
    parts = defaultdict(list)
    for stretch in stretches:
        for name, tally in stretch.tallies().items():
            parts[name].append(tally)
    tallies = {}
    for name, own in parts.items():
        counts, totals, lows, highs = zip(*own, strict=True)
        tallies[name] = sum(counts), sum(totals), min(lows), max(highs)
    has_gap = first.has_gap or any(b.has_gap or b.at > a.until for a, b in pairwise(stretches))
    readings = sum(stretch.readings for stretch in stretches)
    lasts_seconds = int((others[-1].until - first.at).total_seconds())
    return Stretch(first.at, lasts_seconds, readings, has_gap, tallies)
