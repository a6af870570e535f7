from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from pools.api import RANGE_PARAMETERS, trend_response
from pools.daemons.figures import FIGURES
from pools.filters import PoolFilter
from pools.models import Daemon
from pools.serializers import PointSerializer
from web.filters import Filters, YesNoFilter


class DaemonSerializer(serializers.ModelSerializer[Daemon]):
    pool = serializers.CharField(source="pool.name")
    version = serializers.CharField(source="version_number", allow_null=True)
    stale = serializers.BooleanField(help_text="Its figures are the last that were known.")
    why_stale = serializers.CharField()

    class Meta:
        model = Daemon
        fields = (
            *("id", "pool", "kind", "name", "version", "listed", "stale", "why_stale"),
            *("heard_at", "started_at", "cycle_ended_at"),
        )

    def get_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().get_fields()
        for figure in FIGURES:
            field = serializers.FloatField if figure.unit == "ratio" else serializers.IntegerField
            fields[figure.name] = field(
                source=f"figures.{figure.name}",
                allow_null=True,
                help_text=f"{figure.label}: {figure.attribute} of a {' or '.join(figure.kinds)}.",
            )
        return fields


class DaemonFilters(Filters):
    pool = PoolFilter()
    kind = django_filters.ChoiceFilter(choices=Daemon.Kind.choices)
    name = django_filters.CharFilter()
    stale = YesNoFilter(method="filter_stale")

    def filter_stale(self, daemons: QuerySet[Daemon], _: str, stale: bool) -> QuerySet[Daemon]:
        return daemons.filter(pk__in=[daemon.pk for daemon in daemons if daemon.stale == stale])


class DaemonViewSet(viewsets.ReadOnlyModelViewSet[Daemon]):
    """Collectors, negotiators and schedds. A figure that its kind does not have is null."""

    queryset = Daemon.objects.select_related("pool", "schedd")
    serializer_class = DaemonSerializer
    filterset_class = DaemonFilters

    @extend_schema(parameters=RANGE_PARAMETERS, responses=PointSerializer(many=True), filters=False)
    @action(detail=True, filterset_class=None)
    def trend(self, request: Request, pk: str) -> Response:
        """Its figures over time, oldest first."""
        daemon = self.get_object()
        return trend_response(self, daemon.pool, daemon.series)
