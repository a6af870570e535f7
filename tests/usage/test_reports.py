"""The page, the API and the command."""

import csv
import json
from datetime import date, timedelta
from io import StringIO
from itertools import combinations

import pytest
from django.core.management import CommandError, call_command
from django.template import Context, Template

from tests.usage.records import DAY, NOON, at, ran
from usage.accounting.totals import DIMENSIONS

FIRST = at("2026-01-25T06:00Z")
# Each has a day of its own, and one hour on two cores.
JOBS = [
    {
        "day": date(2026, 1, 25) + timedelta(days=n),
        "group": f"g{n % 2}",
        "owner": f"o{n % 3}",
        "workflow": f"w{n % 8}",
        "site": f"s{n % 5}" if n % 5 else None,
    }
    for n in range(75)
]


@pytest.fixture
def spring(add):
    attributes = "AcctGroup", "Owner", "JobBatchName", "MATCH_GLIDEIN_CMSSite"
    names = dict(zip(attributes, DIMENSIONS, strict=True))
    add(
        *(
            ran(n, FIRST + n * DAY, 1, **{a: job[d] and f'"{job[d]}"' for a, d in names.items()})
            for n, job in enumerate(JOBS)
        )
    )


def command(*arguments):
    printed = StringIO()
    call_command("usage", *arguments, stdout=printed, stderr=StringIO())
    return printed.getvalue()


def test_every_breakdown_of_every_range_equals_a_sum_of_the_jobs(spring, usage):
    ranges = [("01-25", "04-09"), ("02-01", "02-28"), ("01-31", "04-01"), ("02-02", "03-30")]
    chosen = {"group": "g1", "owner": "o1", "workflow": "w5", "site": None}
    filters = [keys for size in range(4) for keys in combinations(DIMENSIONS, size)]
    for number, (by, keys) in enumerate((by, keys) for keys in filters for by in DIMENSIONS):
        first, last = (f"2026-{day}" for day in ranges[(number + number // 4) % 4])
        wanted = {}
        for job in JOBS:
            if first <= str(job["day"]) <= last and all(job[key] == chosen[key] for key in keys):
                wanted[job[by]] = wanted.get(job[by], 0) + 2
        query = {"from": first, "to": last} | {key: chosen[key] or "(none)" for key in keys}
        assert usage(by=by, **query) == wanted, (by, query)


def test_the_command_and_the_api_give_the_same(spring, api):
    dates = "--from", "2026-01-25", "--to", "2026-01-27"
    printed = json.loads(command("--by", "group", *dates, "--format", "json"))
    assert printed == api("usage", **{"by": "group", "from": dates[1], "to": dates[3]})
    rows = [(row["name"], row["core_hours"], row["gpu_hours"]) for row in printed["rows"]]
    assert rows == [("g0", 4, 0), ("g1", 2, 0)]
    assert command(*dates).splitlines()[-1].split()[:2] == ["Total", "6.00"]
    assert len(api("usage", by="workflow", span="this-year", limit=3)["rows"]) == 3


def test_a_bad_question_is_refused_by_name(fake, viewer):
    with pytest.raises(CommandError, match="--to: The range must end after it starts"):
        command("--from", "2026-02-01", "--to", "2026-01-01")
    for query in ({"by": "node"}, {"from": "01/02/2026"}, {"wokflow": "w"}):
        assert list(viewer.get("/api/v1/usage/", query).json()) == list(query)
        assert viewer.get("/usage/", query).status_code == 400


def test_the_chart_stacks_the_largest_names_and_the_rest(spring, viewer):
    query = {"by": "workflow", "from": "2026-01-28", "to": "2026-03-31", "step": "month"}
    chart = viewer.get("/usage/", query).context["chart"]
    assert [day.month for day in chart["days"]] == [1, 2, 3]
    assert chart["stacks"][-1]["label"] == "2 more"
    heights = zip(*(stack["values"] for stack in chart["stacks"]), strict=True)
    assert list(map(sum, heights)) == [8, 56, 62]
    daily = viewer.get("/usage/", query | {"step": "", "from": "2026-01-01"}).context["chart"]
    assert (len(daily["days"]), daily["incomplete"]) == (
        66,
        [(date(2026, 1, 1), date(2026, 1, 25))],
    )


def test_later_pages_go_on_in_the_same_order(spring, viewer, api, monkeypatch):
    monkeypatch.setattr("usage.report.LEADERS", 6)
    monkeypatch.setattr("web.lists.PAGE_SIZE", 3)
    query = {"by": "workflow", "span": "this-year"}
    pages = [viewer.get("/usage/", query | {"page": n}).context["page"] for n in (1, 2, 3)]
    assert [row for page in pages for row in page] == api("usage", **query)["rows"]


def test_a_row_opens_into_the_next_breakdown(spring, viewer):
    page = viewer.get("/usage/", {"by": "site", "span": "this-year"}).text
    assert 'href="?by=group&amp;span=this-year&amp;site=%28none%29"' in page
    narrowed = viewer.get("/usage/?by=group&span=this-year&site=%28none%29")
    assert [row["core_hours"] for row in narrowed.context["page"]] == [16, 14]


def test_names_stay_text(add, viewer):
    add(ran(1, NOON - DAY, 1, Owner='"=1+1<script>"'))
    assert "1+1<script>" not in viewer.get("/usage/").text
    exported = b"".join(viewer.get("/usage/", {"format": "csv"})).decode()
    assert exported == command("--format", "csv")
    [row] = csv.DictReader(StringIO(exported))
    assert (row["name"], row["core_hours"]) == ("'=1+1<script>", "2.0")


def test_days_that_are_not_known_do_not_read_as_nothing_used(fake, viewer, api):
    assert api("usage")["notes"] == ["No history has been read, so finished jobs are missing."]
    assert "No usage is known for these days" in viewer.get("/usage/").text


def test_the_panel_has_one_names_totals(add, fake):
    add(ran(1, NOON - DAY, 21), ran(2, NOON - DAY, 1, Owner='"bob"'))
    panel = Template('{% load usage %}{% usage_panel "owner" "ann" %}')
    assert '<span class="figure">42.0</span>' in panel.render(Context({"pool": fake.pool}))
