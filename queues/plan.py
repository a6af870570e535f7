"""The constraints that queues put to jobs and slots."""

from pools.condor import Constraint, digest
from pools.models import Pool
from queues.models import Queue, Switch
from queues.validators import without_separators
from queues.workers import tags

OWN_PILOT = "pilot"  # the name of the constraint that this portal's pilots meet


def job_constraint(queue: Queue) -> Constraint | None:
    """Named for the queue, so that an edit to one leaves the jobs of the others known."""
    return Constraint(str(queue.pk), queue.job_constraint) if queue.job_constraint.strip() else None


def slot_constraint(queue: Queue) -> Constraint | None:
    """Named for its text, which many queues share."""
    requirement = without_separators(queue.slot_requirement)
    return Constraint(digest(requirement)[:8], requirement) if requirement else None


def job_constraints(pool: Pool) -> tuple[Constraint, ...]:
    queues = pool.queues.order_by("pk")
    constraints = tuple(filter(None, map(job_constraint, queues)))
    # In a pool that only receives pilots, they are jobs like any other.
    if not any(queue.schedds for queue in queues):
        return constraints
    return *constraints, Constraint(OWN_PILOT, tags.constraint(Switch.get().portal_id))


def slot_constraints(pool: Pool) -> tuple[Constraint, ...]:
    return tuple(dict.fromkeys(filter(None, map(slot_constraint, pool.queues.order_by("pk")))))


def rule_names(pool: Pool) -> dict[str, str]:
    """By key, in the operator's words."""
    kinds = ("job constraint", job_constraint), ("slot requirement", slot_constraint)
    return {
        constraint.key: f"the {kind} of queue {queue}"
        for queue in pool.queues.all()
        for kind, of in kinds
        if (constraint := of(queue))
    }
