"""Sums a pool's totals over a range of days, for the page, the API and the command."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum, Window

from pools.condor import in_batches
from pools.models import Pool
from usage.accounting.credits import Amounts
from usage.accounting.readings import name_id
from usage.accounting.totals import CUTS, cut_for, layer, month_of
from usage.figures import Figure, figures_of
from usage.models import Name, Total

Row = dict[str, Any]

LEADERS = 1_000  # ranked in one query, which serves the count, the chart and the first pages

_SUMS = {f"sum_{name}": Sum(name) for name in Amounts._fields}


@dataclass(frozen=True)
class Report:
    pool: Pool
    first_day: date
    last_day: date
    by: str
    figure: Figure  # that rows are ranked by
    filters: Mapping[str, str | None]  # a name, or None for none, by dimension
    pilots: bool = False

    @property
    def count(self) -> int:
        """Of the names that have any usage."""
        return self._leaders[0][1] if self._leaders else 0

    def ranking(self, stop: int) -> list[int]:
        """The ids of the first names, the largest first."""
        ranked = self._leaders if stop <= LEADERS else self._ranked(stop)
        return [name for name, _ in ranked[:stop]]

    @cached_property
    def total(self) -> Row:
        return figures_of(_amounts(self._in_range([]).aggregate(**_SUMS).values()))

    def rows(self, ids: Sequence[int] | None = None) -> list[Row]:
        """Those of a few names of the ranking, or all."""
        sums = self._in_range([self.by], ids).values(self.by).annotate(**_SUMS)
        found = {name: _amounts(rest) for name, *rest in sums.values_list(self.by, *_SUMS)}
        order = sorted(found, key=lambda name: (-self.figure.amount(found[name]), name))
        names = names_of(order)
        return [{"name": names.get(name)} | figures_of(found[name]) for name in order]

    def over_time(
        self, monthly: bool, ids: Sequence[int] | None = None
    ) -> dict[int, dict[date, int]]:
        """The figure's amounts for each of these names; or else their total, under 0."""
        dimensions = [self.by] if ids else []
        pieces = self._pieces() if monthly else [(False, *self._days)]
        totals = self._totals(dimensions, pieces, ids).values("day", *dimensions)
        series: dict[int, dict[date, int]] = defaultdict(lambda: defaultdict(int))
        for row in totals.annotate(amount=self.figure.total):
            day = date.fromordinal(month_of(row["day"]) if monthly else row["day"])
            series[row.get(self.by, 0)][day] += int(row["amount"])
        return series

    @cached_property
    def _leaders(self) -> list[tuple[int, int]]:
        return self._ranked(LEADERS)

    def _ranked(self, stop: int) -> list[tuple[int, int]]:
        sums = self._in_range([self.by]).values(self.by).annotate(amount=self.figure.total)
        ranked = sums.annotate(names=Window(Count("*"))).order_by("-amount", self.by)
        return list(ranked.values_list(self.by, "names")[:stop])

    @property
    def _days(self) -> tuple[int, int]:
        return self.first_day.toordinal(), self.last_day.toordinal()

    def _pieces(self) -> list[tuple[bool, int, int]]:
        """The range as whole months and the days around them: whether monthly, first and last."""
        first, last = self._days
        months_from = first if month_of(first) == first else month_of(month_of(first) + 31)
        months_to = month_of(last + 1) - 1
        if months_from > months_to:
            return [(False, first, last)]
        around = (False, first, months_from - 1), (False, months_to + 1, last)
        return [(True, months_from, months_to), *(p for p in around if p[1] <= p[2])]

    def _in_range(self, dimensions: list[str], ids: Sequence[int] | None = None) -> QuerySet[Total]:
        return self._totals(dimensions, self._pieces(), ids)

    def _totals(
        self,
        dimensions: list[str],
        pieces: list[tuple[bool, int, int]],
        ids: Sequence[int] | None,
    ) -> QuerySet[Total]:
        cut = cut_for({*dimensions, *self.filters})
        wanted = {key: [name_id(self.pool.pk, name)] for key, name in self.filters.items()}
        if ids is not None:
            wanted[self.by] = list(ids)
        # SQLite has no statistics to choose an index by, so adding 0 hides all but the best one.
        best = ("workflow", "site", "owner") if "workflow" in CUTS[cut] else ("owner", "site")
        indexed = next((key for key in best if key in wanted), None)
        hidden = {f"{key}_id": F(key) + 0 for key in wanted if key != indexed}
        names = {f"{key}{'' if key == indexed else '_id'}__in": own for key, own in wanted.items()}
        which = Q()
        for monthly, first, last in pieces:
            kind = layer(cut, monthly, self.pilots)
            which |= Q(pool=self.pool, layer=kind, day__range=(first, last), **names)
        return Total.objects.alias(**hidden).filter(which)


class RankedRows:
    """A report's rows for paging, which sums only those of the page."""

    def __init__(self, report: Report) -> None:
        self.report = report

    def __len__(self) -> int:
        return self.report.count

    def __getitem__(self, part: slice) -> list[Row]:
        ids = self.report.ranking(part.stop)[part]
        return self.report.rows(ids) if ids else []


def names_of(ids: Iterable[int]) -> dict[int, str]:
    batches = (Name.objects.filter(pk__in=batch) for batch in in_batches(ids))
    return {number: text for names in batches for number, text in names.values_list("pk", "text")}


def has_pilots(pool: Pool) -> bool:
    return Total.objects.filter(pool=pool, layer=layer(0, monthly=True, pilots=True)).exists()


def _amounts(sums: Iterable[Any]) -> Amounts:
    return Amounts(*(int(each or 0) for each in sums))
