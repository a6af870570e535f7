"""Writes credits to the totals.

A large pool has millions of totals by day and by all four names, which is too many to sum for a
page. So each credit also goes to its month, and to several cuts that tell fewer names apart. A
cut, a length of time and whether it is of pilots make a layer, and a report reads the smallest
layer that can answer it.
"""

from collections.abc import Collection, Sequence
from datetime import date
from functools import lru_cache

from pools.bulk import upsert
from usage.accounting.credits import Amounts, Cell, Credits, Holding, add_to
from usage.models import Rate, Total

DIMENSIONS = ("group", "owner", "workflow", "site")
# The smallest first. A workflow has about one owner, and an owner about one group, so keeping
# those costs few rows. Stored totals refer to a cut by its place here.
CUTS = (
    ("group",),
    ("site",),
    ("group", "owner"),
    ("group", "site"),
    ("group", "owner", "workflow"),
    ("group", "owner", "site"),
    DIMENSIONS,
)

_TOTAL_KEY = ("pool_id", "layer", "day", *DIMENSIONS)
_RATE_KEY = ("meter_id", "since", *Cell._fields)


def cut_for(dimensions: Collection[str]) -> int:
    return next(cut for cut, kept in enumerate(CUTS) if set(dimensions) <= set(kept))


def layer(cut: int, monthly: bool, pilots: bool) -> int:
    return cut * 4 + monthly * 2 + pilots


@lru_cache(maxsize=1024)
def month_of(day: int) -> int:
    return date.fromordinal(day).replace(day=1).toordinal()


def write(pool_id: int, credits: Credits) -> None:
    rates = [
        dict(zip(_RATE_KEY + Holding._fields, (meter, since, *cell, *holding), strict=True))
        for (meter, since, cell), holding in credits.rates.items()
        if any(holding)
    ]
    upsert(Rate, rates, _RATE_KEY, adding=True)
    changes = {key: amounts for key, amounts in _layered(pool_id, credits).items() if any(amounts)}
    columns = _TOTAL_KEY + Amounts._fields
    rows = [dict(zip(columns, (*key, *changes[key]), strict=True)) for key in sorted(changes)]
    upsert(Total, rows, _TOTAL_KEY, adding=True)
    for key, amounts in changes.items():
        if max(amounts) <= 0:  # so all that it had may have been taken back
            Total.objects.filter(*zip(columns, (*key, *Amounts()), strict=True)).delete()


def _layered(pool_id: int, credits: Credits) -> dict[tuple[int, ...], Sequence[int]]:
    rows: dict[tuple[int, ...], Sequence[int]] = {}
    for cut, kept in enumerate(CUTS):
        by_group, by_owner, by_workflow, by_site = (name in kept for name in DIMENSIONS)
        daily: dict[tuple[bool, int, tuple[int, ...]], Sequence[int]] = {}
        for (day, (pilots, group, owner, workflow, site)), amounts in credits.totals.items():
            names = group * by_group, owner * by_owner, workflow * by_workflow, site * by_site
            add_to(daily, (pilots, day, names), amounts)
        for (pilots, day, kept_names), amounts in daily.items():
            rows[pool_id, layer(cut, False, pilots), day, *kept_names] = amounts
            add_to(rows, (pool_id, layer(cut, True, pilots), month_of(day), *kept_names), amounts)
    return rows
