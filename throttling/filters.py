from django import forms

from pools.filters import PoolFilter
from pools.models import Pool
from queues.models import Queue
from throttling.board import STATES, Board, Standing
from web.filters import Filters, NameOrPartFilter, SortFilter


class LogFilters(Filters):
    pool = PoolFilter("queue__pool")
    queue = NameOrPartFilter("queue__name", Queue, "Queue")


class DecisionFilters(LogFilters):
    sort = SortFilter("at")


class BoardForm(forms.Form):
    queue = forms.CharField(required=False, label="Name contains")
    family = forms.CharField(required=False)
    state = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((s, s.capitalize()) for s in STATES)]
    )

    def standings(self, pool: Pool | None) -> list[Standing]:
        """Those nearest to a limit first."""
        name, family, state = (self.cleaned_data[field] for field in self.fields)
        found = [
            standing
            for standing in Board().standings
            if (pool is None or standing.queue.pool_id in (None, pool.pk))
            and name.lower() in standing.queue.name.lower()
            and family.lower() in ("", standing.queue.family.name.lower())
            and state in ("", standing.state)
        ]
        return sorted(found, key=_urgency)


def _urgency(standing: Standing) -> tuple[int, float]:
    nearest = standing.decision.nearest
    return STATES.index(standing.state), -nearest.fullness if nearest else 1
