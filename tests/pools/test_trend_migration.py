from datetime import timedelta
from importlib import import_module

from django.apps import apps
from django.utils import timezone

from pools import trends
from pools.models import TrendPoint
from web.ranges import Range

migration = import_module("pools.migrations.0007_trends_with_extremes")


def test_points_that_were_thinned_by_dropping_keep_their_values_and_their_gaps(fake):
    """The first release kept one in 6 hours, then one an hour, then one in 10 minutes, then all."""
    now, day = timezone.now(), 24 * 60
    minutes_ago = [
        *range(70 * day, 66 * day, -360),
        *range(63 * day, 60 * day, -360),  # after three days without readings
        *range(60 * day, 59 * day, -60),
        *range(59 * day, 59 * day - 120, -10),
        *range(59 * day - 120, 59 * day - 150, -1),
    ]
    TrendPoint.objects.bulk_create(
        TrendPoint(
            pool=fake.pool,
            series="pool",
            at=now - timedelta(minutes=minutes),
            step_seconds=21_600,
            figures={"n": minutes},
        )
        for minutes in minutes_ago
    )
    migration.keep_as_readings(apps, None)
    trends.thin(now)

    assert sum(fake.pool.trend_points.values_list("readings", flat=True)) == len(minutes_ago)
    points = trends.points(fake.pool, "pool", Range(now - timedelta(days=80), now))
    assert [point.figures.get("n") for point in points[:17]] == [*minutes_ago[:16], None]
    assert all(point.figures and not point.incomplete for point in points[17:])
    assert min(point.extremes["n"][0] for point in points if point.extremes) <= minutes_ago[-2]
