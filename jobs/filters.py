import re
from datetime import timedelta
from typing import Any, get_args

import django_filters
from django import forms
from django.db.models import Q, QuerySet, Sum

from jobs.ads.progress import State
from jobs.models import BriefRollup, DemandRollup, Rollup
from jobs.reports import names
from jobs.reports.demand_filters import DemandFilters
from jobs.reports.job_counts import BRIEF_COLUMNS, ended_within
from jobs.status import Status
from pools.filters import PoolFilter
from pools.models import Pool, Schedd
from pools.values import MAX_INT
from web.filters import DayFilter, Filters, SortFilter, WholeNumberFilter, YesNoFilter
from web.several import ChoicesFilter, NamesFilter, NumbersFilter, TextsFilter

JOB_ID = re.compile(
    r"\A(?:(?P<schedd>[^#\s]+)#)?(?P<cluster>\d{1,9})(?:\.(?P<proc>\d{1,9}))?(?:#\S*)?\Z"
)

MAX_HOURS = 100_000
Rows = QuerySet[Any]


def job_id_filter(text: str) -> Q | None:
    """For `cluster`, `cluster.proc` or a GlobalJobId."""
    found = JOB_ID.match(text)
    if found is None:
        return None
    wanted = Q(cluster=found["cluster"])
    if found["proc"]:
        wanted &= Q(proc=found["proc"])
    if found["schedd"]:
        wanted &= Q(global_id=text) | Q(global_id__startswith=f"{text}#")
    return wanted


class LabelFilter(NamesFilter):
    def names(self) -> Rows:
        return names.of_any_pool(self.field_name)


class ScheddsFilter(NamesFilter):
    def filter(self, qs: Rows, value: list[str]) -> Rows:
        if not value:
            return qs
        return qs.filter(schedd__in=list(super().filter(Schedd.objects.all(), value)))


class RollupFilters(Filters):
    """The filters that fit rollups as well as jobs."""

    pool = PoolFilter(method="filter_pool")
    queued = YesNoFilter(label="Show", yes="In the queue", no="In the history")
    status = ChoicesFilter(choices=Status.choices, label="Status")
    owner = LabelFilter(label="Owner")
    workflow = LabelFilter(label="Workflow")
    site = LabelFilter(label="Site")
    group = LabelFilter(label="Accounting group")
    schedd = ScheddsFilter("name", label="Schedd")
    progress = ChoicesFilter(
        "progress_state", choices=[(s, s.capitalize()) for s in get_args(State)], label="Progress"
    )
    succeeded = YesNoFilter(label="Succeeded")
    exit_code = NumbersFilter(label="Exit code", limit=MAX_INT)
    hold_code = NumbersFilter(label="Hold code", limit=MAX_INT)
    hold_pattern = LabelFilter(label="Hold message (masked)")
    subsite = LabelFilter(label="Subsite")
    input_location = LabelFilter(
        label="Input",
        help_text="Onsite or Offsite.",
        spelling=str.capitalize,
    )
    primary_dataset = LabelFilter(label="Dataset")
    ended_within_hours = WholeNumberFilter(
        method="filter_ended",
        min_value=1,
        max_value=MAX_HOURS,
        label="Ended within (h)",
        help_text="Clock hours, the current one included.",
    )

    @property
    def clock(self) -> Pool:
        """The one whose clock counts."""
        pools = (
            [self.form.cleaned_data["pool"]]
            if self.form.cleaned_data.get("pool")
            else list(Pool.objects.all()[:2])
        )
        return pools[0] if len(pools) == 1 else Pool()

    def filter_pool(self, rows: Rows, _: str, pool: Pool) -> Rows:
        if not Schedd.objects.exclude(pool=pool).exists():
            return rows  # leaves the database free to walk the index of the sort order
        return rows.filter(schedd__in=list(pool.schedds.all()))

    def filter_ended(self, rows: Rows, _: str, hours: int) -> Rows:
        return rows.filter(ended_within(self.clock, hours))


