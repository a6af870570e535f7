"""For the small forms that post and go back to a page."""

from types import TracebackType
from typing import TypeVar

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import HttpRequest

F = TypeVar("F", bound=BaseForm)


def valid(form: F) -> F:
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form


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
