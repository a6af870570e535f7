from dataclasses import replace
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from checklists import serializers, tasks
from checklists.coverage import population
from checklists.definitions import files
from checklists.filters import CoveredJobFilters
from checklists.forms import CoverageForm, DeployedForm
from checklists.models import Checklist, Entry
from jobs.models import Job
from jobs.serializers import JobSerializer
from pools import selection
from pools.api import RANGE_PARAMETERS, accepted, trend_response
from pools.serializers import PointSerializer, QuestionSerializer
from web.api import body, paged
from web.edits.editing import edit
from web.edits.revisions import check_revision
from web.forms import valid
from web.several import takes_several

PARAMETERS = [
    selection.POOL_PARAMETER,
    OpenApiParameter("checklist", description="Default: the one that the pool opens on."),
    OpenApiParameter("jobs", enum=["queued", "finished", "all"]),
    OpenApiParameter("submitted_within_hours", int),
    OpenApiParameter("ended_within_hours", int),
]
BY = OpenApiParameter("by", description="schedd, agent, tool, workflow, site, owner or group.")
JOB_FILTERS = sorted(
    CoveredJobFilters.base_filters.keys() - {"queued", "verdict", *(p.name for p in PARAMETERS)}
)
SEVERAL = {name for name, each in CoveredJobFilters.base_filters.items() if takes_several(each)}


class ChecklistViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Checklist]):
    """Checklists with their entries, in the format of their files. Operators can write."""

    queryset = Checklist.objects.prefetch_related("entries")
    serializer_class = serializers.ChecklistSerializer
    lookup_field = "name"
    lookup_value_regex = r"[\w-]+"

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if self.action not in ("list", "retrieve") and not files.may_import(request.user):
            raise PermissionDenied("Only Operators can edit checklists.")

    def create(self, request: Request) -> Response:
        return self._stored(files.import_content(request.data, replace=False), status=201)

    def update(self, request: Request, name: str) -> Response:
        if isinstance(request.data, dict) and request.data.get("name") != name:
            raise ValidationError({"name": ["It must be the name in the URL."]})
        with edit():
            check_revision(self.get_object(), request)
            outcome = files.import_content(request.data, replace=True)
        return self._stored(outcome)

    @edit()
    def perform_destroy(self, instance: Checklist) -> None:
        instance.delete()

    @extend_schema(request=serializers.PastedTableSerializer)
    @action(detail=True, methods=["post"])
    def table(self, request: Request, name: str) -> Response:
        """Set what is declared from Markdown tables. Creates the checklist if it is new."""
        pasted = body(request, serializers.PastedTableSerializer)
        return self._stored(files.import_tables(pasted["markdown"], name))

    def _stored(self, outcome: files.Outcome, status: int = 200) -> Response:
        return Response(self.get_serializer(outcome.checklist).data, status)


class CoverageViewSet(viewsets.GenericViewSet[Entry]):
    """How many jobs carry each attribute of a checklist."""

    queryset = Entry.objects.none()
    serializer_class = serializers.CoverageSerializer
    lookup_field = "attribute"
    lookup_value_regex = r"\w+"

    @extend_schema(parameters=[*PARAMETERS, BY])
    def list(self, request: Request) -> Response:
        form = self._form()
        by = form.dimension(request.query_params.get("by"))
        return paged(self, population.measure(form.entries, form.selection, by))

    @extend_schema(parameters=PARAMETERS, responses=serializers.AttributeSerializer)
    def retrieve(self, request: Request, attribute: str) -> Response:
        form = self._form()
        [row] = population.measure([self._entry(form)], form.selection)
        sighting = form.pool.sightings.filter(attribute=attribute.lower()).first()
        return Response(
            serializers.AttributeSerializer(
                replace(row, first_seen_at=sighting.at if sighting else None)
            ).data
        )

    @extend_schema(
        parameters=[*PARAMETERS[:2], *RANGE_PARAMETERS], responses=PointSerializer(many=True)
    )
    @action(detail=True)
    def trend(self, request: Request, attribute: str) -> Response:
        """The percentage of queued jobs on which it was valid."""
        form = self._form()
        return trend_response(
            self, form.pool, form.chosen.series, self._entry(form).attribute.lower()
        )

    @extend_schema(
        parameters=[
            *PARAMETERS,
            OpenApiParameter("verdict", description="A verdict, or `failing`."),
            *(OpenApiParameter(name, many=name in SEVERAL) for name in JOB_FILTERS),
        ],
        responses=JobSerializer(many=True),
    )
    @action(detail=True)
    def jobs(self, request: Request, attribute: str) -> Response:
        """The jobs behind the counts. The filters of `jobs/` work here too."""
        form = self._form()
        parameters = request.query_params.copy()
        parameters["pool"] = form.pool.name
        jobs = Job.objects.prefetch_related("schedd__pool", "desired_sites").order_by("-id")
        filters = CoveredJobFilters(parameters, jobs, entry=self._entry(form))
        valid(filters.form)
        return paged(self, filters.qs, JobSerializer)

    @extend_schema(
        parameters=[selection.POOL_PARAMETER],
        request=serializers.DeployedSerializer,
        responses={202: QuestionSerializer},
    )
    @action(detail=False, methods=["post"], url_path="is-deployed")
    def is_deployed(self, request: Request) -> Response:
        """Ask each schedd about any attribute, listed or not."""
        fields: Any = valid(
            DeployedForm(body(request, serializers.DeployedSerializer))
        ).cleaned_data
        return accepted(
            tasks.ask_if_deployed(selection.for_api(request), request.user, **fields), request
        )

    def _form(self) -> CoverageForm:
        return valid(CoverageForm(selection.for_api(self.request), self.request.query_params))

    def _entry(self, form: CoverageForm) -> Entry:
        return get_object_or_404(form.chosen.entries, attribute__iexact=self.kwargs["attribute"])