class DaysForm(forms.Form):
    def clean(self) -> None:
        for event in ("submitted", "ended"):
            first, last = (self.cleaned_data.get(f"{event}_{end}") for end in ("from", "to"))
            if first and last and last <= first:
                self.add_error(f"{event}_to", "The range's last day is before its first.")


class JobFilters(RollupFilters, DemandFilters):
    class Meta:
        form = DaysForm

    fit_rollups = frozenset(RollupFilters.base_filters)
    fit_brief = fit_rollups & (BRIEF_COLUMNS | {"pool", "ended_within_hours"})
    fit_demand = frozenset(
        ["pool", "schedd", "queued", "status", "workflow", *DemandFilters.base_filters]
    )

    node = NamesFilter(label="Machine", spelling=str.lower)
    dag_cluster = WholeNumberFilter(
        label="DAG", help_text="The cluster of its DAGMan job.", min_value=0, max_value=MAX_INT
    )
    job_id = TextsFilter(
        item=forms.RegexField(
            JOB_ID, error_messages={"invalid": "Give a cluster, cluster.proc or GlobalJobId."}
        ),
        method="filter_job_id",
        label="Job id",
        help_text="Clusters, cluster.proc or GlobalJobIds, separated by commas.",
    )
    submitted_within_hours = WholeNumberFilter(
        method="filter_submitted", min_value=1, max_value=MAX_HOURS, label="Submitted within (h)"
    )
    submitted_from = DayFilter("submitted_at", "Submitted from")
    submitted_to = DayFilter("submitted_at", "Submitted to", closes=True)
    ended_from = DayFilter("ended_at", "Ended from")
    ended_to = DayFilter("ended_at", "Ended to", closes=True)
    sort = SortFilter(
        *("ended_at", "status", "owner", "group", "workflow", "site"),
        *("cores", "memory_mb", "run_seconds", "cpu_efficiency"),
        submitted_at=("submitted_at", "schedd_id", "cluster", "proc"),
        job_id=("cluster", "proc"),
    )

    def filter_submitted(self, rows: Rows, _: str, hours: int) -> Rows:
        return rows.filter(submitted_at__gte=self.clock.now - timedelta(hours=hours))

    def filter_job_id(self, rows: Rows, _: str, ids: list[str]) -> Rows:
        return rows.filter(Q(*filter(None, map(job_id_filter, ids)), _connector=Q.OR))

    def exact_count(self) -> int | None:
        used = set(self.form.changed_data) - {"sort"}
        if not self.is_valid():
            return None
        rollups = self.narrow(everything := Rollup.objects.all())
        if not used <= self.fit_rollups:
            if rollups is not everything or not used <= self.fit_demand:
                return None
            rollups = DemandRollup.objects.all()
        elif rollups is everything and used <= self.fit_brief:
            rollups = BriefRollup.objects.all()
        elif "ended_within_hours" in used:  # the index begins with these two
            schedds = list(Schedd.objects.values_list("pk", flat=True))
            rollups = rollups.filter(schedd__in=schedds, queued__in=[True, False])
        return self.count_in(rollups, used)

    def count_in(self, rollups: Rows, used: set[str]) -> int:
        """The jobs of those rollups that pass the filters named in `used`."""
        for name in used:
            rollups = self.filters[name].filter(rollups, self.form.cleaned_data[name])
        return int(rollups.aggregate(jobs=Sum("jobs", default=0))["jobs"])

    def filter_queryset(self, queryset: Rows) -> Rows:
        return super().filter_queryset(self.narrow(queryset))  # type: ignore[no-any-return]

    def narrow(self, rows: Rows) -> Rows:
        """For a list of only some jobs. It gets rollups as well as jobs."""
        return rows


class ClusterFilters(JobFilters):
    sort = None  # type: ignore[assignment]


class GapFilters(Filters):
    pool = PoolFilter("schedd__pool")
    schedd = django_filters.CharFilter("schedd__name")
