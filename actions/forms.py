from collections import Counter
from typing import Any

from django import forms
from django.http import QueryDict

from actions import selection
from actions.kinds import Kind
from actions.models import Action
from actions.resources import RESOURCES
from actions.selection import Selection
from actions.suggestions import suggestions
from pools.models import Pool
from pools.values import LABEL_LENGTH
from web.several import ListField

MAX_ID = 2**63 - 1
REASON_HELP = "With your name, it goes into the ad and onto the activity page."


class SubjectForm(forms.Form):
    """What another page hands over, in the URL."""

    job = ListField(item=forms.IntegerField(min_value=0, max_value=MAX_ID), required=False)
    filters = forms.CharField(required=False)
    query = forms.UUIDField(required=False)
    held = forms.CharField(required=False)
    machine = forms.CharField(required=False, max_length=LABEL_LENGTH)
    action = forms.ChoiceField(required=False, choices=Kind.choices)

    def selection(self, pool: Pool) -> Selection:
        given = self.cleaned_data
        if given["held"]:
            return selection.held_group(pool, QueryDict(given["held"]))
        return selection.select(pool, given["job"], QueryDict(given["filters"]), given["query"])


class MachineActionForm(forms.ModelForm[Action]):
    kind = forms.ChoiceField(
        label="Action",
        choices=[(kind.value, kind.label) for kind in Kind if kind.is_for_machines],
        widget=forms.RadioSelect,
    )

    class Meta:
        model = Action
        fields = ("kind", "reason")
        help_texts = {"reason": REASON_HELP}  # noqa: RUF012


class JobActionForm(forms.ModelForm[Action]):
    """It offers the actions that apply to some of the jobs, and says to how many."""

    kind = forms.ChoiceField(label="Action", widget=forms.RadioSelect)

    class Meta:
        model = Action
        fields = ("kind", "reason", *RESOURCES)
        help_texts = {  # noqa: RUF012
            "reason": REASON_HELP,
            "priority": "JobPrio: among one owner's jobs, those with a higher one start first.",
        }

    def __init__(self, data: QueryDict | None, chosen: Selection, wanted: str) -> None:
        super().__init__(data)
        statuses = Counter(
            status for jobs in chosen.batches() for status in jobs.values_list("status", flat=True)
        )
        fitting = {
            kind: jobs
            for kind in Kind
            if not kind.is_for_machines and (jobs := sum(statuses[s] for s in kind.statuses))
        }
        self.fields["kind"].choices = [  # type: ignore[attr-defined]
            (kind.value, kind.label + ("" if jobs == statuses.total() else f" ({jobs:,} of them)"))
            for kind, jobs in fitting.items()
        ]
        self.initial["kind"] = wanted
        for name, suggestion in suggestions(chosen).items():
            self.fields[name].help_text = suggestion.evidence
            if suggestion.cure:
                self.initial.update(
                    {name: suggestion.cure, "kind": wanted or Kind.EDIT_AND_RELEASE}
                )

    @property
    def value_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in RESOURCES]

    def clean(self) -> Any:
        """The values are out of sight unless an edit is chosen, and may hold a suggestion."""
        given = super().clean() or {}
        if given.get("kind") and not Kind(given["kind"]).edits:
            given |= dict.fromkeys(RESOURCES)
        return given


class ConfirmationForm(forms.Form):
    count = forms.IntegerField(required=False, error_messages={"invalid": "Type digits only."})
