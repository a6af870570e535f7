"""Which pool a page or an API call is about."""

from contextlib import suppress
from typing import Any, cast

from django.contrib.sessions.backends.base import SessionBase, UpdateError
from django.core import exceptions
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.views.generic import TemplateView
from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request

from pools.models import Pool
from web.lists import ListPage

POOL_PARAMETER = OpenApiParameter("pool", description="May be left out when there is only one.")


def for_api(request: Request) -> Pool:
    try:
        return Pool.choose(request.query_params.get("pool"))
    except exceptions.ValidationError as error:
        raise ValidationError({"pool": error.messages}) from None


def for_page(request: HttpRequest) -> Pool | None:
    """The pool in the URL, or else the one last seen."""
    name = request.GET.get("pool")
    if not name:
        return last_seen(request)
    pool = next((pool for pool in Pool.objects.all() if pool.name == name), None)
    if pool is None:
        raise Http404(f"There is no pool named {name}.")
    if request.session.get("pool") != name:
        _remember(request.session, name)
    return pool


def last_seen(request: HttpRequest) -> Pool | None:
    """The pool last looked at; else a live one, or any."""
    pools = {pool.name: pool for pool in Pool.objects.all()}
    order = Pool.Kind.values
    default = min(pools.values(), key=lambda pool: order.index(pool.kind), default=None)
    return pools.get(request.session.get("pool", ""), default)


def _remember(session: SessionBase, pool_name: str) -> None:
    """If it can be saved: a page must open on a full disk too."""
    session["pool"] = pool_name
    with suppress(DatabaseError, UpdateError):
        session.save()
    session.modified = False


class PoolPage(TemplateView):
    pool: Pool
    needs_pool = True  # if not, `pool` may be None

    def find_pool(self) -> Pool | None:
        return for_page(self.request)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        pool = self.find_pool()
        if pool is None and self.needs_pool:
            return render(request, "pools/no_pool.html")
        self.pool = cast(Pool, pool)
        return super().dispatch(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(pool=self.pool, **kwargs)


class PoolListPage(PoolPage, ListPage):
    def parameters(self) -> QueryDict:
        parameters = super().parameters()
        parameters["pool"] = self.pool.name if self.pool else ""
        return parameters
