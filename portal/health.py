"""Probes for load balancers, which come with no session and often with an address for a host."""

from collections.abc import Callable
from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from pools.models import Polled, Pool

Handler = Callable[[HttpRequest], HttpResponse]

MISSED_POLLS = 3


def answer_probes(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        path = request.path.rstrip("/")
        if path not in ("/healthz", "/readyz"):
            return get_response(request)
        fault = why_not_ready() if path == "/readyz" else ""
        return HttpResponse(f"{fault or 'ok'}\n", "text/plain", status=503 if fault else 200)

    return middleware


def why_not_ready() -> str:
    """A pool that does not answer is that pool's problem; one that nobody asks is the portal's."""
    try:
        pools = list(Pool.objects.filter(polling=True).exclude(kind=Pool.Kind.DUMP))
        return "" if all(map(_is_being_polled, pools)) else "Polling has stopped."
    except DatabaseError:
        return "The database is not available."


def _is_being_polled(pool: Pool) -> bool:
    now = timezone.now()
    lately = now - timedelta(seconds=MISSED_POLLS * pool.poll_interval_seconds)

    def tried(row: Polled) -> bool:
        return (row.claimed_until or now) > now or (row.attempted_at or lately) > lately

    # While a long cycle lasts, most schedds are waiting their turn.
    schedds = pool.schedds.filter(listed=True)
    return tried(pool) and (not schedds or any(map(tried, schedds)))
