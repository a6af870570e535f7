import django_filters
from django.db.models import QuerySet

from pools.filters import PoolFilter
from problems.models import Kind, Problem, Severity
from web.filters import Filters, SortFilter, YesNoFilter


class ProblemFilters(Filters):
    pool = PoolFilter()
    open = YesNoFilter("ended_at", lookup_expr="isnull", label="Show", yes="Open", no="Closed")
    severity = django_filters.ChoiceFilter(
        choices=[(each.word, each.label) for each in reversed(Severity)],
        empty_label="Any",
        method="filter_severity",
        label="Severity",
    )
    kind = django_filters.ChoiceFilter(
        choices=[(kind, Problem(kind=kind).title) for kind in Kind.values],
        empty_label="Any",
        label="Kind",
    )
    subject = django_filters.CharFilter(lookup_expr="icontains", label="Subject contains")
    sort = SortFilter("cores", "started_at", "ended_at", severity=["severity", "cores"])

    def filter_severity(self, rows: QuerySet[Problem], _: str, word: str) -> QuerySet[Problem]:
        return rows.filter(severity=Severity[word.upper()])
