"""Probes for load balancers, which come with no session and often with an address for a host."""

from collections.abc import Callable
from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from pools.models import Pool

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
    except DatabaseError:
        return "The database is not available."
    return "" if all(map(_is_being_polled, pools)) else "Polling has stopped."


def _is_being_polled(pool: Pool) -> bool:
    now = timezone.now()
    if pool.claimed_until and pool.claimed_until > now:
        return True
    allowed = timedelta(seconds=MISSED_POLLS * pool.poll_interval_seconds)
    return pool.attempted_at is not None and now - pool.attempted_at < allowed
