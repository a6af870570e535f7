"""Describes time charts for `charts.js`, and stacked bars for `web/bar.html`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from django.http import QueryDict
from django.utils.timezone import localtime

from web import ranges
from web.ranges import WEEK, Range, RangeForm

PARAMETERS = (*ranges.PARAMETERS, "compare")  # of any page that has a `ChartPanel`
STALE = "stale_schedds"  # a time at which this figure is above zero is shaded
LONG = timedelta(days=180)  # such a range is read once, together with its week before


class Point(NamedTuple):
    """One reading, or the mean of several. A missing figure breaks its line."""

    at: datetime
    figures: dict[str, Any]
    extremes: Mapping[str, tuple[float, float]] = MappingProxyType({})  # of those that varied
    incomplete: Collection[str] = ()  # the figures that went unread for a part of its time

    def of(self, name: str) -> "Point":
        """With just one figure."""
        return Point(
            self.at,
            {name: self.figures[name]} if name in self.figures else {},
            {name: self.extremes[name]} if name in self.extremes else {},
            [name] if name in self.incomplete else [],
        )


Source = Callable[[Range], Sequence[Point]]


@dataclass(frozen=True)
class Line:
    figure: str
    label: str
    colour: str  # the name of a colour in portal.css
    style: str = "line"  # or "area" or "dashed"
    scale: float = 1


@dataclass(frozen=True)
class Chart:
    title: str
    lines: Sequence[Line]
    unit: str = ""


class ChartPanel:
    """The charts of `web/charts.html`, over the range that the URL asks for."""

    def __init__(self, given: QueryDict, now: datetime, period: Range | None = None) -> None:
        self.range = period or RangeForm.for_page(given, now)
        self.compares = given.get("compare") == "week"
        self.drawn: dict[str, dict[str, Any]] = {}
        self.is_empty = True

    def add(self, source: Source, charts: Sequence[Chart]) -> Self:
        points, earlier = self._read(source)
        times, earlier_times = _times(points), _times(earlier, WEEK)
        for chart in charts:
            drawn = _described(chart, points, times, (self.range.start, self.range.end))
            drawn["earlier"] = {
                "times": earlier_times,
                "values": [_values(line, earlier) for line in chart.lines],
            }
            drawn["is_empty"] = not any(
                point.figures.get(line.figure) is not None
                for line in chart.lines
                for point in (*points, *earlier)
            )
            self.drawn[chart.title] = drawn
        self.is_empty &= not any(point.figures for point in (*points, *earlier))
        return self

    def _read(self, source: Source) -> tuple[Sequence[Point], Sequence[Point]]:
        now, before = self.range, self.range.week_before
        if not self.compares:
            return source(now), []
        if now.length < LONG:
            return source(now), source(before)
        both = source(Range(before.start, now.end))
        return [p for p in both if p.at >= now.start], [p for p in both if p.at < before.end]

    @property
    def is_shaded(self) -> bool:
        return any(any(chart["shaded"]) for chart in self.drawn.values())

    @property
    def has_extremes(self) -> bool:
        return any("lows" in line for chart in self.drawn.values() for line in chart["lines"])


def time_chart(points: Sequence[Point], lines: Sequence[Line]) -> dict[str, Any]:
    """One that stands alone in `web/chart.html`, and covers just its points."""
    return _described(Chart("", lines), points, _times(points), (points[0].at, points[-1].at))


def bar_segments(parts: Sequence[tuple[str, float | None]]) -> list[dict[str, Any]]:
    """Colour names with amounts, as offsets and widths in per cent."""
    total = sum(amount or 0 for _, amount in parts)
    segments, offset = [], 0.0
    for colour, amount in parts:
        if amount:
            width = 100 * amount / total
            segments.append({"colour": colour, "x": f"{offset:.2f}", "width": f"{width:.2f}"})
            offset += width
    return segments


def wall_clock(moment: datetime, later: timedelta = timedelta()) -> str:
    """Plotly knows no time zones."""
    return (localtime(moment) + later).isoformat(" ")[:19]


def _times(points: Sequence[Point], later: timedelta = timedelta()) -> list[str]:
    return [wall_clock(point.at, later) for point in points]


def _described(
    chart: Chart, points: Sequence[Point], times: list[str], period: tuple[datetime, datetime]
) -> dict[str, Any]:
    names = {line.figure for line in chart.lines}
    return {
        "period": [wall_clock(moment) for moment in period],
        "times": times,
        "lines": [_line(line, points) for line in chart.lines],
        "shaded": [
            int(bool(point.figures.get(STALE)) or not names.isdisjoint(point.incomplete))
            for point in points
        ],
        "unit": chart.unit,
    }


def _line(line: Line, points: Sequence[Point]) -> dict[str, Any]:
    values = _values(line, points)
    described = vars(line) | {"values": values}
    extremes = [point.extremes.get(line.figure) for point in points]
    if any(extremes):
        for side, name in enumerate(("lows", "highs")):
            described[name] = [
                both[side] * line.scale if both else value
                for both, value in zip(extremes, values, strict=True)
            ]
    return described


def _values(line: Line, points: Sequence[Point]) -> list[float | None]:
    values = (point.figures.get(line.figure) for point in points)
    return [value and value * line.scale for value in values]
