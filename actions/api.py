from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from actions import previews, selection, tasks
from actions.activity.feed import ActivityForm
from actions.activity.serializers import EntrySerializer
from actions.confirmation import require_permission
from actions.filters import ActionFilters, TargetFilters
from actions.kinds import Outcome
from actions.models import Action
from actions.serializers import (
    ActionRequestSerializer,
    ActionSerializer,
    ConfirmationSerializer,
    TargetSerializer,
)
from pools.models import Pool
from web.api import body, paged
from web.forms import valid


class ActionViewSet(viewsets.ReadOnlyModelViewSet[Action]):
    """Confirmed actions on jobs and machines, and your own previews, the newest first."""

    queryset = Action.objects.none()
    serializer_class = ActionSerializer
    filterset_class = ActionFilters

    def get_queryset(self) -> QuerySet[Action]:
        return Action.visible_to(self.request.user).order_by("-pk")

    def check_permissions(self, request: Request) -> None:
        if request.method == "POST" and self.action:
            require_permission(request.user)
        super().check_permissions(request)

    @extend_schema(request=ActionRequestSerializer, responses={201: ActionSerializer})
    def create(self, request: Request) -> Response:
        """Make a preview. Nothing is changed until you confirm it."""
        given = body(request, ActionRequestSerializer)
        pool, wanted = Pool.choose(given["pool"]), given["action"]
        if why := previews.why_no_preview(pool):
            raise ValidationError(why)
        if wanted.machine:
            previews.of_machine(wanted, pool, request.user)
        else:
            previews.of_jobs(wanted, pool, request.user, selection.select(pool, **given["subject"]))
        shown = self.get_serializer(wanted).data
        return Response(shown, status=201, headers={"Location": shown["url"]})

    @extend_schema(
        request=ConfirmationSerializer, responses={202: ActionSerializer, 200: ActionSerializer}
    )
    @action(detail=True, methods=["post"])
    def confirm(self, request: Request, pk: str) -> Response:
        """Start it in the background. A second confirmation does nothing, and gets 200."""
        preview, count = self.get_object(), body(request, ConfirmationSerializer).get("count")
        is_first = tasks.confirm_and_start(preview, request.user, count)
        return Response(self.get_serializer(preview).data, status=202 if is_first else 200)

    @extend_schema(
        parameters=[OpenApiParameter("outcome", enum=Outcome.values), OpenApiParameter("owner")],
        responses=TargetSerializer(many=True),
        filters=False,
    )
    @action(detail=True, filterset_class=None)
    def targets(self, request: Request, pk: str) -> Response:
        """Each job or startd, and what came of it."""
        filters = TargetFilters(request.query_params, self.get_object().targets.order_by("pk"))
        valid(filters.form)
        return paged(self, filters.qs, TargetSerializer)


class ActivityViewSet(viewsets.GenericViewSet[Any]):
    """Actions, pauses, edits and switches, the newest first."""

    queryset = Action.objects.none()
    serializer_class = EntrySerializer

    @extend_schema(parameters=ActivityForm.api_parameters())
    def list(self, request: Request) -> Response:
        return paged(self, valid(ActivityForm(request.query_params)).feed())
