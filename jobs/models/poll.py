from django.db import models
from django.utils import timezone

from pools.models import Schedd


class PollState(models.Model):
    """Where the last poll of a schedd stopped."""

    schedd = models.OneToOneField(
        Schedd,
        models.CASCADE,
        primary_key=True,
        related_name="poll_state",
    )
    projection_digest = models.CharField(max_length=16, blank=True)
    generation = models.IntegerField(default=0)  # rises whenever every job must be read again
    learned_attributes = models.JSONField(default=list)
    queue_length = models.IntegerField(null=True)
    unmaterialized_jobs = models.BigIntegerField(null=True)
    factories = models.JSONField(default=dict)  # the same jobs, by their cluster's number
    first_polled_at = models.DateTimeField(default=timezone.now)
    newest_history = models.JSONField(default=list)  # the keys of two records, newest first
    queue_read_at = models.DateTimeField(null=True)
    history_read_at = models.DateTimeField(null=True)
    history_starts_at = models.DateTimeField(null=True)  # if the first scan was cut short
    epochs_read_to = models.BigIntegerField(default=0)  # Unix time
    limits = models.JSONField(default=dict)  # on jobs, by the name of the setting
    history_error = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.schedd)


class HistoryGap(models.Model):
    """Jobs that ended in this period may be missing."""

    schedd = models.ForeignKey(Schedd, models.CASCADE, related_name="gaps")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    found_at = models.DateTimeField()

    class Meta:
        ordering = ("-ends_at", "pk")

    def __str__(self) -> str:
        return f"{self.schedd}: {self.starts_at} to {self.ends_at}"
