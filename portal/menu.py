"""The menu, by the questions that operators ask. To add a page, add a `Tab` to an entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Q
from django.urls import reverse

from jobs.reports.demand import has_demand
from jobs.reports.lacking import has_sites
from pools.models import Pool
from portal.auth.roles import may_use_admin
from queues.models import Queue
from shares.models import AccountingAds


@dataclass
class Visit:
    """Who is looking, and at which pool. It decides what the menu offers."""

    user: Any
    pool: Pool | None

    @cached_property
    def has_queues(self) -> bool:
        return Queue.objects.filter(Q(pool=self.pool) | Q(pool=None)).exists()


Condition = Callable[[Visit], bool]


def with_pool(visit: Visit) -> bool:
    return visit.pool is not None


def with_groups(visit: Visit) -> bool:
    return visit.pool is not None and bool(visit.pool.group_names)


def with_priorities(visit: Visit) -> bool:
    return AccountingAds.objects.filter(pool=visit.pool).exists()


def with_sites(visit: Visit) -> bool:
    return visit.pool is not None and has_sites(visit.pool)


def with_demand(visit: Visit) -> bool:
    return visit.pool is not None and has_demand(visit.pool)


def with_queues(visit: Visit) -> bool:
    return visit.has_queues


def before_first_queue(visit: Visit) -> bool:
    return visit.user.has_perm("queues.add_queue") and not visit.has_queues


@dataclass(frozen=True)
class Tab:
    title: str
    view: str
    shown: Condition = with_pool
    # The views that belong here although their paths do not start with this one's.
    also: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    title: str
    icon: str
    tabs: list[Tab]


# fmt: off
MENU = {
    "Is it fine?": [
        Entry("Overview", "gauge-high", [
            Tab("Overview", "overview", lambda visit: True),
        ]),
        Entry("Problems", "triangle-exclamation", [
            Tab("Problems", "problems"),
            Tab("Activity", "activity", also=("action",)),
        ]),
        Entry("Daemons", "heart-pulse", [
            Tab("Daemons", "daemons"),
        ]),
    ],
    "What is running?": [
        Entry("Jobs", "list", [
            Tab("Jobs", "jobs"),
            Tab("Clusters", "clusters"),
            Tab("Workflows", "workflows"),
            Tab("Held jobs", "held"),
            Tab("Query", "query"),
        ]),
        Entry("Coverage", "list-check", [
            Tab("Coverage", "coverage"),
        ]),
    ],
    "Who uses what?": [
        Entry("Owners", "users", [
            Tab("Owners", "owners"),
            Tab("Groups and quotas", "groups", with_groups),
            Tab("User priorities", "group-users", with_priorities),
        ]),
        Entry("Usage", "chart-column", [
            Tab("Usage", "usage"),
            Tab("Efficiency", "efficiency"),
            Tab("Right-sizing", "right-sizing"),
        ]),
    ],
    "Where is there room?": [
        Entry("Capacity", "microchip", [
            Tab("Capacity", "capacity"),
            Tab("Machines", "machines"),
            Tab("Slots", "slots"),
        ]),
        Entry("Sites", "location-dot", [
            Tab("Sites", "sites", with_sites),
            Tab("Demand", "demand", with_demand),
        ]),
    ],
    "Are pilots flowing?": [
        Entry("Queues", "layer-group", [
            Tab("Queues", "queues", with_queues, also=("ce", "first-queue", "queue-guide")),
            Tab("Workers", "workers", with_queues),
        ]),
        Entry("Throttling", "sliders", [
            Tab("Throttling", "throttling", with_queues),
            Tab("Decision log", "decisions", with_queues),
        ]),
        Entry("Set up pilots", "plus", [
            Tab("Set up pilots", "first-queue", before_first_queue),
        ]),
    ],
    "": [
        Entry("Settings", "gear", [
            Tab("Settings", "admin:index", lambda visit: may_use_admin(visit.user)),
        ]),
    ],
}
# fmt: on


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    is_current: bool
    icon: str = ""


@dataclass(frozen=True)
class Navigation:
    pool: Pool | None
    groups: dict[str, list[Link]]
    tabs: list[Link]  # those of the current entry, if it has several and one of them is open
    parent: Link | None  # the list above a page that is about one thing


def navigation(visit: Visit, path: str, view: str) -> Navigation:
    offered = {
        group: [(entry, tabs) for entry in entries if (tabs := _shown(entry, visit))]
        for group, entries in MENU.items()
    }
    siblings = [tabs for entries in offered.values() for _, tabs in entries]
    current = _current([tab for tabs in siblings for tab in tabs], path, view)
    groups = {
        group: [
            Link(entry.title, _url(tabs[0], visit), current in tabs, entry.icon)
            for entry, tabs in entries
        ]
        for group, entries in offered.items()
        if entries
    }
    if current is None:
        return Navigation(visit.pool, groups, [], None)
    if current.view != view:
        return Navigation(visit.pool, groups, [], Link(current.title, _url(current, visit), False))
    tabs = next(tabs for tabs in siblings if current in tabs)
    links = [Link(tab.title, _url(tab, visit), tab == current) for tab in tabs]
    return Navigation(visit.pool, groups, links if len(links) > 1 else [], None)


def _shown(entry: Entry, visit: Visit) -> list[Tab]:
    return [tab for tab in entry.tabs if tab.shown(visit)]


def _current(tabs: list[Tab], path: str, view: str) -> Tab | None:
    """The tab that names the view, or else the nearest one above its path."""
    named = (tab for tab in tabs if view in (tab.view, *tab.also))
    above = (tab for tab in tabs if tab.view != "overview" and path.startswith(reverse(tab.view)))
    return next(named, None) or max(above, key=lambda tab: len(reverse(tab.view)), default=None)


def _url(tab: Tab, visit: Visit) -> str:
    # In the admin, `pool` would be a filter.
    of_pool = visit.pool and not tab.view.startswith("admin:")
    return reverse(tab.view, query={"pool": str(visit.pool)} if of_pool else None)
