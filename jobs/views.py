from pathlib import Path
from typing import Any, ClassVar

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

import condor_progress
from jobs import tasks
from jobs.models import Job
from jobs.reports.breakdowns import SummaryForm, summaries
from jobs.reports.facts import facts
from jobs.reports.run_list import runs_of
from jobs.reports.timeline import events_chart, steps, timeline
from jobs.serializers import SiteSummarySerializer, SummarySerializer
from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from web.lists import Listing


class JobPage(PoolPage):
    template_name = "jobs/job.html"

    def find_pool(self) -> Pool:
        jobs = Job.objects.select_related("schedd__pool")
        self.job = get_object_or_404(jobs, pk=self.kwargs["pk"])
        return self.job.schedd.pool

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            job=self.job,
            facts=facts(self.job),
            timeline=timeline(self.job),
            runs=runs_of(self.job),
            steps=steps(self.job),
            chart=events_chart(self.job),
        )

    def post(self, request: HttpRequest, pk: int) -> HttpResponse:
        return redirect("question", tasks.ask_for_ad(self.job, request.user).pk)


def download_reporter(request: HttpRequest) -> FileResponse:
    return FileResponse(Path(condor_progress.__file__).open("rb"), as_attachment=True)


class SummaryList(PoolListPage):
    template_name = "jobs/summaries.html"
    default_sort = "-running_cores"
    serializer_class: ClassVar[Any] = SummarySerializer

    def listing(self) -> Listing:
        form = SummaryForm(self.parameters())
        rows = summaries(self.pool, self.noun, **form.cleaned_data) if form.is_valid() else []
        return Listing(form, rows)


class OwnerList(SummaryList):
    noun = "owner"


class SiteList(SummaryList):
    noun = "site"
    serializer_class = SiteSummarySerializer
