"""Efficiency, as pages and in the API."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.fields import DateTimeField
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.filters import MAX_HOURS
from jobs.ingest.day_sums import DIMENSIONS
from jobs.models import LABELS, Rollup
from jobs.reports import efficiency
from jobs.reports.efficiency_serializers import (
    STORED_FROM,
    EfficiencySerializer,
    GroupSerializer,
)
from jobs.reports.lacking import lacked_by
from jobs.status import ON_A_SLOT
from pools import selection
from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from web import ranges
from web.api import paged
from web.filters import sort_choices, sort_rows
from web.forms import refuse_unused, valid
from web.lists import Listing
from web.paging import ApiPaging
from web.ranges import Range, RangeForm
from web.templatetags.web import name_in

JOBS_SHOWN, PARTS_SHOWN = 10, 100


class EfficiencyForm(RangeForm):
    by = forms.ChoiceField(
        choices=[(name, name.replace("_", " ").capitalize()) for name in DIMENSIONS],
        required=False,
    )
    jobs = forms.ChoiceField(
        choices=[("", "All"), ("running", "Running"), ("finished", "Finished")],
        required=False,
    )
    ended_within_hours = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_HOURS, widget=forms.HiddenInput
    )
    sort = forms.ChoiceField(
        choices=sort_choices(efficiency.SORTS), required=False, widget=forms.HiddenInput
    )

    def clean_by(self) -> str:
        return str(self.cleaned_data["by"] or "workflow")

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("ended_within_hours") and self.names_a_range:
            self.add_error("ended_within_hours", "Give either this or a range.")

    def range(self, now: datetime) -> Range:
        found = super().range(now)
        if hours := self.cleaned_data["ended_within_hours"]:
            return replace(found, start=found.end - timedelta(hours=hours), span="")
        return found

    def scope(self, pool: Pool) -> efficiency.Scope:
        is_limited = self.names_a_range or self.cleaned_data["ended_within_hours"]
        period = self.range(pool.now) if is_limited or not pool.is_dump else None
        return efficiency.Scope(pool, self.cleaned_data["jobs"], period)

    def context(self, scope: efficiency.Scope) -> dict[str, Any]:
        """For `jobs/efficiency_scope.html`, and for links that keep the scope."""
        period = self.range(scope.pool.now)
        return {
            "scope": scope,
            "range": replace(period, span="") if scope.period is None else period,
            "same_scope": {"jobs": scope.jobs, **self.given_range},
            "keep_days": settings.PORTAL_KEEP_FINISHED_DAYS,
        }

    @property
    def given_range(self) -> dict[str, str]:
        return {
            name: self.data.get(name, "") for name in (*ranges.PARAMETERS, "ended_within_hours")
        }

    def rows(self, pool: Pool) -> list[dict[str, Any]]:
        found = efficiency.groups(self.scope(pool), self.cleaned_data["by"])
        return sort_rows(found, self.cleaned_data["sort"] or "-wasted_core_hours")


class GroupForm(EfficiencyForm):
    name = forms.CharField(strip=False, widget=forms.HiddenInput)
    detail = forms.ChoiceField(
        choices=[("all", "Of the whole range, however large")], required=False
    )

    def scope(self, pool: Pool) -> efficiency.Scope:
        scope, name = super().scope(pool), self.cleaned_data["name"]
        scope.only[self.cleaned_data["by"]] = name_in(name)
        return scope

    def details(self, scope: efficiency.Scope) -> dict[str, Any]:
        whole, parts = efficiency.whole_and_parts(scope)
        return {
            "name": self.cleaned_data["name"],
            **whole,
            "stored_from": scope.stored_from,
            "split_by": scope.split_by,
            "parts": sort_rows(parts, "-wasted_core_hours")[:PARTS_SHOWN],
            "endings": efficiency.endings(scope),
            **efficiency.steps_and_sources(scope),
        }


class EfficiencyList(PoolListPage):
    template_name = "jobs/efficiency_list.html"
    noun = "group"
    default_sort = "-wasted_core_hours"
    serializer_class = EfficiencySerializer

    def listing(self) -> Listing:
        form = EfficiencyForm(self.parameters())
        return Listing(form, form.rows(self.pool) if form.is_valid() else [])

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if (form := kwargs["form"]).is_valid():
            kwargs |= form.context(form.scope(self.pool))
            kwargs["noun"] = form.cleaned_data["by"].replace("_", " ")
            kwargs["has_homes"] = form.cleaned_data["by"] in LABELS
            kwargs["has_events"] = _has_events(kwargs.get("page", ()))
            useless = lacked_by(self.pool) - {form.cleaned_data["by"]}
            by = form.fields["by"]
            by.choices = [(name, label) for name, label in by.choices if name not in useless]
        return super().get_context_data(**kwargs)


def _has_events(rows: Iterable[dict[str, Any]]) -> bool:
    figures = "event_rate", "outside_loop_share", "reading_share"
    return any(row[name] is not None for row in rows for name in figures)


def breakdowns(form: GroupForm, pool: Pool) -> dict[str, Any]:
    """For `jobs/breakdowns.html`."""
    scope = form.scope(pool)
    if is_shortened := scope.is_large and not form.cleaned_data["detail"]:
        scope = scope.last_day
    group = form.details(scope)
    stalled = scope.own_jobs.filter(
        status__in=ON_A_SLOT, run_seconds__isnull=False, progress_state="stalled"
    )
    worst = efficiency.least_efficient(scope)
    only = {form.cleaned_data["by"]: group["name"]}
    return form.context(scope) | {
        "is_shortened": is_shortened,
        "group": group,
        "has_events": _has_events(group["parts"]),
        "parts_shown": PARTS_SHOWN,
        "only": only,
        "only_ended": None if scope.job_filters is None else only | scope.job_filters,
        "stalled": stalled[: min(group["stalled_jobs"], JOBS_SHOWN)],
        "worst": worst.prefetch_related("schedd")[:JOBS_SHOWN] if group["jobs"] else [],
    }


class GroupPage(PoolPage):
    """One subsite or input location. Any other group of jobs has a home page."""

    template_name = "jobs/group.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        query = request.GET.copy()
        if (by := query.pop("by", [""])[-1] or "workflow") in LABELS:
            return redirect(reverse("home", args=[by], query=query))
        form = GroupForm(request.GET)
        refuse_unused(form, request.GET, also=("pool",))
        if not form.is_valid():
            return self.render_to_response(self.get_context_data(form=form), status=400)
        return self.render_to_response(self.get_context_data(**breakdowns(form, self.pool)))


PARAMETERS = [
    selection.POOL_PARAMETER,
    OpenApiParameter("by", enum=DIMENSIONS),
    OpenApiParameter("jobs", enum=["running", "finished"]),
    OpenApiParameter("ended_within_hours", int),
    *RangeForm.api_parameters(),
]


class EfficiencyPaging(ApiPaging):
    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        described = super().get_paginated_response_schema(schema)
        time = {"type": "string", "format": "date-time", "nullable": True}
        described["properties"]["stored_from"] = time | {"description": STORED_FROM}
        return described


class EfficiencyViewSet(viewsets.GenericViewSet[Rollup]):
    """Running jobs and those that ended in the range, most wasteful group first."""

    queryset = Rollup.objects.none()
    serializer_class = EfficiencySerializer
    pagination_class = EfficiencyPaging

    @extend_schema(parameters=[*PARAMETERS, OpenApiParameter("sort")])
    def list(self, request: Request) -> Response:
        form, pool = valid(EfficiencyForm(request.query_params)), selection.for_api(request)
        response, since = paged(self, form.rows(pool)), form.scope(pool).stored_from
        response.data["stored_from"] = since and DateTimeField().to_representation(since)
        return response

    @extend_schema(
        parameters=[*PARAMETERS, OpenApiParameter("name", required=True)], responses=GroupSerializer
    )
    @action(detail=False)
    def group(self, request: Request) -> Response:
        """One group, with its sites, steps, data sources and exit codes."""
        form = valid(GroupForm(request.query_params))
        details = form.details(form.scope(selection.for_api(request)))
        return Response(GroupSerializer(details).data)
