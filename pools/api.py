from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, viewsets
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from pools import trends
from pools.filters import MachineFilters, SlotFilters
from pools.models import Machine, Pool, Question, Slot
from pools.serializers import MachineSerializer, PointSerializer, QuestionSerializer, SlotSerializer
from web.api import paged
from web.charts import Point
from web.forms import valid
from web.ranges import Range, RangeForm

RANGE_PARAMETERS = RangeForm.api_parameters()


class MachineViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Machine]):
    """Hosts, each with the sum of its slots."""

    queryset = Machine.objects.prefetch_related("pool").order_by("name", "id")
    serializer_class = MachineSerializer
    filterset_class = MachineFilters


class SlotViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Slot]):
    """Slots. A dynamic slot offers no cores of its own where its parent is listed."""

    queryset = Slot.objects.prefetch_related("pool").order_by("name", "id")
    serializer_class = SlotSerializer
    filterset_class = SlotFilters


class QuestionViewSet(mixins.RetrieveModelMixin, viewsets.GenericViewSet[Question]):
    """One of your own background queries. Ask again until its state is no longer `waiting`."""

    queryset = Question.objects.none()
    serializer_class = QuestionSerializer

    def get_queryset(self) -> QuerySet[Question]:
        return Question.objects.filter(asked_by=self.request.user.pk)


def accepted(question: Question, request: Request) -> Response:
    question.refresh_from_db()
    data = QuestionSerializer(question, context={"request": request}).data
    return Response(data, status=202, headers={"Location": data["url"]})


def range_of(request: Request, now: datetime) -> Range:
    return valid(RangeForm(request.query_params)).range(now)


def points_response(view: GenericAPIView[Any], points: Sequence[Point]) -> Response:
    return paged(view, points, PointSerializer)


def trend_response(view: GenericAPIView[Any], pool: Pool, series: str, only: str = "") -> Response:
    points = trends.points(pool, series, range_of(view.request, pool.now))
    return points_response(view, [point.of(only) for point in points] if only else points)
