from functools import cached_property
from typing import Any

from django import forms

from pools.models import Pool
from pools.values import LABEL_LENGTH
from usage.accounting.totals import DIMENSIONS
from usage.figures import FIGURES
from usage.report import Report
from web.ranges import DayRangeForm, Range
from web.templatetags.web import NO_LABEL, name_in

DEFAULTS = {"by": "owner", "figure": "core_hours", "kind": "jobs"}
MOST_DAILY_BARS = 120  # unless days are asked for


def _name_field() -> forms.CharField:
    return forms.CharField(
        max_length=LABEL_LENGTH,
        required=False,
        strip=False,
        widget=forms.HiddenInput,
        help_text=f"Only the usage under this name, or under {NO_LABEL}.",
    )


class ReportForm(DayRangeForm):
    by = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in DIMENSIONS],
        required=False,
        help_text="What the rows are. The default is owner.",
    )
    figure = forms.ChoiceField(
        choices=[(name, figure.label) for name, figure in FIGURES.items()],
        required=False,
        help_text="The rows with most of this come first. The default is core_hours.",
    )
    kind = forms.ChoiceField(
        label="Of",
        choices=[("jobs", "Jobs"), ("pilots", "Pilots")],
        required=False,
        help_text="Pilots are never added to the jobs that run in them. The default is jobs.",
    )
    group, owner, workflow, site = (_name_field() for _ in DIMENSIONS)

    def __init__(self, pool: Pool, given: Any) -> None:
        chosen = {name: value for name, value in given.items() if value not in (None, "")}
        super().__init__(DEFAULTS | chosen)
        self.pool = pool

    @cached_property
    def period(self) -> Range:
        return self.range(self.pool.now)

    @cached_property
    def report(self) -> Report:
        data = self.cleaned_data
        return Report(
            self.pool,
            self.period.first_day,
            self.period.last_day,
            data["by"],
            FIGURES[data["figure"]],
            {key: name_in(data[key]) for key in DIMENSIONS if data[key]},
            pilots=data["kind"] == "pilots",
        )


class PageForm(ReportForm):
    step = forms.ChoiceField(
        label="A bar for each",
        choices=[("", "Automatic"), ("day", "Day"), ("month", "Month")],
        required=False,
    )

    @property
    def is_monthly(self) -> bool:
        if step := self.cleaned_data["step"]:
            return bool(step == "month")
        return self.period.length.days > MOST_DAILY_BARS
