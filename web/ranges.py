"""The range of time that a URL asks for: a preset in `span`, or `from` and `to`.

Dates are in the portal's time zone, and both ends are included. `web/range.html` is the picker.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.utils.timezone import localdate, localtime, make_aware
from drf_spectacular.utils import OpenApiParameter

PARAMETERS = ("span", "from", "to")
YEARS = range(1971, 2200)
WEEK, DAY, INSTANT = timedelta(weeks=1), timedelta(days=1), timedelta(microseconds=1)

# These end now.
LENGTHS = {
    "1h": ("Last hour", timedelta(hours=1)),
    "6h": ("Last 6 hours", timedelta(hours=6)),
    "24h": ("Last 24 hours", timedelta(hours=24)),
    "72h": ("Last 72 hours", timedelta(hours=72)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
    "1y": ("Last 365 days", timedelta(days=365)),
}
# These follow the calendar: how many months each has, and how many such periods ago it was.
CALENDAR = {
    "this-month": ("This month", 1, 0),
    "last-month": ("Last month", 1, 1),
    "this-quarter": ("This quarter", 3, 0),
    "last-quarter": ("Last quarter", 3, 1),
    "this-year": ("This year", 12, 0),
    "last-year": ("Last year", 12, 1),
}
LABELS = {span: preset[0] for span, preset in (LENGTHS | CALENDAR).items()}


@dataclass(frozen=True)
class Range:
    start: datetime
    end: datetime  # the first moment that is not in it
    span: str = ""  # its preset, if it is one
    presets: tuple[str, ...] = field(default=(), compare=False)  # what the picker offers
    error: str = field(default="", compare=False)  # why this is not the range that was asked for

    # What choosing another range drops from a page's URL.
    replaces: ClassVar[tuple[str, ...]] = (*PARAMETERS, "page", "ended_within_hours")

    @classmethod
    def of_days(cls, first: date, last: date) -> "Range":
        return cls(midnight(first), midnight(last + DAY))

    @classmethod
    def of_span(cls, span: str, now: datetime) -> "Range":
        if span in LENGTHS:
            end = now.astimezone(UTC) + INSTANT
            return cls(end - LENGTHS[span][1], end, span)
        _, months, ago = CALENDAR[span]
        today = localdate(now)
        first = ((today.year * 12 + today.month - 1) // months - ago) * months
        start, end = (midnight(date(n // 12, n % 12 + 1, 1)) for n in (first, first + months))
        return cls(start, min(end, midnight(today + DAY)), span)

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    @property
    def week_before(self) -> "Range":
        """By the wall clock, as people's work is."""
        start, end = ((localtime(at) - WEEK).astimezone(UTC) for at in (self.start, self.end))
        return Range(start, end)

    @property
    def first_day(self) -> date:
        return localdate(self.start)

    @property
    def last_day(self) -> date:
        return localdate(self.end - INSTANT)

    @property
    def whole_days(self) -> bool:
        return self == replace(self.of_days(self.first_day, self.last_day), span=self.span)

    @property
    def label(self) -> str:
        if self.span:
            return LABELS[self.span]
        if not self.whole_days:
            start, end = localtime(self.start), localtime(self.end)
            return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M %Z}"
        return " to ".join(map(str, sorted({self.first_day, self.last_day})))

    @property
    def query(self) -> dict[str, str]:
        """The parameters that ask another page for the same range."""
        if self.span:
            return {"span": self.span}
        if self.whole_days:
            return {"from": str(self.first_day), "to": str(self.last_day)}
        return {"from": localtime(self.start).isoformat(), "to": localtime(self.end).isoformat()}

    @property
    def buttons(self) -> dict[str, str]:
        return {span: LABELS[span] for span in self.presets if span in LENGTHS}

    @property
    def calendar_presets(self) -> dict[str, str]:
        return {span: LABELS[span] for span in self.presets if span in CALENDAR}


def midnight(day: date) -> datetime:
    """In UTC, so that differences are right across a change of the clocks."""
    return make_aware(datetime.combine(day, time())).astimezone(UTC)


