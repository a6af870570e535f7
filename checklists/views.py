from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Sum
from django.forms import HiddenInput
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import content_disposition_header

from checklists import tasks
from checklists.coverage import population
from checklists.coverage.counts import STANDINGS
from checklists.coverage.export import CONTENT_TYPES, export
from checklists.coverage.heatmap import heat_map
from checklists.filters import CoveredJobFilters
from checklists.forms import CoverageForm, DeployedForm
from checklists.models import Checklist, Entry
from jobs.ads.derived import STANDS_IN_FOR
from jobs.lists import JobList
from jobs.models import Rollup
from pools import trends
from pools.condor import VERDICTS
from pools.selection import PoolPage
from web import charts
from web.charts import Chart, ChartPanel, Line
from web.forms import refuse_unused
from web.lists import Listing

VALUES_SHOWN = 25


class CoveragePage(PoolPage):
    """Subclasses give `details`, and `rows` for the export."""

    own_parameters: tuple[str, ...] = ()

    def parameters(self) -> dict[str, Any]:
        """The form sends its time window along when the choice of jobs changes to queued ones."""
        parameters = self.request.GET.dict()
        if parameters.get("jobs") == "queued":
            parameters.pop("ended_within_hours", None)
        return parameters

    def details(self, form: CoverageForm) -> dict[str, Any]:
        raise NotImplementedError

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = CoverageForm(self.pool, self.parameters())
        refuse_unused(form, request.GET, also=("pool", "format", *self.own_parameters))
        if form.is_valid():
            try:
                details = self.details(form)
            except ValidationError as error:
                form.add_error(None, error)
        if form.errors:
            return self.render_to_response(self.get_context_data(form=form), status=400)
        wanted = request.GET.get("format", "")
        if wanted in CONTENT_TYPES:
            return _download(export(details["rows"], wanted, details.get("by")), wanted, form)
        selection = form.selection
        form.data = {**form.data, "checklist": form.chosen.name, "jobs": selection.which}
        if selection.which == "queued":
            del form.fields["ended_within_hours"]
        context = self.get_context_data(
            form=form,
            checklist=form.chosen,
            selection=selection,
            carried={name: form.data.get(name) for name in form.fields if name != "checklist"},
            **details,
        )
        return self.render_to_response(context)


class Table(CoveragePage):
    template_name = "checklists/table.html"

    def details(self, form: CoverageForm) -> dict[str, Any]:
        rows = population.measure(form.entries, form.selection)
        sections = [
            (standing, title, [row for row in rows if row.standing == standing])
            for standing, title in STANDINGS.items()
        ]
        counts = {standing: len(own) for standing, _, own in sections}
        if counts["unknown"] and not any(row.state == "measured" for row in rows):
            counts = {"pending": counts["pending"]}  # the others are unknown
        return {
            "rows": rows,
            "sections": sections,
            "counts": counts,
            "markdown": export(rows, "markdown"),
        }


class HeatMapPage(CoveragePage):
    template_name = "checklists/heatmap.html"
    own_parameters = ("by",)

    def details(self, form: CoverageForm) -> dict[str, Any]:
        by, entries = self._by(form) or "schedd", form.entries
        if self.request.GET.get("format") in CONTENT_TYPES:
            return {"rows": population.measure(entries, form.selection, by), "by": by}
        return {
            "by": by,
            "map": heat_map(entries, form.selection, by),
            "dimensions": population.dimensions(form.chosen),
        }

    def _by(self, form: CoverageForm) -> str | None:
        """Choosing another checklist sends along a dimension that only the last one may have."""
        name = self.request.GET.get("by", "")
        is_known = any(population.dimension(each, name) for each in Checklist.objects.all())
        if is_known and "format" not in self.request.GET:
            return population.dimension(form.chosen, name)
        return form.dimension(name)


class AttributePage(CoveragePage):
    template_name = "checklists/attribute.html"
    own_parameters = charts.PARAMETERS

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"checklist": self.kwargs["checklist"]}

    def details(self, form: CoverageForm) -> dict[str, Any]:
        pool, entry = self.pool, _entry(**self.kwargs)
        form.fields["checklist"].widget = HiddenInput()
        name = entry.attribute.lower()
        rows = population.measure([entry], form.selection, "schedd")
        [total] = population.measure([entry], form.selection)
        line = Line(name, "Valid, of the queued jobs it applies to", "running", "area")
        panel = ChartPanel(self.request.GET, pool.now)
        if not pool.is_dump:
            points = partial(trends.points, pool, entry.checklist.series)
            panel.add(points, [Chart("Coverage", [line], " %")])
        column = STANDS_IN_FOR.get(name)
        rollups = form.selection.rollups(Rollup)
        return {
            "entry": entry,
            "total": total,
            "verdicts": VERDICTS,
            "lines": [(row, list(row.verdicts.items())) for row in rows],
            "names": total.names.most_common(),
            "rows": rows,
            "by": "schedd",
            "values": total.most_common(VALUES_SHOWN),
            "sighting": pool.sightings.filter(attribute=name).first(),
            "charts": panel,
            "derived_column": column,
            "derived": column
            and rollups.exclude(**{column: None})
            .values_list(column)
            .annotate(n=Sum("jobs"))
            .order_by("-n")[:10],
        }


class CoveredJobs(JobList):
    template_name = "checklists/jobs.html"
    is_whole = False

    def listing(self) -> Listing:
        self.entry = _entry(**self.kwargs)
        parameters = self.parameters()
        parameters.setdefault("jobs", population.Selection(self.pool).which)
        if queued := parameters["jobs"] == "queued":
            parameters.pop("ended_within_hours", None)
        filters = CoveredJobFilters(parameters, self.rows(), entry=self.entry)
        if queued:
            filters.form.fields["ended_within_hours"].widget = HiddenInput()
        return Listing(filters.form, filters.qs, filters.exact_count())

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(entry=self.entry, **kwargs)


class Deployed(PoolPage):
    template_name = "checklists/deployed.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        initial = {"checklist": population.opening_checklist(self.pool), **self.request.GET.dict()}
        form = kwargs.get("form") or DeployedForm(initial=initial)
        return super().get_context_data(
            form=form, names=Entry.objects.values_list("attribute", flat=True)
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        form = DeployedForm(request.POST)
        if not form.is_valid():
            return self.render_to_response(self.get_context_data(form=form), status=400)
        return redirect(
            "question", tasks.ask_if_deployed(self.pool, request.user, **form.cleaned_data).pk
        )


def _entry(checklist: str, attribute: str) -> Entry:
    return get_object_or_404(Entry, checklist__name=checklist, attribute__iexact=attribute)


def _download(content: str, wanted: str, form: CoverageForm) -> HttpResponse:
    response = HttpResponse(content, content_type=f"{CONTENT_TYPES[wanted]}; charset=utf-8")
    name = f"coverage-{form.chosen.name}.{'md' if wanted == 'markdown' else wanted}"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response
