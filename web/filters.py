"""The parts of a filter set. One set serves a list's page, its CSV and its API."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import django_filters
from django import forms
from django.db.models import F, Model, QuerySet
from drf_spectacular.utils import extend_schema_field

from web.ranges import EndField


class StrictBooleanField(forms.TypedChoiceField):
    """Django's own would take a misspelt value as no filter at all."""

    def __init__(self, *, yes: str = "Yes", no: str = "No", **kwargs: Any) -> None:
        choices = [("", "Any"), ("true", yes), ("false", no)]
        super().__init__(choices=choices, coerce="true".__eq__, empty_value=None, **kwargs)

    def to_python(self, value: Any) -> str | None:
        word = str(value or "").lower()
        return {"1": "true", "0": "false"}.get(word, word)


@extend_schema_field(bool)
class YesNoFilter(django_filters.Filter):
    field_class = StrictBooleanField


@extend_schema_field(int)
class WholeNumberFilter(django_filters.Filter):
    field_class = forms.IntegerField


class NameOrPartFilter(django_filters.CharFilter):
    """Rows of the `named` object that has this name; if none has, of those that contain it."""

    def __init__(self, field_name: str, named: type[Model], label: str) -> None:
        super().__init__(field_name, label=label, help_text="A name, or a part of some names.")
        self.named: Any = named

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        if not value:
            return qs
        lookup = "exact" if self.named.objects.filter(name=value).exists() else "icontains"
        return qs.filter(**{f"{self.field_name}__{lookup}": value})


class _DayField(EndField):
    widget = forms.DateInput({"type": "date"})  # type: ignore[assignment]

    def __init__(self, *, label: str, closes: bool, help_text: str, required: bool) -> None:
        super().__init__(label, closes=closes, takes_time=False)
        self.help_text = help_text


@extend_schema_field(date)
class DayFilter(django_filters.Filter):
    """The first day of a range, or with `closes` its last."""

    field_class = _DayField

    def __init__(self, column: str, label: str, closes: bool = False) -> None:
        help_text = "A date in the portal's time zone. That day is included."
        lookup = "lt" if closes else "gte"
        super().__init__(column, lookup, label=label, closes=closes, help_text=help_text)


def sort_choices(names: Sequence[str]) -> list[tuple[str, str]]:
    return [(sign + name, sign + name) for name in names for sign in ("", "-")]


class SortFilter(django_filters.ChoiceFilter):
    """`name` or `-name`. Unknown values come last either way, and ties keep one order."""

    def __init__(self, *names: str, **columns: Sequence[str]) -> None:
        self.columns = {name: [name] for name in names} | columns
        super().__init__(choices=sort_choices(list(self.columns)), widget=forms.HiddenInput)

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        return sorted_by(qs, self.columns[value.lstrip("-")], value[0] == "-") if value else qs


def sorted_by(rows: QuerySet[Any], columns: Sequence[str], descending: bool) -> QuerySet[Any]:
    def order(column: str) -> Any:
        nullable = column != "id" and rows.model._meta.get_field(column).null
        direction = F(column).desc if descending else F(column).asc
        return direction(nulls_last=nullable or None)

    return rows.order_by(*map(order, [*columns, "id"]))


def sort_rows(rows: list[dict[str, Any]], sort: str) -> list[dict[str, Any]]:
    """`SortFilter`'s order, for rows that are not in the database."""
    column = sort.lstrip("-")
    known = sorted(
        (r for r in rows if r.get(column) is not None),
        key=lambda r: r[column],
        reverse=sort[0] == "-",
    )
    return known + [row for row in rows if row.get(column) is None]


class Filters(django_filters.FilterSet):
    def exact_count(self) -> int | None:
        """The number of rows, where a rollup can tell it without counting them."""
        return None
