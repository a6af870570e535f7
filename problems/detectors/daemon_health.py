"""What the daemons' own ads give away."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.utils.timezone import localtime

from jobs.reports import job_counts
from pools.models import Daemon
from pools.values import LABEL_LENGTH
from problems.detectors.context import Context, Finding
from problems.models import Kind
from web.templatetags.web import duration, percent

# Starting up is hard work, and the first figures cover nothing else.
WARM_UP = timedelta(minutes=5)
MIN_LOST_UPDATES = 20


def subject_of(daemon: Daemon, kind: str) -> str:
    """A host's daemons can share one name, so it needs their kind unless the problem's says it."""
    if (kind, daemon.kind) == (Kind.STALE_NEGOTIATOR, Daemon.Kind.NEGOTIATOR):
        return daemon.name
    return f"{daemon.kind} {daemon.name}"[:LABEL_LENGTH]


def stale_negotiators(context: Context) -> Iterator[Finding]:
    if context.pool.is_dump:  # its files need not be of one moment
        return
    negotiators = list(context.pool.daemons.filter(kind=Daemon.Kind.NEGOTIATOR))
    for daemon in negotiators:
        subject = subject_of(daemon, Kind.STALE_NEGOTIATOR)
        if context.pool.stale:
            yield Finding(subject)
        elif not _is_replaced(daemon, negotiators) and (evidence := _stuck(daemon, context)):
            idle = job_counts.queue_totals(context.pool).get("idle")
            link = context.link("daemon", daemon.pk)
            yield Finding(subject, evidence, link, idle.cores if idle else None)


def saturated_daemons(context: Context) -> Iterator[Finding]:
    for daemon in context.pool.daemons.filter(listed=True):
        subject = subject_of(daemon, Kind.SATURATED_DAEMON)
        if not daemon.is_current:
            yield Finding(subject)
        elif signs := list(_strain(daemon, context, context.slack(Kind.SATURATED_DAEMON, subject))):
            schedd = daemon.schedd_id
            cores = context.running_cores(schedd) if schedd else context.pool.cores
            yield Finding(subject, " ".join(signs), context.link("daemon", daemon.pk), cores)


def _stuck(daemon: Daemon, context: Context) -> str:
    if not daemon.listed:
        return (
            f"The collector last listed it at {localtime(daemon.listed_at):%b %d %H:%M %Z}. "
            "Without it, idle jobs get no new slots."
        )
    last = daemon.cycle_ended_at or daemon.started_at or daemon.heard_at
    # It cannot report in the middle of a cycle, and may report just before the next.
    usual = sum(daemon.figures.get(name, 0) for name in ("cycle_period_seconds", "cycle_seconds"))
    if last is None or (late := (daemon.listed_at - last).total_seconds()) <= (
        60 * context.thresholds.negotiator_minutes + usual
    ):
        return ""
    evidence = f"It has reported no finished negotiation cycle for {duration(late)}."
    if daemon.is_silent:
        return f"{evidence} It has sent no update either, so it may be frozen or cut off."
    return f"{evidence} Its NegotiatorLog may say why."


def _is_replaced(daemon: Daemon, negotiators: Sequence[Daemon]) -> bool:
    """After a fail-over, `NAME@host1` is gone for good reason: `NAME@host2` started after it."""
    return any(
        other.name.rpartition("@")[0] == daemon.name.rpartition("@")[0]
        and other.started_at
        and other.started_at > (daemon.heard_at or daemon.listed_at)
        for other in negotiators
        if other != daemon
    )


def _strain(daemon: Daemon, context: Context, slack: float) -> Iterator[str]:
    if daemon.started_at and daemon.heard_at and daemon.heard_at - daemon.started_at < WARM_UP:
        return
    figures, thresholds = daemon.figures, context.thresholds

    def reaches(name: str, threshold: float) -> bool:
        return bool(figures.get(name, 0) >= slack * threshold)

    # A large pool's negotiator is always at work, and is judged by the length of its cycle.
    if daemon.kind != Daemon.Kind.NEGOTIATOR and reaches(
        "duty_cycle", thresholds.duty_cycle_percent / 100
    ):
        yield f"It is busy {percent(figures['duty_cycle'])} of the time."
    if reaches("cycle_seconds", 60 * thresholds.negotiation_cycle_minutes):
        yield f"Its last negotiation cycle took {duration(figures['cycle_seconds'])}."
    for way in ("upload", "download"):
        waiting, wait = figures.get(f"waiting_{way}s"), f"{way}_wait_seconds"
        if waiting and reaches(wait, 60 * thresholds.transfer_wait_minutes):
            longest = duration(figures[wait])
            yield f"Its {way} queue is {waiting:,.0f} long, with a wait of {longest}."
    if reaches("recent_lost_updates", MIN_LOST_UPDATES) and reaches(
        "lost_update_ratio", thresholds.lost_updates_percent / 100
    ):
        lost = percent(figures["lost_update_ratio"])
        yield f"It has lately lost {lost} of the updates sent to it."
    if dropped := figures.get("dropped_queries"):
        yield f"Queries that it has lately dropped: {dropped:,.0f}."
