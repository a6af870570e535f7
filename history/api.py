from typing import Any

from django import forms
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from history import endings, queue_readings
from history.concerns import About
from history.marks import Marks
from history.serializers import HomeSerializer, MarkSerializer
from history.standing import standing
from history.subjects import KINDS, Subject
from pools import selection
from pools.api import RANGE_PARAMETERS, points_response, range_of
from pools.models import TrendPoint
from pools.serializers import PointSerializer
from web.api import paged
from web.forms import valid

SUBJECT = [
    selection.POOL_PARAMETER,
    OpenApiParameter("by", enum=KINDS, required=True),
    OpenApiParameter("name", required=True),
]
MARKED = (*KINDS, "queue")

over_time = extend_schema(
    parameters=[*SUBJECT, *RANGE_PARAMETERS], responses=PointSerializer(many=True)
)


class SubjectForm(forms.Form):
    by = forms.ChoiceField(choices=[(kind, kind) for kind in KINDS])
    name = forms.CharField(strip=False)


class MarkedForm(SubjectForm):
    by = forms.ChoiceField(choices=[(kind, kind) for kind in MARKED])


class HistoryViewSet(viewsets.GenericViewSet[TrendPoint]):
    """What the home page of a site, workflow, owner or group shows."""

    queryset = TrendPoint.objects.none()
    serializer_class = HomeSerializer

    @extend_schema(parameters=SUBJECT)
    @action(detail=False)
    def now(self, request: Request) -> Response:
        """Its queue, the jobs that ended in the last 24 clock hours, and its open problems."""
        return Response(self.get_serializer(standing(_subject(request))).data)

    @over_time
    @action(detail=False)
    def trend(self, request: Request) -> Response:
        """Its running, idle and held jobs and cores over time, oldest first."""
        subject = _subject(request)
        period = range_of(request, subject.pool.now)
        return points_response(self, queue_readings.points(subject, period))

    @over_time
    @action(detail=False)
    def endings(self, request: Request) -> Response:
        """Its jobs that ended in an hour, with their failure rate and CPU efficiency."""
        subject = _subject(request)
        return points_response(self, endings.points(subject, range_of(request, subject.pool.now)))

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            OpenApiParameter("by", enum=MARKED, description="Leave it out for the whole pool."),
            OpenApiParameter("name"),
            *RANGE_PARAMETERS,
        ],
        responses=MarkSerializer(many=True),
    )
    @action(detail=False)
    def marks(self, request: Request) -> Response:
        """The problems, throttles and rule edits in a range, latest first."""
        period = range_of(request, selection.for_api(request).now)
        return paged(self, Marks(_marked(request), period, most=None).shown, MarkSerializer)


def _subject(request: Request) -> Subject:
    given = valid(SubjectForm(request.query_params)).cleaned_data
    return Subject(selection.for_api(request), given["by"], given["name"])


def _marked(request: Request) -> About:
    pool = selection.for_api(request)
    if not {"by", "name"} & request.query_params.keys():
        return pool
    given: dict[str, Any] = valid(MarkedForm(request.query_params)).cleaned_data
    if given["by"] != "queue":
        return _subject(request)
    if queue := pool.queues.filter(name=given["name"]).first():
        return queue
    raise ValidationError({"name": ["The pool has no such queue."]})
