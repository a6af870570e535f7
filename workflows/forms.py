from typing import Any

from django import forms

from pools.models import Pool
from web.filters import sort_choices, sort_rows
from web.templatetags.web import name_in
from workflows.sizing.report import SUMS, Sizing, ranking, sizing_of

SUBJECTS = "owner", "workflow"
DAYS = 7, 1, 30  # the first is the default
DEFAULT_SORT = "-unused_memory_gb_hours"


class SubjectForm(forms.Form):
    by = forms.ChoiceField(choices=[(name, name.capitalize()) for name in SUBJECTS], required=False)

    def clean_by(self) -> str:
        return str(self.cleaned_data["by"] or SUBJECTS[0])


class RankingForm(SubjectForm):
    days = forms.TypedChoiceField(
        label="Ended in the last",
        choices=[(days, f"{days} days" if days > 1 else "24 hours") for days in DAYS],
        coerce=int,
        required=False,
    )
    sort = forms.ChoiceField(
        choices=sort_choices(["name", "unused_memory_share", *SUMS]),
        required=False,
        widget=forms.HiddenInput,
    )

    def rows(self, pool: Pool) -> list[dict[str, Any]]:
        rows = ranking(pool, self.cleaned_data["by"], self.cleaned_data["days"] or DAYS[0])
        return sort_rows(sort_rows(rows, "name"), self.cleaned_data["sort"] or DEFAULT_SORT)


class AdviceForm(SubjectForm):
    name = forms.CharField()

    def sizing(self, pool: Pool) -> Sizing:
        return sizing_of(pool, self.cleaned_data["by"], name_in(self.cleaned_data["name"]))


class ProgressForm(forms.Form):
    name = forms.CharField(required=False)
