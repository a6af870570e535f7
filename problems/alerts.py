"""Sends each channel its news in one message, and tries again after a failure."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from problems.models import Alert, Channel
from web import markdown

MAX_LISTED = 20
SENDING_TIME = timedelta(minutes=2)
LONGEST_WAIT = timedelta(minutes=30)
_CHATS = (
    "mmost",
    "slack",
    "discord",
    "rocket",
    "matrix",
    "msteams",
    "workflow",
    "gchat",
    "zulip",
    "https",
)


def validate_url(url: str) -> None:
    import apprise  # slow to load, and most processes never send

    if not apprise.Apprise().add(url):
        raise ValidationError("apprise does not understand this URL.")


def send_due() -> None:
    for channel in Channel.objects.filter(
        enabled=True, alerts__due_at__lte=timezone.now()
    ).distinct():
        if not (alerts := _claim(channel)):
            continue
        rows = Alert.objects.filter(pk__in=[alert.pk for alert in alerts])
        if send(channel, *compose(alerts, chat=channel.url.startswith(_CHATS))):
            rows.update(due_at=None)
        else:
            wait = min(timedelta(seconds=30) * 2 ** min(alerts[0].attempts, 10), LONGEST_WAIT)
            rows.update(due_at=timezone.now() + wait, attempts=F("attempts") + 1)


def send(channel: Channel, title: str, body: str) -> bool:
    import apprise

    sender = apprise.Apprise(channel.url)
    sent = bool(sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT))
    error = "" if sent else f"Could not send at {timezone.localtime():%b %d %H:%M}; see the log."
    Channel.objects.filter(pk=channel.pk).update(last_error=error)
    return sent


def compose(alerts: Sequence[Alert], chat: bool) -> tuple[str, str]:
    """A chat would take what users wrote for markup, links and mentions, unless it is in code."""

    def quoted(text: str) -> str:
        return (
            markdown.code(text.replace("<", "\u2039")).replace("\\|", "|")
            if chat
            else " ".join(text.split())
        )

    closed = sum(alert.closed for alert in alerts)
    counts = [
        f"{count} {word}"
        for count, word in ((len(alerts) - closed, "opened"), (closed, "closed"))
        if count
    ]
    root = settings.PORTAL_URL or "http://127.0.0.1:8000"
    lines = [
        ("Closed: " if alert.closed else "Opened: ")
        + quoted(f"{alert.problem} in {alert.problem.pool}")
        + "\n"
        + ("" if alert.closed else f"{quoted(alert.problem.evidence)}\n")
        + root
        + alert.problem.link
        for alert in alerts[:MAX_LISTED]
    ]
    if len(alerts) > MAX_LISTED:
        lines.append(f"And {len(alerts) - MAX_LISTED} more: {root}{reverse('problems')}")
    return f"Condor Portal problems: {', '.join(counts)}", "\n\n".join(lines)


@transaction.atomic
def _claim(channel: Channel) -> list[Alert]:
    """All that is unsent, so that no closing overtakes its opening."""
    Channel.objects.filter(pk=channel.pk).update(enabled=F("enabled"))  # a second sender waits here
    now = timezone.now()
    alerts = list(
        channel.alerts.exclude(due_at=None).select_related("problem__pool").order_by("pk")
    )
    if not alerts or not alerts[0].due_at or alerts[0].due_at > now:
        return []
    channel.alerts.filter(pk__in=[alert.pk for alert in alerts]).update(due_at=now + SENDING_TIME)
    return alerts
