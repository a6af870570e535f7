"""Describes time charts for `charts.js`, and stacked bars for `web/bar.html`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.timezone import localtime


@dataclass(frozen=True)
class Line:
    figure: str
    label: str
    colour: str  # the name of a colour in portal.css
    style: str = "line"  # or "area" or "dashed"


def time_chart(
    points: Sequence[tuple[datetime, dict[str, Any]]],
    lines: Sequence[Line],
    period: tuple[datetime, datetime],
    shade: str | None = None,
    unit: str = "",
) -> dict[str, Any]:
    """A missing figure breaks its line. Times at which figure `shade` is above zero are shaded."""
    return {
        "period": [_wall_clock(moment) for moment in period],
        "times": [_wall_clock(at) for at, _ in points],
        "lines": [
            vars(line) | {"values": [figures.get(line.figure) for _, figures in points]}
            for line in lines
        ],
        "shaded": [bool(figures.get(shade)) for _, figures in points] if shade else [],
        "unit": unit,
    }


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


def _wall_clock(moment: datetime) -> str:
    """Plotly knows no time zones."""
    return f"{localtime(moment):%Y-%m-%d %H:%M:%S}"
