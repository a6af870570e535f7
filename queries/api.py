from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import APIException, Throttled
from rest_framework.request import Request
from rest_framework.response import Response

from pools import selection
from queries import results, saving
from queries.models import Result, SavedQuery
from queries.running import BusyError
from queries.serializers import QueryResultSerializer, QuerySerializer, SavedQuerySerializer
from queries.tasks import start_query
from web.api import body


class NoRows(APIException):
    status_code = 409


class QueryRowSerializer(serializers.Serializer[Any]):
    """Each row also has the attributes that were asked for, as they were spelt."""

    schedd = serializers.CharField(required=False)
    job_id = serializers.CharField(required=False)
    slot = serializers.CharField(required=False)
    jobs = serializers.IntegerField(required=False, help_text="In a group.")
    slots = serializers.IntegerField(required=False, help_text="In a group.")


class QueryViewSet(mixins.RetrieveModelMixin, viewsets.GenericViewSet[Result]):
    """A ClassAd query of the pool itself. Ask again until its state is no longer `waiting`."""

    queryset = Result.objects.none()
    serializer_class = QueryResultSerializer

    def get_queryset(self) -> QuerySet[Result]:
        return Result.objects.current().select_related("pool")

    @extend_schema(
        parameters=[selection.POOL_PARAMETER],
        request=QuerySerializer,
        responses={202: QueryResultSerializer},
    )
    def create(self, request: Request) -> Response:
        """Start a query. The answer is 429 while as many are running as may."""
        pool, terms = selection.for_api(request), body(request, QuerySerializer)
        try:
            result = start_query(pool, terms, request.user.pk)
        except BusyError as error:
            raise Throttled(detail=str(error)) from None
        result.refresh_from_db()
        data = self.get_serializer(result).data
        return Response(data, status=202, headers={"Location": data["url"]})

    @extend_schema(
        parameters=[OpenApiParameter("sort", description="A column; after a minus, descending.")],
        responses=QueryRowSerializer(many=True),
    )
    @action(detail=True)
    def rows(self, request: Request, pk: str) -> Response:
        """The answer is 409 unless the query's state is `answered`."""
        result = self.get_object()
        if result.state != "answered":
            raise NoRows(" ".join(results.gaps(result)) or "This query is still running.")
        rows: Any = results.sorted_rows(result, request.query_params.get("sort", ""))
        page: Any = self.paginate_queryset(rows)
        return self.get_paginated_response(results.records(result, page))


class SavedQueryViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[SavedQuery]):
    """Your own saved queries, and those that others have shared."""

    queryset = SavedQuery.objects.none()
    serializer_class = SavedQuerySerializer

    def get_queryset(self) -> QuerySet[SavedQuery]:
        return saving.seen_by(self.request.user)

    @extend_schema(responses={200: SavedQuerySerializer, 201: SavedQuerySerializer})
    def create(self, request: Request) -> Response:
        """Save a query. It takes the place of your own of that name."""
        saved, is_new = saving.save(request.user, **body(request, SavedQuerySerializer))
        return Response(self.get_serializer(saved).data, status=201 if is_new else 200)

    def perform_destroy(self, instance: SavedQuery) -> None:
        saving.delete(self.request.user, instance)
