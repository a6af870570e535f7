from typing import Any

from django.contrib.auth.decorators import permission_required
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobs.ads import holds
from jobs.reports import job_counts
from jobs.reports.lacking import lacked_by
from pools.selection import PoolListPage, PoolPage
from problems.filters import ProblemFilters
from problems.forms import AcknowledgeForm, HeldForm, IdleForm, ReleaseForm
from problems.models import WORST_FIRST, Problem
from problems.serializers import HeldRowSerializer, ProblemRowSerializer
from web.forms import refusals_as_messages, valid
from web.lists import Listing
from web.returning import came_from


class ProblemList(PoolListPage):
    template_name = "problems/problems.html"
    noun = "problem"
    filterset_class = ProblemFilters
    serializer_class = ProblemRowSerializer

    def rows(self) -> QuerySet[Problem]:
        """The open ones, worst first; then those that closed last."""
        problems = self.pool.problems.prefetch_related("acknowledgements__by")
        return problems.order_by(F("ended_at").desc(nulls_first=True), *WORST_FIRST)


class HeldList(PoolListPage):
    template_name = "problems/held.html"
    noun = "group"
    serializer_class = HeldRowSerializer

    def listing(self) -> Listing:
        form = HeldForm(self.parameters())
        return Listing(form, form.groups(self.pool) if form.is_valid() else [])

    def lacking(self) -> set[str]:
        return lacked_by(self.pool)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        known = job_counts.Knowledge.about(self.pool).queue
        return super().get_context_data(
            queue_is_known=known,
            spooling=holds.SPOOLING,
            most_in_the_page=holds.JOBS_PER_COMMAND,
            **kwargs,
        )


class ReleaseCommands(PoolPage):
    """Those of a group that is too large for its commands to be in the page."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = ReleaseForm(request.GET)
        if not form.is_valid() or request.GET.keys() - {"pool", *form.fields}:
            return HttpResponse("This is not the address of a group.\n", "text/plain", status=400)
        lines = "".join(f"{command}\n" for command in form.commands(self.pool))
        saved_as = {"Content-Disposition": 'attachment; filename="release.sh"'}
        return HttpResponse(lines, "text/plain; charset=utf-8", headers=saved_as)


class WhyIdle(PoolPage):
    http_method_names = ("post",)

    def post(self, request: HttpRequest) -> HttpResponse:
        with refusals_as_messages(request):
            question = valid(IdleForm(request.POST)).ask(self.pool, request.user)
            return redirect("question", question.pk)
        return redirect(reverse("jobs", query={"pool": self.pool.name, "status": "idle"}))


@require_POST
@permission_required("problems.change_problem", raise_exception=True)
def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    problem = get_object_or_404(Problem, pk=pk)
    with refusals_as_messages(request):
        valid(AcknowledgeForm(request.POST)).apply(problem, request.user)
    return redirect(came_from(request) or reverse("overview", query={"pool": problem.pool.name}))
