from datetime import timedelta

from django.utils import timezone

from pools import trends


def record(pool, *minutes_ago):
    now = timezone.now()
    for minutes in minutes_ago:
        trends.record(pool, "pool", now - timedelta(minutes=minutes), {"n": minutes})


def test_a_silence_is_a_gap(fake, api):
    record(fake.pool, 50, 49, 10, 9)
    points = api("pools/test/trend", span="1h")["results"]
    assert [point["figures"].get("n") for point in points] == [50, 49, None, 10, 9]


def test_a_slow_schedule_is_not_a_row_of_gaps(fake):
    record(fake.pool, 50, 40, 30, 20, 10)
    assert len(trends.points(fake.pool, "pool", trends.SPANS["1h"])) == 5


def test_long_spans_have_fewer_points_and_no_false_gaps(fake):
    record(fake.pool, *range(300, 0, -2))
    figures = [figures for _, figures in trends.points(fake.pool, "pool", trends.SPANS["7d"])]
    assert 5 <= len(figures) <= 7
    assert all(figures)
    assert figures[-1] == {"n": 2}


def test_points_are_thinned_with_age_and_finally_dropped(fake):
    day = 24 * 60
    record(fake.pool, 500 * day, *range(3 * day + 60, 3 * day, -1), *range(60, 0, -1))
    trends.thin(timezone.now())
    kept = [figures["n"] for figures in fake.pool.trend_points.values_list("figures", flat=True)]
    assert sum(n <= 60 for n in kept) == 60
    assert sum(n > 60 for n in kept) in (6, 7)
    assert max(kept) < 500 * day


def test_nothing_is_charted_as_zero_while_no_schedd_answers(fake):
    fake.a.down = True
    fake.poll()
    assert "running_jobs" not in fake.pool.trend_points.get().figures
