"""Sends each channel its news, in as few messages as it takes, and tries again after a failure."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from problems import messages
from problems.messages import Style
from problems.models import Alert, Channel

if TYPE_CHECKING:
    from apprise import NotifyBase

MESSAGES_AT_ONCE = 10  # the rest go after the next check, for chats limit their rate
SENDING_TIME = timedelta(minutes=2)
LONGEST_WAIT = timedelta(minutes=30)
# By the start of their URLs. These read markup and mentions even in what apprise calls text.
_CHATS = ("mmost", "slack", "discord", "rocket", "matrix", "zulip")
_MENTIONS_IN_CODE = ("discord", "matrix")


def validate_url(url: str) -> None:
    if not _services(url):
        raise ValidationError("apprise does not understand this URL.")


def send_due() -> None:
    for channel in Channel.objects.filter(
        enabled=True, alerts__due_at__lte=timezone.now()
    ).distinct():
        if alerts := _lease(channel):
            _send_alerts(channel, alerts)


def send_test(channel: Channel) -> bool:
    return _send(channel, lambda _: ("Condor Portal test", "Alerts will arrive here."))


def _send_alerts(channel: Channel, alerts: list[Alert]) -> None:
    """What has arrived is not sent again when a later message fails."""
    unsent = Alert.objects.filter(pk__in=[alert.pk for alert in alerts]).exclude(due_at=None)
    styles = list(map(_style, _services(channel.url)))
    for part in islice(messages.split(alerts, styles), MESSAGES_AT_ONCE):
        if not _send(channel, partial(messages.compose, part)):
            wait = min(timedelta(seconds=30) * 2 ** min(part[0].attempts, 10), LONGEST_WAIT)
            unsent.update(due_at=timezone.now() + wait, attempts=F("attempts") + 1)
            return
        unsent.filter(pk__in=[alert.pk for alert in part]).update(due_at=None)
    unsent.update(due_at=timezone.now())


def _send(channel: Channel, compose: Callable[[Style], tuple[str, str]]) -> bool:
    import apprise

    results = []
    for service in _services(channel.url):
        title, body = compose(style := _style(service))
        # Told that Markdown is text, apprise would escape its links and backticks.
        written_in = "markdown" if style.markdown_links else "text"
        results.append(apprise.Apprise(service).notify(body, title, body_format=written_in))
    sent = bool(results) and all(results)
    error = "" if sent else f"Could not send at {timezone.localtime():%b %d %H:%M %Z}; see the log."
    Channel.objects.filter(pk=channel.pk).update(last_error=error)
    return sent


def _services(url: str) -> list["NotifyBase"]:
    """Several, where URLs are separated by commas; none, unless all are understood."""
    import apprise  # slow to load, and most processes never send

    services = apprise.Apprise()
    return list(services) if services.add(url) else []


def _style(service: "NotifyBase") -> Style:
    url = service.url()  # type: ignore[no-untyped-call]
    takes_markdown = service.resolve_format("text") == "markdown"
    return Style(
        service.body_maxlen,
        chat=takes_markdown or url.startswith(_CHATS),
        markdown_links=takes_markdown,
        mentions_in_code=url.startswith(_MENTIONS_IN_CODE),
    )


@transaction.atomic
def _lease(channel: Channel) -> list[Alert]:
    """All that is unsent, so that no closing overtakes its opening."""
    Channel.objects.select_for_update().filter(pk=channel.pk).first()  # a second sender waits here
    now = timezone.now()
    alerts = list(
        channel.alerts.exclude(due_at=None).select_related("problem__pool").order_by("pk")
    )
    if not alerts or not alerts[0].due_at or alerts[0].due_at > now:
        return []
    channel.alerts.filter(pk__in=[alert.pk for alert in alerts]).update(due_at=now + SENDING_TIME)
    return alerts
