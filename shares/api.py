from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from pools import selection
from shares.forms import GroupForm, UserForm
from shares.models import AccountingAds
from shares.serializers import AccountingGroupSerializer, GroupUserSerializer
from web.api import SORT_PARAMETER, paged
from web.forms import valid

PARAMETERS = [
    selection.POOL_PARAMETER,
    OpenApiParameter("name", description="Part of the name."),
    SORT_PARAMETER,
]


class GroupViewSet(viewsets.GenericViewSet[AccountingAds]):
    """Accounting groups, each before its subgroups."""

    queryset = AccountingAds.objects.none()
    serializer_class = AccountingGroupSerializer

    @extend_schema(parameters=PARAMETERS)
    def list(self, request: Request) -> Response:
        return paged(self, valid(GroupForm(request.query_params)).rows(selection.for_api(request)))

    @extend_schema(
        parameters=[*PARAMETERS, OpenApiParameter("group")],
        responses=GroupUserSerializer(many=True),
    )
    @action(detail=False)
    def users(self, request: Request) -> Response:
        """The users that the negotiator is serving, by group, best priority first."""
        rows = valid(UserForm(request.query_params)).rows(selection.for_api(request))
        return paged(self, rows, GroupUserSerializer)
