from typing import Any

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound, PermissionDenied, ValidationError
from rest_framework.generics import RetrieveUpdateAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from pools.api import RANGE_PARAMETERS, points_response, range_of, trend_response
from pools.selection import POOL_PARAMETER
from pools.serializers import PointSerializer
from queues import forms, serializers
from queues.batch_info.reports import REPORTS, batch_report
from queues.filters import QueueFilters, WorkerFilters
from queues.models import (
    ComputeElement,
    Credential,
    Queue,
    ResourceType,
    SubmitTemplate,
    Switch,
    Worker,
)
from queues.workers import failures, output, removal, strays, timeline, tracking
from queues.workers.ce_health import ce_figures
from queues.workers.sizing import JobNeeds
from web.api import EditsNeedPermission, body, paged
from web.edits.revisions import RevisedUpdateMixin, RevisedViewSet
from web.strict import unused_parameters


class PausableViewSet(EditsNeedPermission, RevisedViewSet):
    @extend_schema(request=serializers.PauseSerializer)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """No new workers for some hours."""
        forms.pause(row := self.get_object(), **body(request, serializers.PauseSerializer))
        return Response(self.get_serializer(row).data)


class QueueViewSet(PausableViewSet):
    """Queues, with their settings and batch statistics."""

    queryset = Queue.objects.select_related("site", "family", "template").prefetch_related(
        "pool", "ces", "credential"
    )
    serializer_class = serializers.QueueSerializer
    filterset_class = QueueFilters
    harmless_actions = ("size",)

    @extend_schema(request=serializers.SizingSerializer, responses=serializers.SizeSerializer)
    @action(detail=True, methods=["post"])
    def size(self, request: Request, pk: str) -> Response:
        """The worker for a resource type, or for given jobs."""
        queue, asked = self.get_object(), body(request, serializers.SizingSerializer)
        jobs = [JobNeeds(**job) for job in asked.get("jobs", ())]
        jobs += forms.stored_needs(queue, asked.get("job_ids", []))
        kinds = (
            asked.get("resource_type", ""),
            asked.get("job_type", ""),
            asked.get("source_label", "managed"),
        )
        return Response(serializers.SizeSerializer(forms.calculate(queue, jobs, *kinds)).data)

    @extend_schema(parameters=RANGE_PARAMETERS, responses=PointSerializer(many=True), filters=False)
    @action(detail=True)
    def trend(self, request: Request, pk: str) -> Response:
        queue = self.get_object()
        if queue.pool is None:
            raise NotFound("The queue is in no pool.")
        return trend_response(self, queue.pool, queue.series)

    @extend_schema(responses=serializers.CeFiguresSerializer(many=True), filters=False)
    @action(detail=True)
    def ces(self, request: Request, pk: str) -> Response:
        """How its CEs are doing, over the workers of all queues."""
        found = ce_figures([ce.name for ce in self.get_object().ces.all()], timezone.now())
        rows = [{"ce": name, "figures": figures} for name, figures in found.items()]
        return paged(self, rows, serializers.CeFiguresSerializer)

    @extend_schema(responses=serializers.CredentialFileSerializer(many=True), filters=False)
    @action(detail=True)
    def credentials(self, request: Request, pk: str) -> Response:
        """The token and proxy for each of its CEs, as the last cycle found them."""
        files = self.get_object().credential_files.all()
        return paged(self, files, serializers.CredentialFileSerializer)

    @extend_schema(request=None, responses={200: dict[str, int]})
    @action(detail=True, methods=["post"], url_path="write-off")
    def write_off(self, request: Request, pk: str) -> Response:
        """Give up on the workers that its schedd cannot account for."""
        return Response(
            {"workers": tracking.write_off(self.get_object().workers.all(), str(request.user))}
        )

    @extend_schema(request=None, responses={200: dict[str, int]})
    @action(detail=True, methods=["post"], url_path="remove-waiting")
    def remove_waiting(self, request: Request, pk: str) -> Response:
        """Have the next cycles remove the workers that have not started, or are held."""
        count = removal.ask_to_remove_waiting(self.get_object(), str(request.user))
        return Response({"workers": count})

    @extend_schema(responses=serializers.StraySerializer(many=True), filters=False)
    @action(detail=True, url_path="strays")
    def list_strays(self, request: Request, pk: str) -> Response:
        """Jobs with this portal's tag and no worker on record. They stop the queue."""
        found = strays.of_queue(self.get_object()).select_related("schedd")
        return paged(self, found, serializers.StraySerializer)

    @extend_schema(request=None, responses={200: dict[str, int]})
    @action(detail=True, methods=["post"], url_path="strays/adopt")
    def adopt_strays(self, request: Request, pk: str) -> Response:
        """Make its stray pilots its workers."""
        return Response({"pilots": strays.adopt(self.get_object(), str(request.user))})

    @extend_schema(request=None, responses={200: dict[str, int]})
    @action(detail=True, methods=["post"], url_path="strays/remove")
    def remove_strays(self, request: Request, pk: str) -> Response:
        """Have the next cycles remove its stray pilots from their schedd."""
        return Response({"pilots": strays.discard(self.get_object(), str(request.user))})


