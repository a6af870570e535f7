from typing import Any

from django import forms

from pools.validators import split_names
from queries.models import Over
from queries.validators import ConstraintError, validate_columns, validate_constraint


def _completing(field: str, example: str) -> forms.TextInput:
    """The page has a list for each such input, which it fills as one types."""
    attributes = {"list": f"{field}-names", "autocomplete": "off", "spellcheck": "false"}
    return forms.TextInput(attributes | {"autocapitalize": "off", "placeholder": f"e.g. {example}"})


class NamesField(forms.Field):
    default_validators = [validate_columns]  # noqa: RUF012

    def to_python(self, value: str | None) -> list[str]:
        return split_names(value or "")


class QueryForm(forms.Form):
    over = forms.ChoiceField(label="Look in", choices=Over.choices, required=False)
    constraint = forms.CharField(
        required=False,
        validators=[validate_constraint],
        widget=_completing("constraint", "JobStatus == 5 && RequestMemory > 2000"),
    )
    attributes = NamesField(
        label="Attributes to show",
        required=False,
        widget=_completing("attributes", "Owner HoldReason"),
    )
    group_by = NamesField(
        label="Group and count by", required=False, widget=_completing("group_by", "Owner")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Above a result, an example would pass for a part of its query.
        for field in self.fields.values() if self.is_bound else ():
            field.widget.attrs.pop("placeholder", None)

    def clean_over(self) -> str:
        return str(self.cleaned_data["over"] or Over.QUEUE)

    @property
    def terms(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in QueryForm.base_fields}

    @property
    def marked_constraint(self) -> tuple[str, str, str] | None:
        errors = self.errors.as_data().get("constraint", [])
        return next((error.parts for error in errors if isinstance(error, ConstraintError)), None)


class SaveForm(QueryForm):
    name = forms.CharField(max_length=100)
    shared = forms.BooleanField(required=False)
