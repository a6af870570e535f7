from typing import Any, ClassVar

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs import tasks
from jobs.filters import ClusterFilters, GapFilters, JobFilters
from jobs.models import HistoryGap, Job, Rollup
from jobs.reports.breakdowns import SummaryForm, summaries
from jobs.reports.clusters import Clusters, ClusterSerializer
from jobs.reports.run_list import runs_of
from jobs.serializers import (
    GapSerializer,
    JobDetailSerializer,
    JobSerializer,
    RunSerializer,
    SiteSummarySerializer,
    SummarySerializer,
)
from pools import selection
from pools.api import accepted
from pools.serializers import QuestionSerializer
from web.api import SORT_PARAMETER, paged
from web.forms import valid
from web.paging import OpenEndedApiPaging


class JobViewSet(viewsets.ReadOnlyModelViewSet[Job]):
    """Queued and finished jobs, the most recently stored first."""

    queryset = Job.objects.prefetch_related("schedd__pool", "desired_sites").order_by("-id")
    filterset_class = JobFilters

    def get_serializer_class(self) -> Any:
        return JobSerializer if self.action == "list" else JobDetailSerializer

    @extend_schema(responses=RunSerializer(many=True), filters=False)
    @action(detail=True, filterset_class=None)
    def runs(self, request: Request, pk: str) -> Response:
        """Each time that the job was on a slot, oldest first."""
        return paged(self, runs_of(self.get_object()), RunSerializer)

    @extend_schema(request=None, responses={202: QuestionSerializer})
    @action(detail=True, methods=["post"])
    def ad(self, request: Request, pk: str) -> Response:
        """Ask the schedd for the whole ad. The answer is a list of names and expressions."""
        return accepted(tasks.ask_for_ad(self.get_object(), request.user), request)


class ClusterViewSet(viewsets.GenericViewSet[Job]):
    """The clusters of the jobs that pass the filters, newest first."""

    queryset = Job.objects.all()
    serializer_class = ClusterSerializer
    filterset_class = ClusterFilters
    pagination_class = OpenEndedApiPaging

    def list(self, request: Request) -> Response:
        return paged(self, Clusters(self.filter_queryset(self.get_queryset())))


class GapViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[HistoryGap]):
    """Periods for which finished jobs may be missing."""

    queryset = HistoryGap.objects.select_related("schedd__pool")
    serializer_class = GapSerializer
    filterset_class = GapFilters


class SummaryViewSet(viewsets.GenericViewSet[Rollup]):
    """The queue, and the jobs that ended in the last 24 clock hours."""

    by: ClassVar[str]
    queryset = Rollup.objects.none()
    serializer_class: Any = SummarySerializer

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            OpenApiParameter("name", description="Part of the name."),
            SORT_PARAMETER,
        ]
    )
    def list(self, request: Request) -> Response:
        form = valid(SummaryForm(request.query_params))
        return paged(self, summaries(selection.for_api(request), self.by, **form.cleaned_data))


class OwnerViewSet(SummaryViewSet):
    by = "owner"


class WorkflowViewSet(SummaryViewSet):
    by = "workflow"


class SiteViewSet(SummaryViewSet):
    by = "site"
    serializer_class = SiteSummarySerializer
