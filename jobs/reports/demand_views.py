"""Demand by workflow and site, as a page and in the API."""

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.models import DemandRollup
from jobs.reports.demand import Demand, SiteDemand, by_site
from jobs.serializers import NamedSerializer, SiteDemandSerializer
from pools import selection
from pools.selection import PoolListPage
from web.api import SORT_PARAMETER, paged
from web.filters import sort_choices, sort_rows
from web.forms import valid
from web.lists import Listing
from web.templatetags.web import label

MAX_COLUMNS = 40
EMPTY_CELL = SafeString("<td></td>")

Row = dict[str, Any]


class DemandForm(forms.Form):
    name = forms.CharField(required=False, label="Workflow contains")
    site = forms.CharField(required=False, label="Site contains")
    sort = forms.ChoiceField(
        required=False,
        choices=sort_choices(["name", "idle_jobs", "idle_cores", "no_site_jobs", "no_slots_jobs"]),
        widget=forms.HiddenInput,
    )

    def rows(self, demand: Demand) -> list[Row]:
        name, site = (self.cleaned_data[field].lower() for field in ("name", "site"))
        rows = [row for row in demand.workflows() if name in (row["name"] or "").lower()]
        if site:
            rows = [row for row in rows if any(site in key for key in by_site(row["work"]))]
        rows.sort(key=lambda row: (-row["idle_jobs"], row["name"] or ""))
        return sort_rows(rows, self.cleaned_data["sort"] or "-no_slots_jobs")


def _figure(help_text: str | None = None) -> serializers.IntegerField:
    return serializers.IntegerField(allow_null=True, help_text=help_text)


class DemandTotalsSerializer(serializers.Serializer[Any]):
    """Each job counts once, however many sites it lists."""

    idle_jobs = _figure()
    idle_cores = _figure()
    no_site_jobs = _figure("Those that name no site.")
    no_site_cores = _figure()
    no_slots_jobs = _figure("Those that name only sites with no slots.")
    no_slots_cores = _figure()


class WorkflowTotalsSerializer(NamedSerializer, DemandTotalsSerializer):
    pass


class WantedSiteSerializer(NamedSerializer, SiteDemandSerializer):
    pass


class WorkflowDemandSerializer(WorkflowTotalsSerializer):
    sites = serializers.SerializerMethodField()

    @extend_schema_field(WantedSiteSerializer(many=True))
    def get_sites(self, row: Row) -> list[dict[str, Any]]:
        return [vars(site) for _, site in sorted(by_site(row["work"]).items())]


class DemandMatrix(PoolListPage):
    template_name = "jobs/demand.html"
    noun = "workflow"
    default_sort = "-no_slots_jobs"
    serializer_class = WorkflowTotalsSerializer

    def listing(self) -> Listing:
        self.demand = Demand(self.pool)
        form = DemandForm(self.parameters())
        return Listing(form, form.rows(self.demand) if form.is_valid() else [])

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if "page" not in kwargs:
            return super().get_context_data(**kwargs)
        rows = [(row, by_site(row["work"])) for row in kwargs["page"]]
        part = kwargs["form"].cleaned_data["site"].lower()
        columns = self._columns({key for _, sites in rows for key in sites if part in key})
        shown = columns[:MAX_COLUMNS]
        return super().get_context_data(
            totals=self.demand.totals(self.demand.work),
            columns=shown,
            left_out=len(columns) - len(shown),
            lines=[(row, self._cells(row["name"], sites, shown)) for row, sites in rows],
            **kwargs,
        )

    def _columns(self, keys: Iterable[str]) -> list[Row]:
        """First the sites that jobs wait for in vain, and then those that are most needed."""
        demand = self.demand
        in_vain = by_site(demand.without_slots(demand.work) or ())
        free = {name.lower(): cores for name, cores in demand.free_cores.items()}
        slots_name = {name.lower(): name for name in demand.free_cores}

        def place(key: str) -> tuple[bool, int, int, str]:
            site = demand.by_site[key]
            return key not in in_vain, -site.unique_idle_jobs, -site.matching_idle_jobs, key

        return [
            vars(demand.by_site[key])
            | {
                "key": key,
                "name": slots_name.get(key, demand.by_site[key].name),
                "has_slots": demand.has_slots and demand.has_slots([key]),
                "free_cores": free.get(key),
            }
            for key in sorted(keys, key=place)
        ]

    def _cells(
        self, workflow: str | None, sites: dict[str, SiteDemand], columns: Sequence[Row]
    ) -> SafeString:
        """Not in the template, which would take a second over this many."""
        jobs = reverse("jobs", query={"pool": self.pool.name, "workflow": label(workflow)})
        cells = []
        for column in columns:
            if (site := sites.get(column["key"])) is None:
                cells.append(EMPTY_CELL)
                continue
            colour = "warn" if site.unique_idle_jobs else "idle"
            cells.append(
                format_html(
                    '<td class="{}"><a href="{}&amp;{}">{}</a></td>',
                    "bad" if column["has_slots"] is False else colour,
                    jobs,
                    urlencode({"could_run_at": column["name"]}),
                    f"{site.matching_idle_jobs:,}",
                )
            )
        return SafeString("".join(cells))


class DemandViewSet(viewsets.GenericViewSet[DemandRollup]):
    """Each workflow's idle jobs, by the sites that they list."""

    queryset = DemandRollup.objects.none()
    serializer_class = WorkflowDemandSerializer

    @extend_schema(
        parameters=[
            selection.POOL_PARAMETER,
            OpenApiParameter("name", description="Part of the workflow's name."),
            OpenApiParameter("site", description="Part of the name of a site that it wants."),
            SORT_PARAMETER,
        ]
    )
    def list(self, request: Request) -> Response:
        form = valid(DemandForm(request.query_params))
        return paged(self, form.rows(Demand(selection.for_api(request))))

    @extend_schema(parameters=[selection.POOL_PARAMETER], responses=DemandTotalsSerializer)
    @action(detail=False)
    def totals(self, request: Request) -> Response:
        """The pool's idle jobs, each counted once."""
        demand = Demand(selection.for_api(request))
        return Response(DemandTotalsSerializer(demand.totals(demand.work)).data)
