from django.db import models

from pools.models.pool import Pool
from pools.values import LABEL_LENGTH


class TrendPoint(models.Model):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="trend_points", db_index=False)
    series = models.CharField(max_length=LABEL_LENGTH)
    at = models.DateTimeField()
    step_seconds = models.IntegerField()  # the longest step of `trends.STEPS` that it is first in
    figures = models.JSONField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["pool", "series", "at"], name="one_point_a_moment"),
        )
        indexes = (models.Index(fields=["pool", "series", "step_seconds", "at"]),)

    def __str__(self) -> str:
        return f"{self.series} at {self.at}"
