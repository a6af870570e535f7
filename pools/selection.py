"""Which pool a page, an API call or a command is about."""

from typing import Any

from django.core.management.base import CommandError
from django.http import Http404, HttpRequest, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.views.generic import TemplateView
from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request

from pools.models import Pool
from web.lists import ListPage

POOL_PARAMETER = OpenApiParameter("pool", description="May be left out when there is only one.")


def choose(name: str | None) -> Pool:
    """The pool of that name, or the only one."""
    pools = list(Pool.objects.all())
    matches = [pool for pool in pools if not name or pool.name == name]
    if len(matches) == 1:
        return matches[0]
    if not pools:
        raise LookupError("There is no pool yet.")
    problem = f"There is no pool named {name}" if name else "Say which pool"
    raise LookupError(f"{problem}; the pools are {', '.join(map(str, pools))}.")


def for_command(name: str | None) -> Pool:
    try:
        return choose(name)
    except LookupError as error:
        raise CommandError(error) from None


def for_api(request: Request) -> Pool:
    try:
        return choose(request.query_params.get("pool"))
    except LookupError as error:
        raise ValidationError({"pool": [str(error)]}) from None


def for_page(request: HttpRequest) -> Pool | None:
    """The pool in the URL; else the one last looked at, a live one, or any."""
    pools = {pool.name: pool for pool in Pool.objects.all()}
    if name := request.GET.get("pool"):
        if name not in pools:
            raise Http404(f"There is no pool named {name}.")
        if request.session.get("pool") != name:
            request.session["pool"] = name
    order = Pool.Kind.values
    default = min(pools.values(), key=lambda pool: order.index(pool.kind), default=None)
    return pools.get(request.session.get("pool", ""), default)


class PoolPage(TemplateView):
    pool: Pool

    def find_pool(self) -> Pool | None:
        return for_page(self.request)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        pool = self.find_pool()
        if pool is None:
            return render(request, "pools/no_pool.html")
        self.pool = pool
        return super().dispatch(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(pool=self.pool, **kwargs)


class PoolListPage(PoolPage, ListPage):
    def parameters(self) -> QueryDict:
        parameters = super().parameters()
        parameters["pool"] = self.pool.name
        return parameters
