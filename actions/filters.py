import django_filters

from actions.kinds import Kind, Outcome
from pools.filters import PoolFilter
from web.filters import Filters
from web.several import NamesFilter


class ActionFilters(Filters):
    pool = PoolFilter()
    action = django_filters.ChoiceFilter("kind", choices=Kind.choices)
    by = django_filters.CharFilter(help_text="A user's name.")


class TargetFilters(Filters):
    outcome = django_filters.ChoiceFilter(
        choices=Outcome.choices, empty_label="Any", label="Result"
    )
    owner = NamesFilter(label="Owner")
