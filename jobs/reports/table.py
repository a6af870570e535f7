"""The columns of a table of jobs, and each user's choice of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from django import forms
from django.db.models import CharField, FloatField, IntegerField

from jobs.columns import COLUMNS
from jobs.filters import JobFilters
from jobs.models import ColumnChoice, Job

DEFAULT = (
    *("status", "workflow", "owner", "site", "node", "cores", "memory_mb"),
    *("run_seconds", "cpu_efficiency", "submitted_at", "ended_at"),
)
# When both are chosen, the first is a second line in the cell of the other.
BENEATH = {
    "owner": "workflow",
    "node": "site",
    "memory_mb": "cores",
    "cpu_efficiency": "run_seconds",
    "ended_at": "submitted_at",
}
OFFERED = [*DEFAULT, *sorted(
    (name for name, column in COLUMNS.items() if column.shown != "nowhere" and name not in DEFAULT),
    key=lambda name: COLUMNS[name].label.lower(),
)]  # fmt: skip


@dataclass(frozen=True)
class TableColumn:
    name: str
    beneath: "TableColumn | None" = None

    @property
    def label(self) -> str:
        return COLUMNS[self.name].label

    @property
    def is_number(self) -> bool:
        return isinstance(Job._meta.get_field(self.name), IntegerField | FloatField)

    @property
    def first_order(self) -> str:
        """Names start with A, efficiency with the worst, and the rest with the most or latest."""
        is_text = isinstance(Job._meta.get_field(self.name), CharField)
        return "" if is_text or self.name == "cpu_efficiency" else "-"

    @property
    def is_sortable(self) -> bool:
        return self.name in JobFilters.base_filters["sort"].columns


def layout(names: Sequence[str]) -> list[TableColumn]:
    lower = {BENEATH[name]: name for name in names if BENEATH.get(name) in names}
    return [
        TableColumn(name, TableColumn(lower[name]) if name in lower else None)
        for name in names
        if name not in lower.values()
    ]


def defaults(lacking: Collection[str]) -> list[str]:
    return [name for name in DEFAULT if name not in lacking]


def chosen_by(user: Any, lacking: Collection[str]) -> list[str]:
    choice = ColumnChoice.objects.filter(user=user).first()
    return [name for name in OFFERED if name in (choice.names if choice else defaults(lacking))]


class ColumnsForm(forms.Form):
    columns = forms.MultipleChoiceField(
        choices=[(name, COLUMNS[name].label) for name in OFFERED],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    reset = forms.BooleanField(required=False)

    @classmethod
    def showing(cls, chosen: list[str], lacking: Collection[str]) -> Self:
        form = cls(initial={"columns": chosen})
        form.fields["columns"].widget.choices = [
            (name, COLUMNS[name].label) for name in OFFERED if name in chosen or name not in lacking
        ]
        return form

    def save(self, user: Any) -> None:
        if self.cleaned_data["reset"]:
            ColumnChoice.objects.filter(user=user).delete()
        else:
            names = self.cleaned_data["columns"]
            ColumnChoice.objects.update_or_create(user=user, defaults={"names": names})
