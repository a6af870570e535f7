import django_filters

from pools.filters import PoolFilter
from problems.models import Kind
from web.filters import Filters, SortFilter, YesNoFilter


class ProblemFilters(Filters):
    pool = PoolFilter()
    open = YesNoFilter("ended_at", lookup_expr="isnull", label="Show", yes="Open", no="Closed")
    kind = django_filters.ChoiceFilter(choices=Kind.choices, empty_label="Any", label="Kind")
    subject = django_filters.CharFilter(lookup_expr="icontains", label="Subject contains")
    sort = SortFilter("cores", "started_at", "ended_at")
