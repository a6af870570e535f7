from django.db import models

from pools.models.pool import Pool
from pools.values import LABEL_LENGTH


class TrendPoint(models.Model):
    """One reading of some figures, or all those of one step. See `pools.trends`."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="trend_points", db_index=False)
    series = models.CharField(max_length=LABEL_LENGTH)
    member = models.CharField(max_length=LABEL_LENGTH, default="")  # of a roster
    at = models.DateTimeField()  # its first reading
    step_seconds = models.IntegerField()  # 0 until it has been merged
    lasts_seconds = models.IntegerField(default=0)  # a next point that comes later follows a gap
    readings = models.IntegerField(default=1)
    has_gap = models.BooleanField(default=False)
    figures = models.JSONField()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["pool", "series", "member", "at"], name="one_point_a_member_and_moment"
            ),
        )
        indexes = (models.Index(fields=["pool", "step_seconds", "at"], name="points_by_age"),)

    def __str__(self) -> str:
        return f"{self.series} at {self.at}"
