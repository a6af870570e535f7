from django.db import models

from pools.models.polled import version_number
from pools.models.pool import Pool, Schedd
from pools.values import LABEL_LENGTH


class Daemon(models.Model):
    """What a collector, negotiator or schedd says about itself. Its times are by our clock."""

    class Kind(models.TextChoices):
        COLLECTOR = "collector"
        NEGOTIATOR = "negotiator"
        SCHEDD = "schedd"

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="daemons", db_index=False)
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=LABEL_LENGTH)
    schedd = models.ForeignKey(Schedd, models.CASCADE, null=True, related_name="+")
    version = models.CharField(max_length=LABEL_LENGTH, blank=True)
    listed = models.BooleanField(default=True)
    listed_at = models.DateTimeField("last listed by the collector")
    last_heard_from = models.BigIntegerField(null=True)  # as in its ad, to tell a new one by
    heard_at = models.DateTimeField("last heard from", null=True)
    started_at = models.DateTimeField(null=True)
    cycle_ended_at = models.DateTimeField(null=True)
    figures = models.JSONField(default=dict)  # see `pools.daemons.figures`

    class Meta:
        ordering = ("kind", "name", "pk")
        constraints = (
            models.UniqueConstraint(fields=["pool", "kind", "name"], name="one_daemon_a_name"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def series(self) -> str:
        return f"{self.kind} {self.name}"[:LABEL_LENGTH]

    @property
    def version_number(self) -> str | None:
        return version_number(self.version)

    @property
    def is_silent(self) -> bool:
        """When the collector last listed it, it had missed two reports at the default interval."""
        if self.heard_at is None or self.pool.is_dump:
            return False
        interval = 900 if self.kind == self.Kind.COLLECTOR else 300
        patience: float = 2 * interval + self.figures.get("cycle_seconds", 0)
        return (self.listed_at - self.heard_at).total_seconds() > patience

    @property
    def is_current(self) -> bool:
        """Its figures can be, even while a schedd is too busy to answer the portal."""
        return not self._why_old()

    @property
    def stale(self) -> bool:
        return bool(self.why_stale)

    @property
    def why_stale(self) -> str:
        return self._why_old() or (self.schedd.error if self.schedd else "")

    def _why_old(self) -> str:
        if self.pool.stale:
            return "The collector has not been read lately."
        if not self.listed:
            return "The collector no longer lists it."
        if self.is_silent:
            return "It has stopped reporting to the collector."
        if self.pool.polled_at and self.listed_at < self.pool.polled_at:
            return "The collector has restarted, and has not heard from it yet."
        return ""
