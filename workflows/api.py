from django.db.models import Q
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.models import Job
from jobs.reports.job_counts import RECENT_HOURS, ended_within
from pools import selection
from web.api import SORT_PARAMETER, paged
from web.forms import valid
from web.templatetags.web import name_in
from workflows import serializers
from workflows.completion.dags import Dag
from workflows.completion.progress import progress_of
from workflows.forms import DAYS, SUBJECTS, AdviceForm, ProgressForm, RankingForm
from workflows.models import WorkflowRollup

SUBJECT_PARAMETERS = selection.POOL_PARAMETER, OpenApiParameter("by", enum=SUBJECTS)


class DagViewSet(viewsets.GenericViewSet[Job]):
    queryset = Job.objects.filter(dag__isnull=False).select_related("schedd__pool")
    serializer_class = serializers.DagDetailSerializer

    def retrieve(self, request: Request, pk: str) -> Response:
        """A DAG's nodes, by the id of its DAGMan job."""
        return Response(self.get_serializer(Dag(self.get_object())).data)


class ProgressViewSet(viewsets.GenericViewSet[WorkflowRollup]):
    """How far along each workflow is that has jobs queued, or that ended in the last 24 hours."""

    queryset = WorkflowRollup.objects.none()
    serializer_class = serializers.ProgressOfWorkflowSerializer

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            OpenApiParameter("name", description="Only this workflow, however long ago it ended."),
        ]
    )
    def list(self, request: Request) -> Response:
        pool = selection.for_api(request)
        lately = Q(queued=True) | ended_within(pool, RECENT_HOURS)
        current = WorkflowRollup.objects.filter(lately, schedd__pool=pool)
        names = list(current.order_by("workflow").values_list("workflow", flat=True).distinct())
        if name := valid(ProgressForm(request.query_params)).cleaned_data["name"]:
            names = [name_in(name)]
        page = progress_of(pool, self.paginate_queryset(names) or []).values()
        return self.get_paginated_response(self.get_serializer(page, many=True).data)


class SizingViewSet(viewsets.GenericViewSet[WorkflowRollup]):
    """Owners or workflows, by what their finished jobs requested and did not use."""

    queryset = WorkflowRollup.objects.none()
    serializer_class = serializers.WasteSerializer

    @extend_schema(
        parameters=[
            *SUBJECT_PARAMETERS,
            OpenApiParameter("days", int, enum=DAYS),
            SORT_PARAMETER,
        ]
    )
    def list(self, request: Request) -> Response:
        form = valid(RankingForm(request.query_params))
        return paged(self, form.rows(selection.for_api(request)))

    @extend_schema(
        parameters=[*SUBJECT_PARAMETERS, OpenApiParameter("name", required=True)],
        responses=serializers.RightSizingSerializer,
    )
    @action(detail=False)
    def advice(self, request: Request) -> Response:
        """What each kind of job of one owner or workflow should request."""
        sizing = valid(AdviceForm(request.query_params)).sizing(selection.for_api(request))
        return Response(serializers.RightSizingSerializer(sizing).data)
