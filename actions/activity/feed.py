"""All the sources as one list, which reads only the records of the page that is shown."""

from collections.abc import Iterator, Sequence
from typing import Any

from django import forms
from django.db.models import F, Value
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter

from actions.activity.sources import Entry, Source, Topic, sources
from web.ranges import Range, RangeForm


class Feed:
    """As much of a list as a paginator needs."""

    def __init__(self, chosen: Sequence[Source], period: Range, by: str) -> None:
        self._sources = chosen
        first, *others = (
            source.rows.order_by()
            .annotate(time=F(source.time_field), person=F(source.user_field), source=Value(number))
            .filter(time__gte=period.start, time__lt=period.end, **{"person": by} if by else {})
            .annotate(row=F("pk"))
            .values_list("time", "person", "source", "row")
            for number, source in enumerate(chosen)
        )
        self._index = first.union(*others, all=True).order_by("-time", "source", "-row")

    def count(self) -> int:
        return int(self._index.count())

    def __getitem__(self, part: slice) -> list[Entry]:
        return [self._entry(*row) for row in self._index[part]]

    def __iter__(self) -> Iterator[Entry]:
        return (self._entry(*row) for row in self._index)

    def _entry(self, time: Any, person: str | None, number: int, pk: int) -> Entry:
        source = self._sources[number]
        described = source.describe(source.rows.get(pk=pk))
        described["why"] = described["why"] or None
        return Entry(time, person or None, source.topic, **described)


class ActivityForm(RangeForm):
    presets = ("24h", "7d", "30d", "1y")
    default_span = "30d"

    topic = forms.ChoiceField(required=False, choices=[("", "Everything"), *Topic.choices])
    by = forms.CharField(required=False, label="Person")

    def feed(self) -> Feed:
        topic, by = self.cleaned_data["topic"], self.cleaned_data["by"]
        chosen = [source for source in sources() if topic in ("", source.topic)]
        return Feed(chosen, self.range(timezone.now()), by)

    @classmethod
    def api_parameters(cls) -> list[OpenApiParameter]:
        return [
            OpenApiParameter("topic", enum=Topic.values),
            OpenApiParameter("by", description="A user's name."),
            *super().api_parameters(),
        ]
