"""What the API's views share."""

from typing import Any, TypeVar

from django.core import exceptions
from django.forms import BaseForm
from rest_framework import views
from rest_framework.exceptions import ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.response import Response
from rest_framework.serializers import Serializer, as_serializer_error

F = TypeVar("F", bound=BaseForm)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """What the apps refuse is a bad request too."""
    if isinstance(error, exceptions.ValidationError):
        error = ValidationError(as_serializer_error(error))
    return views.exception_handler(error, context)


def checked(form: F) -> F:
    if not form.is_valid():
        raise ValidationError(form.errors)
    return form


def paged(
    view: GenericAPIView[Any], rows: Any, serializer: type[Serializer[Any]] | None = None
) -> Response:
    page = view.paginate_queryset(rows)
    return view.get_paginated_response((serializer or view.get_serializer)(page, many=True).data)
