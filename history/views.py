from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from history import concerns, endings, queue_readings
from history.standing import has_a_past, standing
from history.subjects import Subject
from jobs.reports.efficiency_views import GroupForm, breakdowns
from pools.selection import PoolPage
from web.charts import Chart, ChartPanel, Line
from web.forms import refuse_unused
from web.ranges import Range
from workflows.sizing.report import sizing_of

RUNNING = Line("running_cores", "Running", "running", "area")
OFFERED = Line("offered_cores", "Offered", "offered", "dashed")
IDLE = Line("idle_jobs", "Idle", "idle")
COULD_RUN = Line("matching_idle_jobs", "Idle, could run here", "idle")
HELD = Line("held_jobs", "Held", "held")
ENDINGS = (
    Chart(
        "Jobs ended in an hour",
        (
            Line("succeeded_jobs", "Succeeded", "running", "area"),
            Line("failed_jobs", "Failed", "held"),
            Line("removed_jobs", "Removed", "offered", "dashed"),
        ),
    ),
    Chart(
        "Failure rate and CPU efficiency of ended jobs",
        (
            Line("failure_rate", "Failure rate", "held", scale=100),
            Line("cpu_efficiency", "CPU efficiency", "other", scale=100),
        ),
        unit=" %",
    ),
)


class SubjectPage(PoolPage):
    """Of a site, workflow, owner or group. Its past is there even when its jobs are gone."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        kind = kwargs["kind"]
        form = GroupForm(request.GET.dict() | {"by": kind})
        refuse_unused(form, request.GET, also=("pool", "compare"))
        if not form.is_valid():
            context = self.get_context_data(form=form, kind=kind)
            return render(request, HomePage.template_name, context, status=400)
        subject = Subject(self.pool, kind, form.cleaned_data["name"])
        content = self.content(subject, form)
        context = self.get_context_data(subject=subject, kind=kind, name=subject.name, **content)
        return self.render_to_response(context)

    def content(self, subject: Subject, form: GroupForm) -> dict[str, Any]:
        return {}


class Breakdowns(SubjectPage):
    """This and the next are parts of a home page, which fetches them once it is shown."""

    template_name = "jobs/breakdowns.html"

    def content(self, subject: Subject, form: GroupForm) -> dict[str, Any]:
        return breakdowns(form, self.pool)


class RightSizing(SubjectPage):
    template_name = "workflows/sizing_panel.html"

    def content(self, subject: Subject, form: GroupForm) -> dict[str, Any]:
        return {"sizing": sizing_of(self.pool, subject.kind, subject.only[subject.kind])}


class HomePage(SubjectPage):
    template_name = "history/home.html"

    def content(self, subject: Subject, form: GroupForm) -> dict[str, Any]:
        now, period = standing(subject), form.range(self.pool.now)
        return {
            "now": now,
            "only": {subject.kind: subject.name},
            "range": period,
            "is_known": _is_known(subject),
            "queues": concerns.queues(subject),
            "subgroups": _subgroups(subject),
            "charts": self._charts(subject, period, now),
        }

    def _charts(self, subject: Subject, period: Range, now: dict[str, Any]) -> ChartPanel:
        panel = ChartPanel(self.request.GET, self.pool.now, period)
        if not self.pool.is_dump:
            cores = (RUNNING, OFFERED) if subject.kind == "site" else (RUNNING,)
            waiting = IDLE if now.get("matching_idle_jobs") is None else COULD_RUN
            charts = Chart("Cores", cores), Chart("Jobs waiting", (waiting, HELD))
            panel.add(partial(queue_readings.points, subject), charts)
        return panel.add(partial(endings.points, subject), ENDINGS)


def _is_known(subject: Subject) -> bool:
    pool, kind = subject.pool, subject.kind
    return (
        has_a_past(subject)
        or (kind == "group" and subject.name in pool.group_names)
        or (kind == "site" and pool.machines.filter(**subject.only).exists())
        or subject.has_had_jobs
    )


def _subgroups(subject: Subject) -> list[str]:
    names = subject.pool.group_names if subject.kind == "group" else ()
    return [name for name in names if name.rpartition(".")[0] == subject.name]
