"""Which queues a stored job matches, and which of them it belongs to."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property

from django.db.models import Q

from jobs import shared_values
from jobs.models import BriefRollup
from jobs.reports import job_counts
from pools.models import Pool, Schedd
from queues.models import Queue
from queues.plan import OWN_PILOT, job_constraint

AWAITS_POLL = "the jobs have not been read since its constraint was edited"


class Membership:
    """A job points to the list of the constraints that it met. Jobs are picked by those lists.

    The portal's own pilots match no queue, whatever its constraint says.
    """

    def __init__(self, pool: Pool) -> None:
        self.pool, self.queues = pool, list(pool.queues.all())
        constraints = {queue.pk: job_constraint(queue) for queue in self.queues}
        self._keys = {pk: constraint.key for pk, constraint in constraints.items() if constraint}
        self._places = {str(pk): place for place, pk in enumerate(self._keys)}

    def matched(self, list_id: int | None) -> list[int]:
        """The ids of the queues, in their order."""
        return self._matches.get(list_id or 0, [])

    def first(self, list_id: int | None) -> int | None:
        return next(iter(self.matched(list_id)), None)

    def is_pilot(self, list_id: int | None) -> bool:
        return OWN_PILOT in self._lists.get(list_id or 0, ())

    def belonging_to(self, queue_id: int | None) -> Q:
        """For jobs and rollups: those whose first queue it is, among the queued and the recent."""
        if queue_id is None:
            assigned = [pk for pk, queues in self._matches.items() if queues]
            return ~Q(constraints_met__in=assigned)
        return Q(constraints_met__in=[pk for pk in self._matches if self.first(pk) == queue_id])

    def matching(self, queue_ids: Set[int]) -> Q:
        """Like `belonging_to`, but for the jobs that match any of these queues, first or not."""
        lists = [pk for pk, queues in self._matches.items() if not queue_ids.isdisjoint(queues)]
        return Q(constraints_met__in=lists)

    def why_unknown(self, queue: Queue, schedds: Iterable[Schedd]) -> str:
        """Why the jobs that it has on these schedds cannot be counted."""
        key = self._keys.get(queue.pk)
        lacking = [schedd for schedd in schedds if key and key not in schedd.known_constraints]
        if any(key in schedd.slow_rules for schedd in lacking):
            return "its job constraint is too slow to evaluate"
        return AWAITS_POLL if lacking else ""

    @cached_property
    def _lists(self) -> Mapping[int, Sequence[str]]:
        if not self.queues:
            return {}
        rollups = job_counts.current(self.pool, BriefRollup)
        return shared_values.name_lists(
            rollups.values_list("constraints_met", flat=True).distinct()
        )

    @cached_property
    def _matches(self) -> dict[int, list[int]]:
        return {
            pk: [
                int(name)
                for name in sorted(self._places.keys() & names, key=self._places.__getitem__)
            ]
            for pk, names in self._lists.items()
            if OWN_PILOT not in names
        }
