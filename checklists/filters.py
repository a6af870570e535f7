from typing import Any

import django_filters
from django import forms

from checklists.coverage import population
from checklists.forms import JOB_CHOICES
from checklists.models import CoverageRollup, Entry
from jobs import shared_values
from jobs.filters import JobFilters, Rows
from pools.condor import VERDICTS
from web.templatetags.web import NO_LABEL

FAILING = "failing"


class CoveredJobFilters(JobFilters):
    """The jobs behind a count of one entry."""

    verdict = django_filters.ChoiceFilter(
        choices=[(name, name.capitalize()) for name in (FAILING, *VERDICTS)],
        empty_label="Any",
        label="Verdict",
    )
    jobs = django_filters.ChoiceFilter(choices=JOB_CHOICES, empty_label=None, label="Jobs")
    by = django_filters.CharFilter(widget=forms.HiddenInput, label="By")

    def __init__(self, *args: Any, entry: Entry, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry = entry
        self.own = ["verdict", "jobs", "by", "ended_within_hours"]
        if self.data.get("by"):  # then `group` is that attribute's value, not an accounting group
            self.own.append("group")
            self.filters["group"] = django_filters.CharFilter(
                widget=forms.HiddenInput, strip=False, label="Group"
            )
        for name in self.own:
            self.filters[name].filter = lambda rows, value: rows  # `narrow` applies them together
        del self.filters["queued"]
        self.form.order_fields(["verdict", "jobs"])

    def narrow(self, rows: Rows) -> Rows:
        names = "verdict", "jobs", "by", "group", "ended_within_hours"
        verdict, jobs, by, group, hours = map(self.form.cleaned_data.get, names)
        failing = self.entry.failing_verdicts
        wanted = failing if verdict == FAILING else [verdict] if verdict else VERDICTS
        selection = population.Selection(self.clock, jobs, hours)
        condition, stored = selection.condition, selection.rollups()

        def evaluations(column: str) -> dict[int, dict[str, Any]]:
            return shared_values.evaluations(stored.values_list(column, flat=True).distinct())

        key = self.entry.key
        ids = [
            pk for pk, each in evaluations("verdicts").items() if each.get(key, [None])[0] in wanted
        ]
        rows = rows.filter(condition, verdicts__in=ids, has_copy=False)
        if not by:
            return rows
        groups = {pk: population.group_of(each, by) for pk, each in evaluations("results").items()}
        return rows.filter(results__in=[pk for pk in groups if (groups[pk] or NO_LABEL) == group])

    def exact_count(self) -> int | None:
        used = set(self.form.changed_data) - {"sort", *self.own}
        if not self.is_valid() or not used <= {"pool", *population.COLUMNS}:
            return None
        return self.count_in(self.narrow(CoverageRollup.objects.all()), used)
