"""What the API's views share."""

import logging
from copy import copy
from typing import Any

from django.core import exceptions
from django.db import OperationalError
from django.db.models import ProtectedError
from drf_spectacular.utils import OpenApiParameter
from rest_framework import views
from rest_framework.exceptions import PermissionDenied, ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ModelSerializer, Serializer, as_serializer_error

from web.strict import unused_fields

log = logging.getLogger(__name__)

SORT_PARAMETER = OpenApiParameter("sort", description="A field, with `-` in front for descending.")


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """What the apps refuse is a bad request too."""
    if isinstance(error, exceptions.ValidationError):
        error = ValidationError(as_serializer_error(error))
    if isinstance(error, ProtectedError):
        error = ValidationError(f"It is still in use, by {min(map(str, error.protected_objects))}.")
    if isinstance(error, OperationalError):
        log.error("The database failed: %s", error)
        return Response({"detail": "The database failed. /readyz may say why."}, status=503)
    return views.exception_handler(error, context)


def paged(
    view: GenericAPIView[Any], rows: Any, serializer: type[Serializer[Any]] | None = None
) -> Response:
    page = view.paginate_queryset(rows)
    return view.get_paginated_response((serializer or view.get_serializer)(page, many=True).data)


class EditsNeedPermission(GenericAPIView[Any]):
    """Whoever may change the model in the admin may change it here."""

    harmless_actions: tuple[str, ...] = ()

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        action = getattr(self, "action", None)
        if request.method not in SAFE_METHODS and action and action not in self.harmless_actions:
            verb = {"create": "add", "destroy": "delete"}.get(action, "change")
            meta = self.get_queryset().model._meta
            if not request.user.has_perm(f"{meta.app_label}.{verb}_{meta.model_name}"):
                raise PermissionDenied(f"You may not {verb} {meta.verbose_name_plural}.")


class CleanedSerializer(ModelSerializer[Any]):
    """Refuses what the admin would: it runs the model's `clean`, and takes no misspelt field."""

    def to_internal_value(self, data: Any) -> Any:
        if self.parent is None and (faults := unused_fields(self, data)):
            raise ValidationError(faults)
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        model: Any = self.Meta.model
        row = copy(self.instance) or model()
        for name, value in attrs.items():
            if not isinstance(value, list):
                setattr(row, name, value)
        row.clean()
        return attrs


def body(request: Request, serializer: type[Serializer[Any]], instance: Any = None) -> Any:
    """Give the `instance` that is being changed, so that its read-only fields may come back."""
    given = serializer(instance, data=request.data)
    if faults := unused_fields(given, request.data):
        raise ValidationError(faults)
    given.is_valid(raise_exception=True)
    return given.validated_data
