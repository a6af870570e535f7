from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.forms import HiddenInput
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from usage.accounting.totals import DIMENSIONS
from usage.caveats import caveats_of
from usage.chart import stacked_chart
from usage.forms import PageForm
from usage.models import Import
from usage.report import RankedRows, has_pilots
from usage.serializers import UsageRowSerializer
from usage.tasks import add_uploads
from web.forms import refusals_as_messages
from web.lists import Listing
from web.templatetags.web import label

ADD_HISTORY = "pools.add_dump"
ONLY_OPERATORS = "Only Operators can add history."
IMPORTS_SHOWN = 100


class UsagePage(PoolListPage):
    template_name = "usage/usage.html"
    noun = "usage total"
    serializer_class = UsageRowSerializer

    def listing(self) -> Listing:
        form = PageForm(self.pool, self.request.GET)
        if form.data["kind"] == "jobs" and not has_pilots(self.pool):
            form.fields["kind"].widget = HiddenInput()
        if not form.is_valid():
            return Listing(form, [])
        is_export = "format" in self.request.GET
        return Listing(form, form.report.rows() if is_export else RankedRows(form.report))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = kwargs["form"]
        if not form.is_valid():
            return super().get_context_data(**kwargs)
        report, caveats = form.report, caveats_of(self.pool, form.period)
        finer = DIMENSIONS[DIMENSIONS.index(report.by) + 1 :] + DIMENSIONS
        unfiltered = [name for name in finer if name not in (*report.filters, report.by)]
        return super().get_context_data(
            report=report,
            range=form.period,
            caveats=caveats,
            chart=report.count and stacked_chart(report, form.is_monthly, caveats),
            chosen={key: label(name) for key, name in report.filters.items()},
            next_by=unfiltered[0] if unfiltered else None,
            may_add_history=self.pool.kind == Pool.Kind.LIVE,
            **kwargs,
        )


class HistoryPage(PoolPage):
    template_name = "usage/history.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        files = list(Import.objects.filter(pool=self.pool)[:IMPORTS_SHOWN])
        return super().get_context_data(
            files=files,
            is_reading=any(file.state in ("pending", "running") for file in files),
            is_live=self.pool.kind == Pool.Kind.LIVE,
            limit_mb=settings.PORTAL_MAX_DUMP_MB,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        if not request.user.has_perm(ADD_HISTORY):
            raise PermissionDenied(ONLY_OPERATORS)
        with refusals_as_messages(request):
            add_uploads(self.pool, request.FILES.getlist("files"), request.user)
        return redirect(reverse("usage-history", query={"pool": self.pool.name}))
