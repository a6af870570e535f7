"""Readings that follow one another, summed up so that any grouping of them gives the same sum."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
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
    tallies, until, has_gap = first.tallies(), first.until, first.has_gap
    for stretch in others:
        has_gap = has_gap or stretch.has_gap or stretch.at > until
        until = stretch.until
        for name, new in stretch.tallies().items():
            if old := tallies.get(name):
                tallies[name] = (
                    old[0] + new[0],
                    old[1] + new[1],
                    min(old[2], new[2]),
                    max(old[3], new[3]),
                )
            else:
                tallies[name] = new
    readings = sum(stretch.readings for stretch in stretches)
    return Stretch(first.at, int((until - first.at).total_seconds()), readings, has_gap, tallies)
