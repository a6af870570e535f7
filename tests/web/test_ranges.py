from datetime import UTC, date, datetime, timedelta

import pytest
from django.template.loader import render_to_string

from web.ranges import DayRangeForm, RangeForm

NOW = datetime(2026, 3, 31, 22, 30, tzinfo=UTC)  # already April in Zurich


@pytest.fixture(autouse=True)
def zurich(settings):
    settings.TIME_ZONE = "Europe/Zurich"


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [
        ({}, "2026-03-03", "2026-04-01"),
        ({"span": "7d"}, "2026-03-26", "2026-04-01"),
        ({"span": "this-month"}, "2026-04-01", "2026-04-01"),
        ({"span": "last-quarter"}, "2026-01-01", "2026-03-31"),
        ({"span": "last-year"}, "2025-01-01", "2025-12-31"),
        ({"from": "2026-02-01"}, "2026-02-01", "2026-04-01"),
        ({"to": "2026-01-30"}, "2026-01-01", "2026-01-30"),
    ],
)
def test_days_are_those_of_the_portals_zone(given, first, last):
    found = DayRangeForm.for_page(given, NOW)
    assert (str(found.first_day), str(found.last_day), found.error) == (first, last, "")


def test_both_ends_are_included_on_the_day_that_the_clocks_change():
    found = RangeForm.for_page({"from": "2026-03-29", "to": "2026-03-29"}, NOW)
    assert (found.length, found.last_day) == (timedelta(hours=23), date(2026, 3, 29))
    assert found.label == "2026-03-29"


@pytest.mark.parametrize(
    "given",
    [
        {"span": "6h"},
        {"from": "2026-03-01", "to": "2026-03-30"},
        {"from": "2026-03-01 10:00", "to": "2026-03-01T12:00Z"},
    ],
)
def test_a_range_can_be_handed_to_another_page(given):
    found = RangeForm.for_page(given, NOW)
    assert (RangeForm.for_page(found.query, NOW), found.error) == (found, "")


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"span": "2w"}, "span: Choose one of 1h, "),
        ({"from": "03/04/2026"}, "from: Give a date such as"),
        ({"to": "9999-12-31"}, "to: It must be in the years"),
        ({"from": "2026-03-02", "to": "2026-03-01"}, "to: The range must end after"),
        ({"span": "1h", "to": "2026-03-01"}, "span: Give either"),
    ],
)
def test_a_bad_range_is_explained(given, error):
    found = RangeForm.for_page(given, NOW)
    assert found.error.startswith(error)
    assert found.span == "24h"


def test_the_picker_keeps_the_other_parameters(rf):
    request = rf.get("/", {"name": "a/b", "from": "2026-03-01", "page": 3})
    found = RangeForm.for_page(request.GET, NOW)
    page = render_to_string("web/range.html", {"range": found}, request)
    assert 'href="?name=a%2Fb&amp;span=7d"' in page
    assert '<input type="hidden" name="name" value="a/b">' in page
    assert 'name="page"' not in page
