import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from pools.models.pool import Pool
from pools.values import LABEL_LENGTH


class Question(models.Model):
    """Something that a page needs from the pool itself, answered by a background task."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="questions")
    topic = models.CharField(max_length=32)
    title = models.CharField(max_length=LABEL_LENGTH)
    subject = models.CharField(max_length=1000, blank=True)
    asked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    answered_at = models.DateTimeField(null=True)
    answer = models.JSONField(null=True)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.title

    @property
    def state(self) -> str:
        if self.answered_at:
            return "failed" if self.error else "answered"
        patience = timedelta(seconds=self.pool.time_limit_seconds + 60)
        return "waiting" if timezone.now() < self.asked_at + patience else "failed"

    @property
    def failure(self) -> str | None:
        if self.state != "failed":
            return None
        return self.error or "No worker took the question up. Is the portal's polling running?"
