from collections import defaultdict
from itertools import pairwise
from math import ceil
from statistics import median_low
from typing import Any

from django.db import migrations, models

BATCH = 5_000


def keep_as_readings(apps: Any, schema_editor: Any) -> None:
    """Points were thinned by dropping some, so each one left is a single reading.

    It lasts for about as long as its neighbours are apart, so that only real silences are gaps.
    """
    for pool in apps.get_model("pools", "Pool").objects.all():
        at_least = max(3 * pool.poll_interval_seconds, 300)
        for series in set(pool.trend_points.values_list("series", flat=True).distinct()):
            points = list(
                pool.trend_points.filter(series=series).order_by("at").values_list("pk", "at")
            )
            spacings = [
                (later[1] - earlier[1]).total_seconds() for earlier, later in pairwise(points)
            ]
            alike = defaultdict(list)
            for place, (pk, _) in enumerate(points):
                first = max(place - 5, 0)
                nearby = spacings[first : first + 5]
                usual = median_low(nearby) if len(nearby) > 2 else 0
                alike[max(at_least, 60 * ceil(1.9 * usual / 60))].append(pk)
            for seconds, pks in alike.items():
                for first in range(0, len(pks), BATCH):
                    some = pool.trend_points.model.objects.filter(pk__in=pks[first : first + BATCH])
                    some.update(step_seconds=0, lasts_seconds=seconds)


class Migration(migrations.Migration):
    dependencies = [("pools", "0006_daemons_and_desired_sites")]

    operations = [
        migrations.RemoveConstraint(model_name="trendpoint", name="one_point_a_moment"),
        migrations.RemoveIndex(model_name="trendpoint", name="pools_trend_pool_id_fa687d_idx"),
        migrations.AddField("trendpoint", "member", models.CharField(default="", max_length=255)),
        migrations.AddField("trendpoint", "lasts_seconds", models.IntegerField(default=0)),
        migrations.AddField("trendpoint", "readings", models.IntegerField(default=1)),
        migrations.AddField("trendpoint", "has_gap", models.BooleanField(default=False)),
        migrations.AddIndex(
            "trendpoint", models.Index(fields=["pool", "step_seconds", "at"], name="points_by_age")
        ),
        migrations.AddConstraint(
            "trendpoint",
            models.UniqueConstraint(
                fields=("pool", "series", "member", "at"), name="one_point_a_member_and_moment"
            ),
        ),
        migrations.RunPython(keep_as_readings),
    ]
