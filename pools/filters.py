from typing import Any

import django_filters
from django import forms
from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema_field

from pools.cores.uses import OUT_OF_SERVICE, Shortage, Use
from pools.models import Pool, Slot, stale_filter
from pools.values import host_in
from web.filters import Filters, SortFilter, YesNoFilter
from web.several import NamesFilter

SLOT_STATES = (
    "unclaimed",
    "claimed",
    "owner",
    "matched",
    "preempting",
    "backfill",
    "drained",
    *OUT_OF_SERVICE,
)


@extend_schema_field(str)
class PoolFilter(django_filters.ModelChoiceFilter):
    def __init__(self, field_name: str = "pool", **kwargs: Any) -> None:
        super().__init__(
            field_name=field_name,
            queryset=Pool.objects.all(),
            to_field_name="name",
            widget=forms.HiddenInput,
            help_text="The pool's name.",
            error_messages={"invalid_choice": "There is no pool of that name."},
            **kwargs,
        )


class ScheddFilters(Filters):
    pool = PoolFilter()
    name = django_filters.CharFilter()
    stale = YesNoFilter(method="filter_stale")

    def filter_stale(self, schedds: QuerySet[Any], _: str, stale: bool) -> QuerySet[Any]:
        return schedds.filter(stale_filter()) if stale else schedds.exclude(stale_filter())


class CapacityFilters(Filters):
    pool = PoolFilter()
    name = django_filters.CharFilter(lookup_expr="icontains", label="Name contains")
    site = NamesFilter(label="Site")
    cores = django_filters.ChoiceFilter(
        choices=[(kind, kind.capitalize()) for kind in ("used", "free", "unusable")],
        empty_label="Any",
        method="filter_cores",
        label="Has cores",
    )
    has_gpus = YesNoFilter(method="filter_gpus", label="Has GPUs")

    def filter_gpus(self, rows: QuerySet[Any], _: str, wanted: bool) -> QuerySet[Any]:
        return rows.filter(gpus__gt=0) if wanted else rows.exclude(gpus__gt=0)

    def filter_cores(self, rows: QuerySet[Any], _: str, kind: str) -> QuerySet[Any]:
        if kind == "used":
            return rows.filter(offered_cores__gt=F("free_cores"))
        return rows.filter(**{f"{kind}_cores__gt": 0})


class MachineFilters(CapacityFilters):
    use = django_filters.ChoiceFilter(
        choices=Use.choices,
        empty_label="Any",
        method="filter_use",
        label="Use",
        help_text="Some of its cores are in this use.",
    )
    drain_reason = django_filters.CharFilter(label="Draining because")
    sort = SortFilter(
        *("name", "site", "offered_cores", "free_cores", "memory_mb", "slots", "gpus"),
        *(use.column for use in Use),
    )

    def filter_use(self, machines: QuerySet[Any], _: str, use: str) -> QuerySet[Any]:
        return machines.filter(**{f"{Use(use).column}__gt": 0})


class SlotFilters(CapacityFilters):
    machine = django_filters.CharFilter(method="filter_machine", label="Machine")
    kind = django_filters.ChoiceFilter(
        choices=Slot._meta.get_field("kind").choices, empty_label="Any", label="Kind"
    )
    state = django_filters.ChoiceFilter(
        choices=[(state, state) for state in SLOT_STATES], empty_label="Any", label="State"
    )
    use = django_filters.ChoiceFilter(choices=Use.choices, empty_label="Any", label="Use")
    shortage = django_filters.ChoiceFilter(
        choices=Shortage.choices, empty_label="Any", label="Stranded because"
    )
    sort = SortFilter("name", "site", "state", "cores", "memory_mb", "state_since")

    def filter_machine(self, slots: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return slots.filter(machine=host_in(name))
