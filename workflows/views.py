from typing import Any

from django.http import HttpRequest, HttpResponse

from pools.selection import PoolListPage, PoolPage
from web.forms import refuse_unused
from web.lists import Listing
from workflows.forms import DEFAULT_SORT, AdviceForm, RankingForm
from workflows.serializers import WasteSerializer


class RankingPage(PoolListPage):
    template_name = "workflows/ranking.html"
    noun = "name"
    default_sort = DEFAULT_SORT
    serializer_class = WasteSerializer

    def listing(self) -> Listing:
        form = RankingForm(self.parameters())
        return Listing(form, form.rows(self.pool) if form.is_valid() else [])

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs | {"noun": kwargs["form"].cleaned_data.get("by")})


class AdvicePage(PoolPage):
    template_name = "workflows/advice.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = AdviceForm(request.GET)
        refuse_unused(form, request.GET, also=("pool",))
        sizing = form.sizing(self.pool) if form.is_valid() else None
        context = self.get_context_data(form=form, sizing=sizing)
        return self.render_to_response(context, status=200 if sizing else 400)
