from collections.abc import Iterator
from functools import partial
from typing import Any

from django.shortcuts import get_object_or_404

from pools import trends
from pools.daemons.figures import FIGURES, Figure, figures_of
from pools.models import Daemon, Pool
from pools.selection import PoolPage
from web.charts import Chart, ChartPanel, Line
from web.templatetags.web import count, duration, percent

# Each has figures of one unit. A daemon gets those whose figures its kind has.
CHARTS = {
    "Duty cycle": ("duty_cycle",),
    "Cycles": ("cycle_seconds", "cycle_period_seconds"),
    "Matches in a cycle": ("matches", "rejections"),
    "Queries": ("pending_queries", "dropped_queries"),
    "Shadows": ("shadows",),
    "Transfer queue": ("waiting_uploads", "waiting_downloads"),
    "Lost updates": ("lost_updates",),
}
# What the list shows of each kind.
COLUMNS = {
    Daemon.Kind.COLLECTOR: ("duty_cycle", "lost_update_ratio", "dropped_queries"),
    Daemon.Kind.NEGOTIATOR: ("duty_cycle", "cycle_seconds", "matches"),
    Daemon.Kind.SCHEDD: ("duty_cycle", "waiting_uploads", "waiting_downloads"),
}
_NAMED = {figure.name: figure for figure in FIGURES}


class DaemonList(PoolPage):
    template_name = "pools/daemons.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        daemons = list(self.pool.daemons.select_related("schedd"))
        sections = [
            {
                "kind": kind,
                "columns": [_NAMED[name] for name in names],
                "rows": [
                    (daemon, [_shown(daemon, _NAMED[name]) for name in names])
                    for daemon in daemons
                    if daemon.kind == kind
                ],
            }
            for kind, names in COLUMNS.items()
        ]
        return super().get_context_data(sections=sections)


class DaemonPage(PoolPage):
    template_name = "pools/daemon.html"

    def find_pool(self) -> Pool:
        daemons = Daemon.objects.select_related("pool", "schedd")
        self.daemon = get_object_or_404(daemons, pk=self.kwargs["pk"])
        return self.daemon.pool

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        daemon, pool = self.daemon, self.pool
        panel = ChartPanel(self.request.GET, pool.now)
        if not pool.is_dump:
            panel.add(partial(trends.points, pool, daemon.series), list(_charts(daemon)))
        return super().get_context_data(
            daemon=daemon,
            figures=[(figure, _shown(daemon, figure)) for figure in figures_of(daemon.kind)],
            charts=panel,
        )


def _shown(daemon: Daemon, figure: Figure) -> str:
    show = {"count": count, "seconds": duration, "ratio": percent}[figure.unit]
    return show(daemon.figures.get(figure.name))


def _charts(daemon: Daemon) -> Iterator[Chart]:
    for title, names in CHARTS.items():
        first = _NAMED[names[0]]
        if daemon.kind in first.kinds:
            unit, scale = {"count": ("", 1), "seconds": (" s", 1), "ratio": (" %", 100)}[first.unit]
            colours = zip(names, ("idle", "other"), strict=False)
            lines = [
                Line(name, _NAMED[name].label, colour, scale=scale) for name, colour in colours
            ]
            yield Chart(title, lines, unit)