class EndField(forms.Field):
    """A date, which stands for its start or for its end, or a date and time."""

    widget = forms.HiddenInput

    def __init__(self, label: str, *, closes: bool, takes_time: bool) -> None:
        super().__init__(label=label, required=False)
        self.closes, self.takes_time = closes, takes_time

    def to_python(self, value: Any) -> datetime | None:
        if not (text := str(value or "").strip()):
            return None
        try:
            moment = datetime.fromisoformat(text)
            has_time = len(text) > len("2026-03-31")
            if has_time and not self.takes_time:
                raise ValueError
        except ValueError:
            also = ", or a time such as 2026-03-31T14:00" if self.takes_time else ""
            raise ValidationError(f"Give a date such as 2026-03-31{also}.") from None
        if moment.year not in YEARS:
            raise ValidationError(f"It must be in the years {YEARS[0]} to {YEARS[-1]}.")
        if not has_time:
            return midnight(moment.date() + DAY * self.closes)
        return (moment if moment.tzinfo else make_aware(moment)).astimezone(UTC)


class RangeForm(forms.Form):
    """Inherit it to give a form a range. Its fields are hidden, as the picker sets them."""

    presets: ClassVar[tuple[str, ...]] = tuple(LABELS)
    default_span: ClassVar[str] = "24h"
    takes_time: ClassVar[bool] = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["span"] = forms.ChoiceField(
            choices=[(span, LABELS[span]) for span in self.presets],
            required=False,
            widget=forms.HiddenInput,
            error_messages={"invalid_choice": f"Choose one of {', '.join(self.presets)}."},
        )
        self.fields["from"] = EndField("From", closes=False, takes_time=self.takes_time)
        self.fields["to"] = EndField("To", closes=True, takes_time=self.takes_time)

    def clean(self) -> None:
        span, start, end = map(self.cleaned_data.get, PARAMETERS)
        if span and (start or end):
            self.add_error("span", "Give either this, or from and to.")
        elif start and end and end <= start:
            self.add_error("to", "The range must end after it starts.")

    @property
    def names_a_range(self) -> bool:
        return any(map(self.cleaned_data.get, PARAMETERS))

    def range(self, now: datetime) -> Range:
        """Of a valid form. With no `to` it ends now; with no `from` it has the usual length."""
        span, start, end = map(self.cleaned_data.get, PARAMETERS)
        found = self.preset(span or self.default_span, now)
        if start:
            found = Range(start, end or (found.end if start < found.end else start + DAY))
        elif end and self.takes_time:
            found = Range(end - found.length, end)
        elif end:
            last = localdate(end - INSTANT)
            found = Range.of_days(last - (found.last_day - found.first_day), last)
        return replace(found, presets=self.presets)

    def preset(self, span: str, now: datetime) -> Range:
        return Range.of_span(span, now)

    @classmethod
    def for_page(cls, given: Mapping[str, Any], now: datetime) -> Range:
        """For a page with no form of its own. The picker says what was wrong with a bad range."""
        form = cls(given)
        if form.is_valid():
            return form.range(now)
        error = " ".join(f"{name}: {faults[0]}" for name, faults in form.errors.items())
        return replace(cls.for_page({}, now), error=error)

    @classmethod
    def api_parameters(cls) -> list[OpenApiParameter]:
        kind = "A date, or a date and time" if cls.takes_time else "A date"
        return [
            OpenApiParameter(
                "span",
                enum=cls.presets,
                description=f"A preset range. With no range given, it is {cls.default_span}.",
            ),
            OpenApiParameter("from", description=f"{kind}, in the portal's time zone."),
            OpenApiParameter("to", description=f"{kind}. A date is included whole."),
        ]


class DayRangeForm(RangeForm):
    """For figures that are kept by day. The last 7 days are today and the 6 before it."""

    presets = ("7d", "30d", "1y", *CALENDAR)
    default_span = "30d"
    takes_time = False

    def preset(self, span: str, now: datetime) -> Range:
        if span in CALENDAR:
            return Range.of_span(span, now)
        today = localdate(now)
        return replace(Range.of_days(today + DAY - LENGTHS[span][1], today), span=span)
