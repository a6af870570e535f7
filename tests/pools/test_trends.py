from datetime import UTC, datetime, timedelta
from statistics import fmean

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pools import trends
from pools.models import Pool
from pools.trends import thinning, tiers
from web.ranges import Range

NOW = datetime(2026, 6, 1, 12, 0, tzinfo=UTC)
DAY = 24 * 60
ROSTER = trends.roster("workflow")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(Pool, "now", property(lambda pool: NOW))


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def record(pool, values):
    """By the minutes before now."""
    trends.store(pool, [trends.Reading("pool", ago(m), {"n": n}) for m, n in values.items()])


def record_members(pool, minutes, **members):
    members = {name: {"n": n} for name, n in members.items()}
    trends.store(pool, trends.roster_readings(ROSTER, ago(minutes), members, {"n": 0}))


def chart(pool, span):
    return trends.points(pool, "pool", Range.of_span(span, NOW))


def chart_of(pool, member, span):
    return trends.member_points(pool, ROSTER, member, Range.of_span(span, NOW))


def values(points):
    return [point.figures.get("n") for point in points]


def test_a_silence_is_a_gap(fake, api):
    record(fake.pool, {minutes: minutes for minutes in (50, 49, 10, 9)})
    points = api("pools/test/trend", span="1h")["results"]
    assert [point["figures"].get("n") for point in points] == [50, 49, None, 10, 9]


def test_a_slow_schedule_is_not_a_row_of_gaps(fake):
    for minutes in range(100, -1, -10):
        record(fake.pool, {minutes: 1})
    assert values(chart(fake.pool, "1h")) == [1] * 7


def test_long_ranges_have_fewer_points_and_end_at_the_last_reading(fake):
    record(fake.pool, {minutes: minutes for minutes in range(180, 0, -2)})
    assert values(chart(fake.pool, "7d")) == [151, 91, 32, 2]


def test_the_api_takes_dates_in_the_portals_zone(fake, api, viewer, settings):
    settings.TIME_ZONE = "Asia/Tokyo"  # where May 31 is from 45 to 21 hours ago
    record(fake.pool, {60 * hours + 30: hours for hours in (45, 44, 21, 20)})
    day = api("pools/test/trend", **{"from": "2026-05-31", "to": "2026-05-31"})["results"]
    assert [point["figures"]["n"] for point in day if point["figures"]] == [44, 21]
    assert viewer.get("/api/v1/pools/test/trend/?from=May").status_code == 400


def test_a_short_outage_and_a_short_silence_still_show_on_a_years_chart(fake, api):
    start = 200 * DAY
    readings = dict.fromkeys(range(start, start - 720, -2), 100) | {start - 50: 0}
    record(fake.pool, {m: n for m, n in readings.items() if not 400 < start - m < 420})
    trends.thin(NOW)
    assert fake.pool.trend_points.count() == 2
    [day] = api("pools/test/trend", span="1y")["results"]
    assert (day["extremes"], day["incomplete"]) == ({"n": [0, 100]}, ["n"])
    date = ago(start).date()
    outage, silence = api("pools/test/trend", **{"from": date, "to": date})["results"]
    assert outage["figures"]["n"] == pytest.approx(100 * 179 / 180)
    assert (outage["extremes"], outage["incomplete"]) == ({"n": [0, 100]}, [])
    assert (silence["figures"], silence["incomplete"]) == ({"n": 100}, ["n"])


def test_a_figure_that_was_unknown_for_a_while_is_not_averaged_as_zero(fake):
    record(fake.pool, {3 * DAY: 10, 3 * DAY - 1: None, 3 * DAY - 2: 20})
    trends.thin(NOW)
    [point] = chart(fake.pool, "7d")
    assert (point.figures, point.incomplete) == ({"n": 15}, ["n"])


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.integers(0, 359), st.integers(0, 1000), min_size=1, max_size=30),
    st.lists(st.sampled_from([0, 1.1, 2, 11.1, 30, 60.1]), max_size=4),
)
def test_thinning_at_any_times_keeps_the_mean_and_the_extremes(fake, readings, days_later):
    start = 100 * DAY
    with transaction.atomic():
        for _ in range(2):
            record(fake.pool, {start - minute: n for minute, n in readings.items()})
        unthinned = chart(fake.pool, "1y")
        for days in (*days_later, 100, 100):
            trends.thin(ago(start) + timedelta(days=days))
        [point] = chart(fake.pool, "1y")
        assert ([point], fake.pool.trend_points.count()) == (unthinned, 1)
        transaction.set_rollback(True)
    low, high = point.extremes.get("n", [point.figures["n"]] * 2)
    assert point.figures["n"] == pytest.approx(fmean(readings.values()), abs=1e-4)
    assert (low, high) == (min(readings.values()), max(readings.values()))


def test_thinning_that_dies_halfway_loses_nothing(fake, monkeypatch):
    record(fake.pool, {3 * DAY - minute: minute for minute in range(30)})
    before = chart(fake.pool, "7d")
    monkeypatch.setattr(thinning, "insert", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trends.thin(NOW)
    assert chart(fake.pool, "7d") == before


def test_recent_readings_are_all_kept_and_the_oldest_dropped(fake):
    record(fake.pool, {minutes: minutes for minutes in (500 * DAY, *range(60, 0, -1))})
    trends.thin(NOW)
    assert fake.pool.trend_points.filter(step_seconds=0).count() == 60
    assert fake.pool.trend_points.count() == 60


def test_a_member_is_zero_while_it_has_nothing_and_unknown_while_nothing_is_read(fake):
    for minutes, members in {50: {}, 49: {"w": 6}, 48: {"w": None}, 47: {"w": 0}, 9: {}}.items():
        record_members(fake.pool, minutes, **members)
    assert values(chart_of(fake.pool, "w", "1h")) == [0, 6, None, 0, None, 0]
    trends.thin(NOW + timedelta(days=3))
    [hour] = chart_of(fake.pool, "w", "7d")
    assert (hour.figures, hour.extremes, hour.incomplete) == ({"n": 1.5}, {"n": (0, 6)}, ["n"])


def test_only_the_largest_members_are_kept_and_the_others_are_unknown(fake, monkeypatch):
    monkeypatch.setattr(tiers, "MOST_MEMBERS", 2)
    record_members(fake.pool, 3, a=9, b=5, c=1)
    assert [values(chart_of(fake.pool, name, "1h")) for name in "abc"] == [[9], [5], [None]]

    for minute in range(20):  # each is among the largest when it is read
        record_members(fake.pool, 3 * DAY - minute, **{f"w{minute}": minute + 1})
    trends.thin(NOW)
    kept = fake.pool.trend_points.filter(step_seconds=3600).values_list("member", flat=True)
    assert sorted(kept) == ["", "w18", "w19"]
    assert values(chart_of(fake.pool, "w0", "7d"))[0] is None


def test_nothing_is_charted_as_zero_while_no_schedd_answers(fake):
    fake.a.down = True
    fake.poll()
    assert "running_jobs" not in fake.pool.trend_points.get().figures
