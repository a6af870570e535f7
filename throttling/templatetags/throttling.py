import uuid
from collections import Counter
from datetime import datetime
from typing import Any

from django import template
from django.db.models import Count
from django.template import Context

from queues.models import ComputeElement, Queue, Switch
from queues.models.worker import ACTIVE
from queues.workers import strays
from queues.workers.ce_health import ce_figures
from throttling.board import Board, Standing
from throttling.models import Downtime
from throttling.outages import closures
from throttling.provisioning import requests
from throttling.views import RequestForm

register = template.Library()

ROWS_SHOWN = 6


@register.inclusion_tag("throttling/queue_panel.html", takes_context=True)
def queue_throttling(context: Context, queue: Queue) -> dict[str, Any]:
    board = Board()
    standing = board.standing(queue)
    links = board.links[queue.pk]
    figures = ce_figures([link.ce.name for link in links], board.now)
    decisions = list(queue.decisions.all()[:ROWS_SHOWN])
    asked = (
        *requests.still_open(queue.requests.all()),
        *requests.newest_first(queue.requests.all())[:3],
    )
    deciding = queue.mode in (Queue.Mode.ACTIVE, Queue.Mode.DRY_RUN)
    active, faults = queue.workers.filter(state__in=ACTIVE), board.blockers.routes(queue).faults
    on_schedd = Counter(dict(active.values_list("schedd__name").annotate(Count("pk"))))
    return {
        **{name: context.get(name) for name in ("pool", "perms")},
        "queue": queue,
        "standing": standing,
        "deciding": deciding,
        "latest": decisions[0] if decisions and deciding else None,
        "decisions": decisions,
        "episodes": queue.episodes.all()[:ROWS_SHOWN],
        "unaccounted": queue.workers.filter(unaccounted=True).count(),
        "strays": list(strays.of_queue(queue).select_related("schedd")),
        "being_removed": active.exclude(removed_by="").count(),
        "schedds": [
            (name, weight, on_schedd[name], faults.get(name))
            for name, weight in queue.schedds.items()
        ],
        "worker_requests": list(dict.fromkeys(asked)),
        "ces": [
            (
                link.ce,
                figures[name := link.ce.name],
                standing.closed.get(name),
                standing.decision.skipped_ces.get(name),
                standing.ramps.get(name),
            )
            for link in links
        ],
        "downtimes": board.downtimes.of(queue, *(link.ce for link in links)),
        "backing_off": any(ce in standing.closed for ce in standing.crashing),
        "request_form": RequestForm(initial={"key": uuid.uuid4().hex}, auto_id="request_%s"),
    }


@register.inclusion_tag("throttling/ce_panel.html")
def ce_throttling(ce: ComputeElement) -> dict[str, Any]:
    board = Board()
    standings = [board.standing(q) for q in board.queues if ce.name in board.places[q.pk].ces]
    return {"ce": ce, "lines": [(each, each.skipped_ces.get(ce.name)) for each in standings]}


@register.filter
def stops_at(downtime: Downtime, queue: Queue) -> datetime:
    return closures.stops_at(downtime, queue)


@register.simple_tag
def with_standings(lines: list[tuple[Queue, Any, Any]]) -> list[tuple[Standing, Queue, Any, Any]]:
    """Puts its queue's standing before each line."""
    board, shown = Board(), {line[0] for line in lines}
    standings = {queue: board.standing(queue) for queue in board.queues if queue in shown}
    return [(standings[line[0]], *line) for line in lines if line[0] in standings]


@register.inclusion_tag("throttling/switch_notice.html", takes_context=True)
def submission_switch(context: Context) -> dict[str, Any]:
    pool = context["pool"]
    submits = pool.queues.filter(mode=Queue.Mode.ACTIVE).exists()
    return {"pool": pool, "switch": Switch.get(), "submits": submits}
