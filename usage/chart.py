"""Describes a report's stacked bars for `usage/chart.js`."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from django.utils.timezone import localdate

from usage.caveats import Caveats
from usage.report import Report, names_of
from web.templatetags.web import label

COLOURS = ("idle", "running", "other", "stale", "claimed", "held")  # in portal.css
OTHERS_COLOUR = "offered"
DAY = timedelta(days=1)


def stacked_chart(report: Report, monthly: bool, caveats: Caveats) -> dict[str, Any]:
    top = report.ranking(len(COLOURS))
    series, names = report.over_time(monthly, top), names_of(top)
    total = report.over_time(monthly)[0]
    stacks = [
        (label(names.get(name)), colour, series[name])
        for name, colour in zip(top, COLOURS, strict=False)
    ]
    if others := report.count - len(top):
        rest = {day: whole - sum(series[n][day] for n in top) for day, whole in total.items()}
        stacks.append((f"{others:,} more", OTHERS_COLOUR, rest))
    days = sorted(total)
    return {
        "label": report.figure.label,
        "monthly": monthly,
        "period": [
            report.first_day.replace(day=1) if monthly else report.first_day,
            report.last_day,
        ],
        "days": days,
        "stacks": [
            {"label": name, "colour": colour, "values": [report.figure.value(own[d]) for d in days]}
            for name, colour, own in stacks
            if any(own.values())
        ],
        "incomplete": list(_incomplete(report, caveats)),
    }


def _incomplete(report: Report, caveats: Caveats) -> Iterator[tuple[date, date]]:
    """The first and last of each run of days that lack some history."""
    times = [(localdate(gap.starts_at), localdate(gap.ends_at)) for gap in caveats.gaps]
    if caveats.known_from and (known := localdate(caveats.known_from)) >= report.first_day:
        times.append((report.first_day, known))
    runs: list[list[date]] = []
    for first, last in sorted(times):
        if runs and first <= runs[-1][1] + DAY:
            runs[-1][1] = max(runs[-1][1], last)
        else:
            runs.append([first, last])
    return ((max(first, report.first_day), min(last, report.last_day)) for first, last in runs)
