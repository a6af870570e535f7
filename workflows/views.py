from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpRequest, HttpResponse

from jobs.reports.breakdowns import Summary
from jobs.views import SummaryList
from pools.condor import in_batches
from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from web.forms import refuse_unused
from web.lists import Listing
from workflows.completion.progress import progress_of
from workflows.forms import DEFAULT_SORT, AdviceForm, RankingForm
from workflows.serializers import WasteSerializer, WorkflowRowSerializer


@dataclass
class RowsWithProgress:
    """Works it out only for the rows that are read: a page of them, or all for the CSV."""

    pool: Pool
    rows: list[Summary]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> list[Summary]:
        return list(replace(self, rows=self.rows[part]))

    def __iter__(self) -> Iterator[Summary]:
        for rows in in_batches(self.rows):
            by_name = progress_of(self.pool, [row["name"] for row in rows])
            yield from (row | {"progress": by_name[row["name"]]} for row in rows)


class WorkflowList(SummaryList):
    noun = "workflow"
    serializer_class = WorkflowRowSerializer

    def listing(self) -> Listing:
        listing = super().listing()
        return replace(listing, rows=RowsWithProgress(self.pool, listing.rows))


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
