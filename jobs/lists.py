"""The list of jobs, and the same jobs by cluster."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from jobs.filters import ClusterFilters, JobFilters
from jobs.models import Job
from jobs.reports import job_counts, table
from jobs.reports.clusters import COUNTED, Clusters, ClusterSerializer
from jobs.reports.lacking import lacked_by
from jobs.serializers import JobSerializer
from pools.selection import PoolListPage
from web.lists import Listing
from web.paging import OpenEndedPages


class JobsPage(PoolListPage):
    def lacking(self) -> set[str]:
        return lacked_by(self.pool)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(known=job_counts.Knowledge.about(self.pool), **kwargs)


class JobList(JobsPage):
    template_name = "jobs/jobs.html"
    noun = "job"
    default_sort = "-submitted_at"
    filterset_class = JobFilters
    serializer_class = JobSerializer
    is_whole = True  # if not, it has filters of its own, which an action would not know

    def rows(self) -> QuerySet[Job]:
        return Job.objects.prefetch_related("schedd__pool", "desired_sites")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        lacking = kwargs.get("lacking", ())
        chosen = table.chosen_by(self.request.user, lacking)
        return super().get_context_data(
            is_whole=self.is_whole,
            columns=table.layout(chosen),
            columns_form=table.ColumnsForm.showing(chosen, lacking),
            **kwargs,
        )


class ClusterList(JobsPage):
    template_name = "jobs/clusters.html"
    noun = "cluster"
    serializer_class = ClusterSerializer
    pages_class = OpenEndedPages

    def listing(self) -> Listing:
        filters = ClusterFilters(self.parameters(), Job.objects.all(), request=self.request)
        return Listing(filters.form, Clusters(filters.qs))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            statuses={name: ",".join(which) for name, which in COUNTED.items()},
            **kwargs,
        )


@require_POST
def choose_columns(request: HttpRequest) -> HttpResponse:
    form = table.ColumnsForm(request.POST)
    if not form.is_valid():
        return HttpResponseBadRequest("There is no such column.", content_type="text/plain")
    form.save(request.user)
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
    return redirect(back if is_ours else "jobs")
