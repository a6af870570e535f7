"""A pool's groups as pages, the API and metrics show them: the negotiator's figures, and jobs'."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

from jobs.reports import job_counts
from pools.models import Pool
from pools.values import moment
from shares.accounts import Accounts, Group, accounts_of, total
from shares.models import AccountingAds
from shares.standing import STARVED_SHARE, judge

Row = dict[str, Any]


class Tree:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._stored = AccountingAds.objects.filter(pool=pool).first()
        self.accounts = accounts_of(self._stored.ads) if self._stored else []

    def groups(self, starved_share: float = STARVED_SHARE) -> list[Row]:
        """Each before its subgroups, and last those that only jobs name."""
        trees = self.accounts if self.pool.group_names else []  # the root alone has no quota
        rows = [row for accounts in trees for row in self._rows(accounts, starved_share)]
        unlisted = self._counts.keys() - {row["label"] for row in rows} - {None}
        return rows + [
            {"name": name, "label": name, "depth": 0, **self._counts[name]}
            for name in sorted(unlisted)
        ]

    def users(self) -> list[Row]:
        return [
            asdict(user)
            | {"group": group.name, "at_ceiling": user.at_ceiling}
            | {"place": None if user.priority is None else place}
            | self._origin(accounts)
            for accounts in self.accounts
            for group in accounts.root.subtree
            for place, user in enumerate(group.users, 1)
        ]

    def _rows(self, accounts: Accounts, starved_share: float) -> Iterator[Row]:
        for group in accounts.root.subtree:
            idle_jobs = self._idle_jobs(group)
            standing = judge(group, idle_jobs, starved_share)
            yield {
                **self._job_counts(group),
                **self._origin(accounts),
                "name": group.name,
                "label": _label(group),
                "parent": group.parent and group.parent.name,
                "depth": max(len(group.lineage) - 1, 0),
                "has_subgroups": len(group.sharers) > 1,
                "quota_cores": group.quota_cores,
                "configured_quota": group.configured_quota,
                "surplus": group.surplus,
                "running_cores": group.running_cores,
                "requested_cores": group.requested_cores,
                "idle_jobs": idle_jobs,
                "subtree_quota_cores": group.allowance,
                "subtree_running_cores": group.used,
                "subtree_requested_cores": group.requested,
                "subtree_idle_jobs": total(list(map(self._idle_jobs, group.sharers))),
                "users": len(group.users),
                **asdict(standing),
            }

    def _origin(self, accounts: Accounts) -> Row:
        is_listed = bool(self._stored and self._stored.listed) and not self.pool.stale
        is_current = self.pool.is_dump or accounts.are_current(self.pool.now.timestamp())
        return {
            "negotiator": accounts.negotiator or None,
            "updated_at": moment(accounts.updated),
            "stale": not (is_listed and is_current),
        }

    def _idle_jobs(self, group: Group) -> int | None:
        """A dump may have the submitters' ads and no jobs."""
        if self._known.queue:
            return int(self._job_counts(group)["idle_jobs"])
        if not self._stored or not self._stored.ads["Submitter"]:
            return None
        return sum(user.idle_jobs or 0 for user in group.users)

    def _job_counts(self, group: Group) -> Row:
        return self._counts.get(_label(group)) or self._known.counts({})

    @cached_property
    def _known(self) -> job_counts.Knowledge:
        return job_counts.Knowledge.about(self.pool)

    @cached_property
    def _counts(self) -> dict[Any, Row]:
        rows = job_counts.summary(self.pool, "group")
        return {row["group"]: self._known.counts(row) for row in rows}


def _label(group: Group) -> str | None:
    """Its jobs' `group`."""
    return group.name if group.parent else None
