import uuid
from typing import Any

from django import template
from django.template import Context

from queues.ce_figures import ce_figures
from queues.models import Queue
from throttling.board import Board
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
    deciding = queue.mode in (Queue.Mode.ACTIVE, Queue.Mode.DRY_RUN)
    return {
        **{name: context.get(name) for name in ("pool", "perms")},
        "queue": queue,
        "standing": standing,
        "deciding": deciding,
        "latest": decisions[0] if decisions and deciding else None,
        "decisions": decisions,
        "episodes": queue.episodes.all()[:ROWS_SHOWN],
        "unaccounted": queue.workers.filter(unaccounted=True).count(),
        "ces": [
            (k.ce, figures[k.ce.name], standing.decision.skipped_ces.get(k.ce.name)) for k in links
        ],
        "request_form": RequestForm(initial={"key": uuid.uuid4().hex}, auto_id="request_%s"),
    }
