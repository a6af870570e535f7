"""Queries that work on any pool, for someone who has saved none."""

from queries.models import Over, SavedQuery

EXAMPLES = [
    SavedQuery(name="Jobs by owner and status", group_by=["Owner", "JobStatus"]),
    SavedQuery(
        name="Jobs that have started more than once",
        constraint="NumJobStarts > 1",
        attributes=["Owner", "NumJobStarts", "LastRemoteHost"],
    ),
    SavedQuery(
        name="Exit codes of the last six hours",
        over=Over.HISTORY,
        constraint="EnteredCurrentStatus > time() - 6 * 3600",
        group_by=["ExitCode"],
    ),
    SavedQuery(name="Slots by state", over=Over.SLOTS, group_by=["State", "Activity"]),
]
