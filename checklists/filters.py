from typing import Any

import django_filters
from django import forms

from checklists import measuring
from checklists.forms import JOB_CHOICES
from checklists.models import Entry
from jobs import figures
from jobs.filters import JobFilters, Rows
from pools import answers
from pools.condor.judging import VERDICTS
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
    group = django_filters.CharFilter(widget=forms.HiddenInput, label="Group", strip=False)

    fit_tallies = JobFilters.fit_tallies
    own = ("verdict", "jobs", "by", "group", "ended_within_hours")

    def __init__(self, *args: Any, entry: Entry, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry = entry
        self.fit_tallies |= set(self.own)
        for name in self.own:
            self.filters[name].filter = lambda rows, value: rows  # `narrow` applies them together
        del self.filters["queued"]
        self.form.order_fields(["verdict", "jobs"])

    def narrow(self, rows: Rows) -> Rows:
        verdict, jobs, by, group, hours = (self.form.cleaned_data.get(name) for name in self.own)
        failing = self.entry.failing_verdicts
        wanted = failing if verdict == FAILING else [verdict] if verdict else VERDICTS
        condition = measuring.Selection(self.clock, jobs, hours).condition
        stored = figures.tallies(self.clock).filter(condition).values_list("answers", flat=True)
        key = self.entry.key
        ids = [
            pk
            for pk, results in answers.results(stored.distinct()).items()
            if results.get(key, [None])[0] in wanted
            and (not by or (measuring.group_of(results, by) or NO_LABEL) == group)
        ]
        return rows.filter(condition, answers__in=ids)
