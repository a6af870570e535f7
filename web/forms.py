"""For filter forms, and the small forms that post and go back to a page."""

from collections.abc import Collection
from types import TracebackType
from typing import TypeVar

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict

from web.strict import unused_parameters

F = TypeVar("F", bound=BaseForm)


def valid(form: F) -> F:
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form


def refuse_unused(form: BaseForm, given: QueryDict, also: Collection[str] = ()) -> None:
    """Makes an error of each parameter in a page's URL that is neither a field nor in `also`."""
    widgets = {name: field.widget for name, field in form.fields.items()}
    lists = [name for name in widgets if getattr(widgets[name], "allow_multiple_selected", False)]
    for name, [fault] in unused_parameters(given, {*form.fields, *also}, lists).items():
        form.add_error(None, f"{name}: {fault}")


class refusals_as_messages:
    def __init__(self, request: HttpRequest) -> None:
        self.request = request

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, ValidationError):
            messages.error(self.request, " ".join(error.messages))
        return isinstance(error, ValidationError)