class CeViewSet(PausableViewSet):
    queryset = ComputeElement.objects.all()
    serializer_class = serializers.CeSerializer


class CredentialViewSet(EditsNeedPermission, RevisedViewSet):
    """Where tokens come from. Editing needs the template permission; no secret is given back."""

    queryset = Credential.objects.all()
    serializer_class = serializers.CredentialSerializer


class ResourceTypeViewSet(EditsNeedPermission, RevisedViewSet):
    queryset = ResourceType.objects.all()
    serializer_class = serializers.ResourceTypeSerializer


class TemplateViewSet(EditsNeedPermission, RevisedViewSet):
    """Submit templates. Editing one equals running code, so Operators may not by default."""

    queryset = SubmitTemplate.objects.all()
    serializer_class = serializers.TemplateSerializer


class WorkerViewSet(viewsets.ReadOnlyModelViewSet[Worker]):
    """Workers, newest first. A single one has its submit description too."""

    queryset = Worker.objects.prefetch_related("queue", "schedd").order_by("-pk")
    filterset_class = WorkerFilters

    def get_serializer_class(self) -> Any:
        return (
            serializers.WorkerSerializer
            if self.action == "list"
            else serializers.WorkerDetailSerializer
        )

    @extend_schema(responses=serializers.OutputSerializer)
    @action(detail=True)
    def output(self, request: Request, pk: str) -> Response:
        """The end of its stdout, its stderr and HTCondor's log of it."""
        return Response(serializers.OutputSerializer(output.of(self.get_object())).data)

    @extend_schema(
        parameters=RANGE_PARAMETERS, responses=serializers.FailureGroupSerializer(many=True)
    )
    @action(detail=False)
    def failures(self, request: Request) -> Response:
        """Failed and missed workers, by last line, CE and exit code. The largest group is first."""
        workers = self.filter_queryset(Worker.objects.all())
        groups = failures.grouped(workers, range_of(request, timezone.now()))
        return paged(self, groups, serializers.FailureGroupSerializer)

    @extend_schema(parameters=RANGE_PARAMETERS, responses=PointSerializer(many=True))
    @action(detail=False)
    def trend(self, request: Request) -> Response:
        """At each point, the workers waiting and running, and those that ended since the last."""
        workers = self.filter_queryset(Worker.objects.all())
        now = timezone.now()
        return points_response(self, timeline.points(workers, now, range_of(request, now)))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def remove(self, request: Request, pk: str) -> Response:
        """Have the next cycle remove it from its schedd, even if it is running."""
        if not request.user.has_perm("queues.change_queue"):
            raise PermissionDenied("Only Operators can remove a worker.")
        removal.ask_to_remove(worker := self.get_object(), str(request.user))
        return Response(self.get_serializer(worker).data)


class SwitchView(EditsNeedPermission, RevisedUpdateMixin, RetrieveUpdateAPIView[Any]):
    """The switch that stops all submission."""

    queryset = Switch.objects.all()
    serializer_class = serializers.SwitchSerializer
    action = "update"

    def get_object(self) -> Switch:
        return Switch.get()


class BatchView(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter("report", location="path", enum=REPORTS),
            POOL_PARAMETER,
            OpenApiParameter("queue", description="For `queue` and `users`."),
            OpenApiParameter("id", many=True, description="For `jobs`."),
            OpenApiParameter("user", many=True, description="For `users`."),
        ],
        responses={200: dict[str, Any]},
    )
    def get(self, request: Request, report: str) -> Response:
        """The reports of `batch_info`, under ARC CE's field names."""
        if report not in REPORTS:
            raise NotFound
        query = request.query_params
        keys = {"queue": ["queue"], "jobs": ["id"], "users": ["queue", "user"]}.get(report, [])
        if faults := unused_parameters(query, ["format", "pool", *keys], ["id", "user"]):
            raise ValidationError(faults)
        names = [name.replace("\0", "") for key in keys for name in query.getlist(key)]
        return Response(batch_report(report, names, query.get("pool")))
