from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from checklists.coverage import population
from checklists.models import Checklist, Entry
from jobs.filters import MAX_HOURS
from pools.models import Pool
from pools.validators import validate_attribute_name

JOB_CHOICES = [("queued", "Queued"), ("finished", "Finished"), ("all", "Queued and finished")]


def hours_field(label: str) -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=MAX_HOURS, label=label)


class ChecklistField(forms.ModelChoiceField[Checklist]):
    def label_from_instance(self, obj: Checklist) -> str:
        """A copy of a checklist has the title of its original."""
        shared = Checklist.objects.filter(title=obj.title).exclude(pk=obj.pk).exists()
        return f"{obj.title} ({obj.name})" if obj.title and shared else str(obj)


def checklist_field() -> ChecklistField:
    return ChecklistField(
        Checklist.objects.all(),
        to_field_name="name",
        required=False,
        empty_label=None,
        error_messages={"invalid_choice": "There is no checklist of that name."},
    )


class CoverageForm(forms.Form):
    """What to measure, for pages, the API and the command."""

    checklist = checklist_field()
    jobs = forms.ChoiceField(choices=JOB_CHOICES, required=False)
    submitted_within_hours = hours_field("Submitted within (h)")
    ended_within_hours = hours_field("Ended within (h)")

    def __init__(self, pool: Pool, data: Any) -> None:
        super().__init__(data)
        self.pool = pool

    def clean_checklist(self) -> Checklist:
        checklist = self.cleaned_data["checklist"] or population.opening_checklist(self.pool)
        if checklist is None:
            raise ValidationError("There is no checklist. Add one under Settings.")
        return checklist

    def clean_ended_within_hours(self) -> int | None:
        hours: int | None = self.cleaned_data["ended_within_hours"]
        if hours and self.cleaned_data.get("jobs") == "queued":
            raise ValidationError("Queued jobs have not ended. Choose finished jobs, or all.")
        return hours

    @property
    def chosen(self) -> Checklist:
        checklist: Checklist = self.cleaned_data["checklist"]
        return checklist

    @property
    def entries(self) -> list[Entry]:
        return list(self.chosen.entries.all())

    @property
    def selection(self) -> population.Selection:
        names = "jobs", "ended_within_hours", "submitted_within_hours"
        return population.Selection(self.pool, *(self.cleaned_data[name] for name in names))

    def dimension(self, name: str | None) -> str | None:
        """The stored one that `name` means."""
        found = population.dimension(self.chosen, name) if name else None
        if name and not found:
            raise ValidationError(
                f"Compare by one of {', '.join(population.dimensions(self.chosen))}."
            )
        return found


class DeployedForm(forms.Form):
    attribute = forms.CharField(
        max_length=200,
        validators=[validate_attribute_name],
        widget=forms.TextInput(attrs={"list": "attributes", "autofocus": True}),
    )
    checklist = checklist_field()
    submitted_within_hours = hours_field("Only jobs submitted within (hours)")


class ImportForm(forms.Form):
    name = forms.SlugField(
        required=False,
        max_length=50,
        help_text="A new checklist, or one to update. A file brings its own, unless you give one.",
    )
    text = forms.CharField(
        required=False,
        strip=False,
        label="Markdown table",
        widget=forms.Textarea(
            attrs={"placeholder": "| Name | Implemented already? | Description |"}
        ),
        help_text="Sets what is declared, and keeps the rules of entries that exist.",
    )
    file = forms.FileField(
        required=False, label="Or a file", help_text="An exported checklist, or Markdown."
    )
    replace = forms.BooleanField(
        required=False, label="Let an exported file replace the checklist of its name"
    )
