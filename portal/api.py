from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, routers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

import actions.api
import capacity.api
import checklists.api
import history.api
import jobs.api
import pools.api
import problems.api
import queries.api
import queues.api
import shares.api
import throttling.api
import usage.api
import workflows.api
from jobs.reports.demand_views import DemandViewSet
from jobs.reports.efficiency_views import EfficiencyViewSet
from pools import selection, trends
from pools.daemons.api import DaemonViewSet
from pools.filters import ScheddFilters
from pools.models import Dump, Pool, Schedd
from pools.serializers import DumpSerializer, PointSerializer, UploadSerializer
from portal import overview, serializers
from portal.auth.roles import UPLOAD_DUMPS
from portal.configuration.api import ConfigurationView, ThresholdsView
from portal.search import search
from portal.uploads import import_uploads
from web.api import body, paged


class PoolViewSet(viewsets.GenericViewSet[Pool]):
    """Pools, with their totals."""

    queryset = Pool.objects.all()
    serializer_class = serializers.PoolSerializer
    lookup_field = "name"
    lookup_value_regex = r"[^/\x00]+"

    def list(self, request: Request) -> Response:
        rows = map(overview.pool_row, self.paginate_queryset(self.get_queryset()) or ())
        return self.get_paginated_response(self.get_serializer(rows, many=True).data)

    def retrieve(self, request: Request, name: str) -> Response:
        return Response(self.get_serializer(overview.pool_row(self.get_object())).data)

    @extend_schema(parameters=pools.api.RANGE_PARAMETERS, responses=PointSerializer(many=True))
    @action(detail=True)
    def trend(self, request: Request, name: str) -> Response:
        """Running, idle and held jobs and cores over time, oldest first."""
        return pools.api.trend_response(self, self.get_object(), trends.POOL_SERIES)


class ScheddViewSet(viewsets.GenericViewSet[Schedd]):
    """Schedds. A stale one keeps its last figures."""

    queryset = Schedd.objects.select_related("pool")
    serializer_class = serializers.ScheddSerializer
    filterset_class = ScheddFilters

    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        rows = overview.schedd_rows(page or ())
        return self.get_paginated_response(self.get_serializer(rows, many=True).data)


class SearchViewSet(viewsets.GenericViewSet[Pool]):
    """Jobs by id; owners, groups, workflows, sites, schedds and hosts by a part of their name."""

    queryset = Pool.objects.none()
    serializer_class = serializers.HitSerializer

    @extend_schema(parameters=[selection.POOL_PARAMETER, OpenApiParameter("q", required=True)])
    def list(self, request: Request) -> Response:
        return paged(self, search(selection.for_api(request), request.query_params.get("q", "")))


class DumpViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Dump]):
    """Imported files. Operators can add more; the pool's figures follow in the background."""

    queryset = Dump.objects.defer("content").select_related("pool")
    serializer_class = DumpSerializer
    parser_classes = (MultiPartParser,)

    @extend_schema(
        request=UploadSerializer,
        responses={201: serializers.ImportedSerializer(many=True)},
    )
    def create(self, request: Request) -> Response:
        if not request.user.has_perm(UPLOAD_DUMPS):
            raise PermissionDenied("Only Operators can upload dumps.")
        upload = body(request, UploadSerializer)
        _, results = import_uploads(upload["pool"], upload["files"])
        return Response(serializers.ImportedSerializer(results, many=True).data, status=201)


router = routers.DefaultRouter()
router.include_format_suffixes = False
router.register("pools", PoolViewSet, "api-pool")
router.register("schedds", ScheddViewSet, "api-schedd")
router.register("daemons", DaemonViewSet, "api-daemon")
router.register("job-actions", actions.api.ActionViewSet, "api-action")
router.register("activity", actions.api.ActivityViewSet, "api-activity")
router.register("problems", problems.api.ProblemViewSet, "api-problem")
router.register("held", problems.api.HeldViewSet, "api-held")
router.register("nodes", problems.api.NodeViewSet, "api-node")
router.register("why-idle", problems.api.IdleViewSet, "api-why-idle")
router.register("jobs", jobs.api.JobViewSet, "api-job")
router.register("clusters", jobs.api.ClusterViewSet, "api-cluster")
router.register("owners", jobs.api.OwnerViewSet, "api-owner")
router.register("groups", shares.api.GroupViewSet, "api-group")
router.register("workflows", jobs.api.WorkflowViewSet, "api-workflow")
router.register("workflow-progress", workflows.api.ProgressViewSet, "api-workflow-progress")
router.register("dags", workflows.api.DagViewSet, "api-dag")
router.register("right-sizing", workflows.api.SizingViewSet, "api-right-sizing")
router.register("sites", jobs.api.SiteViewSet, "api-site")
router.register("demand", DemandViewSet, "api-demand")
router.register("efficiency", EfficiencyViewSet, "api-efficiency")
router.register("history", history.api.HistoryViewSet, "api-history")
router.register("gaps", jobs.api.GapViewSet, "api-gap")
router.register("machines", pools.api.MachineViewSet, "api-machine")
router.register("slots", pools.api.SlotViewSet, "api-slot")
router.register("checklists", checklists.api.ChecklistViewSet, "api-checklist")
router.register("coverage", checklists.api.CoverageViewSet, "api-coverage")
router.register("queues", queues.api.QueueViewSet, "api-queue")
router.register("ces", queues.api.CeViewSet, "api-ce")
router.register("credentials", queues.api.CredentialViewSet, "api-credential")
router.register("resource-types", queues.api.ResourceTypeViewSet, "api-resource-type")
router.register("templates", queues.api.TemplateViewSet, "api-template")
router.register("workers", queues.api.WorkerViewSet, "api-worker")
router.register("worker-requests", throttling.api.RequestViewSet, "api-worker-request")
router.register("throttles", throttling.api.ThrottleViewSet, "api-throttle")
router.register("throttle-episodes", throttling.api.EpisodeViewSet, "api-episode")
router.register("policies", throttling.api.PolicyViewSet, "api-policy")
router.register("policy-versions", throttling.api.VersionViewSet, "api-policy-version")
router.register("downtimes", throttling.api.DowntimeViewSet, "api-downtime")
router.register("decisions", throttling.api.DecisionViewSet, "api-decision")
router.register("queries", queries.api.QueryViewSet, "api-query")
router.register("saved-queries", queries.api.SavedQueryViewSet, "api-saved-query")
router.register("questions", pools.api.QuestionViewSet, "api-question")
router.register("search", SearchViewSet, "api-search")
router.register("dumps", DumpViewSet, "api-dump")

urlpatterns = [
    path("batch/<slug:report>/", queues.api.BatchView.as_view()),
    path("submission/", queues.api.SwitchView.as_view()),
    path("thresholds/", ThresholdsView.as_view()),
    path("configuration/", ConfigurationView.as_view()),
    path("capacity/", capacity.api.CapacityView.as_view()),
    path("capacity/sites/", capacity.api.SiteCapacityView.as_view()),
    path("usage/", usage.api.UsageView.as_view()),
    path("usage/imports/", usage.api.ImportView.as_view()),
    *router.urls,
]
