from typing import Any

from django.core.exceptions import ValidationError
from django.forms import ChoiceField, IntegerField
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.generics import GenericAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from pools import selection
from pools.models import Pool
from pools.serializers import UploadSerializer
from usage import serializers
from usage.forms import ReportForm
from usage.models import Import
from usage.tasks import add_uploads
from usage.views import ADD_HISTORY, ONLY_OPERATORS
from web.api import body, paged


class ApiForm(ReportForm):
    limit = IntegerField(
        min_value=1, max_value=1_000, required=False, help_text="Only so many rows, up to 1,000."
    )


def _parameter(name: str, field: Any) -> OpenApiParameter:
    return OpenApiParameter(
        name,
        int if isinstance(field, IntegerField) else str,
        description=field.help_text,
        enum=list(dict(field.choices)) if isinstance(field, ChoiceField) else None,  # type: ignore[arg-type]
    )


class UsageView(APIView):
    """Who used how much between two days, both included, and what is missing from those days."""

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            *ApiForm.api_parameters(),
            *(_parameter(name, field) for name, field in ApiForm.base_fields.items()),
        ],
        responses=serializers.UsageReportSerializer,
    )
    def get(self, request: Request) -> Response:
        form = ApiForm(selection.for_api(request), request.query_params)
        if not form.is_valid():
            raise ValidationError(form.errors.as_data())
        return Response(serializers.report_document(form, form.cleaned_data["limit"]))


class ImportView(GenericAPIView[Import]):
    """History files added to a live pool, newest first. They are read in the background."""

    queryset = Import.objects.select_related("pool")
    serializer_class = serializers.HistoryImportSerializer
    parser_classes = (MultiPartParser,)

    @extend_schema(
        parameters=[selection.POOL_PARAMETER],
        responses=serializers.HistoryImportSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return paged(self, self.get_queryset().filter(pool=selection.for_api(request)))

    @extend_schema(
        request=UploadSerializer,
        responses={202: serializers.HistoryImportSerializer(many=True)},
    )
    def post(self, request: Request) -> Response:
        if not request.user.has_perm(ADD_HISTORY):
            raise PermissionDenied(ONLY_OPERATORS)
        upload = body(request, UploadSerializer)
        files = add_uploads(Pool.choose(upload["pool"]), upload["files"], request.user)
        return Response(self.get_serializer(files, many=True).data, status=202)
