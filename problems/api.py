from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.models import Job
from pools import selection
from pools.api import accepted
from pools.serializers import QuestionSerializer
from problems import serializers
from problems.diagnosis.node_report import node_report
from problems.filters import ProblemFilters
from problems.forms import AcknowledgeForm, HeldForm, IdleForm
from problems.models import Problem
from web.api import EditsNeedPermission, body, paged
from web.forms import valid


class ProblemViewSet(EditsNeedPermission, viewsets.ReadOnlyModelViewSet[Any]):
    """Open problems, by cores affected. `open=false` gives the closed ones."""

    queryset = Problem.objects.prefetch_related("pool", "acknowledgements__by")
    serializer_class = serializers.ProblemSerializer
    filterset_class = ProblemFilters

    def filter_queryset(self, queryset: Any) -> Any:
        unasked = self.action == "list" and not self.request.query_params.get("open")
        return super().filter_queryset(queryset.filter(ended_at=None) if unasked else queryset)

    @extend_schema(request=serializers.AcknowledgeSerializer)
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, pk: str) -> Response:
        form = valid(AcknowledgeForm(body(request, serializers.AcknowledgeSerializer)))
        form.apply(problem := self.get_object(), request.user)
        return Response(self.get_serializer(self.get_queryset().get(pk=problem.pk)).data)


class HeldViewSet(viewsets.GenericViewSet[Job]):
    """Held jobs, and those removed on hold, by code and masked message."""

    queryset = Job.objects.none()
    serializer_class = serializers.HeldSerializer

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            OpenApiParameter("ended_within_hours", int),
            OpenApiParameter("code", int),
            OpenApiParameter("owner"),
            OpenApiParameter("group"),
        ]
    )
    def list(self, request: Request) -> Response:
        return paged(self, valid(HeldForm(request.query_params)).groups(selection.for_api(request)))


class NodeViewSet(viewsets.GenericViewSet[Job]):
    """How a host's recent jobs ended, against the rest of its site or pool."""

    queryset = Job.objects.none()
    serializer_class = serializers.NodeSerializer
    lookup_field = "node"
    lookup_value_regex = r"[\w.:-]+"

    @extend_schema(parameters=[selection.POOL_PARAMETER])
    def retrieve(self, request: Request, node: str) -> Response:
        return Response(
            self.get_serializer(node_report(selection.for_api(request), node.lower())).data
        )


class IdleViewSet(viewsets.GenericViewSet[Job]):
    """Try an idle job, or each kind of idle job in a workflow, against every slot."""

    queryset = Job.objects.none()
    serializer_class = serializers.IdleSerializer

    @extend_schema(parameters=[selection.POOL_PARAMETER], responses={202: QuestionSerializer})
    def create(self, request: Request) -> Response:
        form = valid(IdleForm(body(request, serializers.IdleSerializer)))
        return accepted(form.ask(selection.for_api(request), request.user), request)
