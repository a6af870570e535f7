import csv
import html
import json
import re
import time
from datetime import UTC, datetime
from io import StringIO
from unittest.mock import patch

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from benchmarks.load_jobs import load_jobs
from checklists.coverage.deployment import summary
from checklists.models import Checklist, Entry
from jobs.models import Job
from pools.condor.ads.checks import VERDICTS, is_valid
from pools.condor.ads.projection import Rule
from portal import cycle
from web.templatetags.web import UNKNOWN

NOW = int(time.time())
WMAGENT = {"JobUniverse": 5, "CMS_SubmissionTool": '"WMAgent"', "CMS_Type": '"production"'}


@pytest.fixture
def row(api):
    return lambda attribute, **query: api(f"coverage/{attribute}", checklist="cms-si", **query)


def counts(row):
    return [row[verdict] for verdict in VERDICTS]


def command(*arguments):
    output = StringIO()
    call_command("coverage", *arguments, stdout=output)
    return output.getvalue()


def test_each_job_gets_one_of_five_verdicts(fake, row):
    for value in ('"Test"', r'"\"Test\""', "undefined", '""', None):
        fake.a.submit(CMS_Type=value)
    fake.a.submit(CMS_Type='"DONOTMONIT"')
    fake.a.submit(JobUniverse=7)
    fake.poll()
    found = row("cms_type")
    assert (found["applicable"], counts(found), found["fraction"]) == (5, [1] * 5, 0.2)
    assert found["verdict"] == "Missing on 3 and invalid on 1 of 5 jobs"


def test_the_first_name_with_a_value_counts(fake, row):
    template, unknown = '"$$(GLIDEIN_CMSSite:Unknown)"', '"Unknown"'
    fake.a.submit(JobStatus=2, GLIDEIN_CMSSite=template, MachineAttrGLIDEIN_CMSSite0='"T2_XX_A"')
    fake.a.submit(
        JobStatus=2, MATCH_GLIDEIN_CMSSite=unknown, MachineAttrGLIDEIN_CMSSite0="undefined"
    )
    fake.a.submit(JobStatus=1)
    fake.poll()
    found = row("GLIDEIN_CMSSite")
    assert (counts(found), found["found_as"]) == ([1, 0, 0, 1, 0], ["MachineAttrGLIDEIN_CMSSite0"])


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (Rule("integer", minimum=0), [0, 5], [-1, 1.0, "5", True]),
        (Rule("number", minimum=0, above_minimum=True, maximum=2), [0.5, 2], [0, 2.5, "1"]),
        (Rule("boolean"), [False], [0, "false"]),
        (Rule("string", pattern="a|b"), ["a"], ["ab", "a\n", "A"]),
        (Rule("list", allowed=("a", "b")), ["A, b", "a b"], ["a,c", ",", 1]),
        (Rule("list", maximum=9), ["1,9"], ["1,10", "x", "nan"]),
        (Rule("string", pattern="(a+)+"), ["aa"], ["a" * 60 + "b"]),
    ],
)
def test_rules(rule, good, bad):
    assert [is_valid(rule, value) for value in good + bad] == [True] * len(good) + [False] * len(
        bad
    )


def test_no_applicable_job_and_a_stale_schedd_are_neither_none_nor_all(fake, api, row):
    b = fake.add_schedd("b.example")
    b.submit(**WMAGENT)
    fake.poll()
    b.down = True
    fake.poll()
    by_schedd = [r for r in api("coverage", by="schedd")["results"] if r["attribute"] == "CMS_Type"]
    assert [(r["state"], r["fraction"]) for r in by_schedd] == [("n/a", None), ("stale", None)]
    fake.a.submit(**WMAGENT)
    fake.poll()
    assert row("CMS_Type")["verdict"] == "Valid on all 2 jobs, but a schedd is stale"


def test_with_every_schedd_stale_the_tiles_do_not_say_that_nothing_is_missing(fake, viewer):
    def missing():
        page = viewer.get("/coverage/").text
        return re.search(r'<a href="#missing">(.*?)</a>', page)[1]

    fake.a.submit(**WMAGENT)
    fake.poll()
    assert missing().isdigit()
    fake.a.down = True
    fake.poll()
    assert missing() == UNKNOWN


def test_an_edit_waits_for_the_next_poll_and_finished_jobs_keep_their_verdicts(fake, row):
    fake.a.submit(**WMAGENT)
    fake.a.finish(fake.a.submit(**WMAGENT), CompletionDate=NOW)
    fake.poll()
    Entry.objects.filter(attribute="CMS_Type").update(description="Only words.", priority=1)
    assert row("CMS_Type", jobs="all")["valid"] == 2
    Entry.objects.filter(attribute="CMS_Type").update(allowed_values="test")
    assert (row("CMS_Type")["state"], row("CMS_Type")["fraction"]) == ("waiting", None)
    assert row("CMS_SubmissionTool")["state"] == "measured"
    fake.poll()
    assert row("CMS_Type")["invalid"] == 1
    assert row("CMS_Type", jobs="finished")["state"] == "not measured"
    assert row("CMS_SubmissionTool", jobs="finished")["valid"] == 1


def test_old_jobs_can_be_left_out(fake, row):
    fake.a.submit(**WMAGENT, QDate=NOW - 90_000)
    fake.a.submit(**WMAGENT, QDate=NOW - 600, CMS_CampaignName='"c"')
    fake.poll()
    assert row("CMS_CampaignName")["fraction"] == 0.5
    assert row("CMS_CampaignName", submitted_within_hours=24)["fraction"] == 1


def test_recent_jobs_are_counted_to_the_second_whether_queued_or_finished(fake, row):
    for minutes in range(5, 300, 10):
        fake.a.submit(**WMAGENT, QDate=NOW - 60 * minutes)
        fake.a.finish(fake.a.submit(**WMAGENT, QDate=NOW - 60 * minutes), CompletionDate=NOW)
    fake.poll()
    with patch.object(timezone, "now", return_value=datetime.fromtimestamp(NOW, UTC)):
        for jobs, count in (("queued", 12), ("finished", 12), ("all", 24)):
            assert row("CMS_Type", submitted_within_hours=2, jobs=jobs)["applicable"] == count


def test_disagreements_come_first_then_pending_entries_by_priority(fake, api):
    fake.a.submit(**WMAGENT, GlobalTag='"tag"')
    fake.poll()
    rows = api("coverage")["results"]
    assert list(dict.fromkeys(r["standing"] for r in rows))[:4] == [
        "missing",
        "appearing",
        "pending",
        "complete",
    ]
    pending = [r["attribute"] for r in rows if r["standing"] == "pending"]
    assert pending[:2] == ["CMS_PrimaryInputLocation", "CMS_SecondaryInputLocation"]
    assert (len(rows), sum(r["implemented"] for r in rows)) == (36, 29)


def test_a_pool_without_cms_jobs_opens_on_the_general_checklist(fake, viewer):
    fake.a.submit()
    fake.poll()
    assert viewer.get("/coverage/").context["checklist"].name == "general"
    fake.a.submit(**WMAGENT)
    fake.poll()
    assert viewer.get("/coverage/").context["checklist"].name == "cms-si"


def test_values_that_differ_for_each_job_do_not_multiply_what_is_stored(fake, row):
    for number in range(300):
        fake.a.submit(
            **WMAGENT | {"CMS_Type": '"prod"' if number == 7 else '"production"'},
            TransferInput=f'"{number}.pkl"',
        )
    fake.poll()
    assert Job.objects.values("verdicts").distinct().count() == 2
    assert (row("TransferInput")["valid"], row("TransferInput")["top_values"]) == (300, [])
    assert [(top["value"], top["jobs"]) for top in row("CMS_Type")["top_values"]] == [
        ("production", 299),
        ("prod", 1),
    ]


@pytest.mark.parametrize(
    ("site", "locations", "dataset", "expected"),
    [
        ("T1_XX_A", "T2_XX_B, T1_XX_A_Disk", "/A/B/C", ("Onsite", "A")),
        ("T2_CH_CERN", "T2_CH_CERN_HLT", "/A/B/C", ("Offsite", "A")),
        ("Unknown", "T2_XX_B", "/A/B/C", (None, "A")),
        ("T2_XX_B", "T2_XX_B", "", (None, None)),
    ],
)
def test_derived_values_are_on_jobs_but_never_count_as_published(
    fake, api, row, site, locations, dataset, expected
):
    values = {
        "MATCH_GLIDEIN_CMSSite": site,
        "DESIRED_CMSDataLocations": locations,
        "DESIRED_CMSDataset": dataset,
    }
    fake.a.submit(**WMAGENT, JobStatus=2, **{name: f'"{text}"' for name, text in values.items()})
    fake.poll()
    [job] = api(
        "jobs", input_location=expected[0] or "(none)", primary_dataset=expected[1] or "(none)"
    )["results"]
    assert tuple(job["derived"].values()) == expected
    assert row("CMS_PrimaryInputLocation")["valid"] == row("PrimaryDataset")["valid"] == 0


@pytest.fixture
def rollout(fake):
    b = fake.add_schedd("b.example")
    for schedd, agent, campaign in [(fake.a, "one", '"c"')] * 3 + [
        (b, "two", None),
        (b, "two", '"=1|<b>`"'),
    ]:
        schedd.submit(
            **WMAGENT,
            WMAgent_AgentName=f'"{agent}"',
            CMS_CampaignName=campaign,
            QDate=NOW,
            Team=f'"{agent}"',
        )
    fake.poll()
    return b


@pytest.mark.parametrize("by", ["schedd", "agent", "tool", "workflow", "site"])
def test_a_cell_of_the_heat_map_links_to_the_jobs_that_fail(rollout, viewer, by):
    page = viewer.get("/coverage/map/", {"by": by}).text
    [link] = re.findall(r'href="([^"]*CMS_CampaignName/jobs/[^"]*failing)"', page)
    found = viewer.get(html.unescape(link)).context["page"]
    assert (found.paginator.count, [job.global_id for job in found]) == (1, ["b.example#1.0#1000"])


def test_an_attribute_has_a_page_a_trend_and_a_first_sighting(rollout, viewer, api, row):
    assert "Missing on 1 of 5 jobs" in viewer.get("/coverage/cms-si/cms_campaignname/").text
    assert api("coverage/CMS_CampaignName/trend")["results"][0]["figures"] == {
        "cms_campaignname": 80
    }
    assert api("coverage/CMS_CampaignName/jobs", verdict="valid", schedd="b.example")["count"] == 1
    assert row("CMS_CampaignName")["first_seen_at"]
    assert row("GlobalTag")["first_seen_at"] is None


def test_exports_keep_values_as_text(rollout, viewer):
    text = viewer.get("/coverage/", {"format": "markdown"}).text
    assert text.startswith("| ClassAd name | Implemented already? | Description | Coverage |")
    assert "`=1\\|<b>'` (1)" in text
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in text.splitlines()} == {8}
    rows = csv.DictReader(viewer.get("/coverage/map/", {"format": "csv"}).text.splitlines())
    [cell] = [r for r in rows if (r["attribute"], r["group"]) == ("CMS_CampaignName", "b.example")]
    assert (cell["valid"], cell["top_values"][:3]) == ("1", "'=1")
    assert "<b>" not in viewer.get("/coverage/").text


@pytest.mark.parametrize("by", ["WMAgent_AgentName", "Team"])
def test_the_command_groups_by_any_attribute(rollout, by):
    rows = json.loads(command("--by", by, "--format", "json"))["rows"]
    found = {
        r["group"]: (r["applicable"], r["absent"])
        for r in rows
        if r["attribute"] == "CMS_CampaignName"
    }
    assert found == {"one": (3, 0), "two": (2, 1)}


def test_the_command_gates_a_deployment(rollout, fake):
    Entry.objects.exclude(attribute__in=["CMS_CampaignName", "GlobalTag", "CMSGroups"]).delete()
    assert "80" in command("--fail-under", "80")
    with pytest.raises(CommandError, match=r"Below 80.1 %.*: CMS_CampaignName$"):
        command("--fail-under", "80.1")
    Checklist.objects.update(scope="false")
    with pytest.raises(CommandError, match="not yet measured"):
        command("--fail-under", "0")
    rollout.down = True
    fake.poll()
    with pytest.raises(CommandError, match="stale"):
        command("--fail-under", "0")


def test_any_attribute_can_be_asked_about(rollout, fake, viewer):
    fake.add_schedd("empty.example")
    fake.add_schedd("down.example").down = True
    fake.a.submit(QDate=NOW - 90_000)
    fake.poll()
    for job in rollout.queue.values():
        del job["Team"]
    page = viewer.post("/coverage/deployed/", {"attribute": "team"}, follow=True).text
    assert "0 of 4 complete, 1 partial, 1 missing, 1 with no such jobs, 1 unreachable." in page
    body = {"attribute": "team", "submitted_within_hours": 24}
    answer = viewer.post("/api/v1/coverage/is-deployed/", body).json()["answer"]
    assert answer["rows"][0]["top_values"] == [{"value": "one", "verdict": "valid", "jobs": 3}]
    assert "| `a.example` | complete | 3 | 0 |" in answer["markdown"]
    assert summary(["complete"] * 2) == "2 of 2 complete."


@pytest.mark.parametrize("name", ["Environment", "a b", "x || true"])
def test_secrets_and_expressions_cannot_be_asked_about(rollout, viewer, name):
    assert viewer.post("/coverage/deployed/", {"attribute": name}).status_code == 400
    assert viewer.post("/api/v1/coverage/is-deployed/", {"attribute": name}).status_code == 400


@pytest.mark.condor
def test_planted_faults_are_found_and_counted_as_condor_q_counts_them(condor, watched, api, viewer):
    load_jobs(condor, clusters=12, jobs_each=20)
    cycle.run_cycle(watched)
    rows = {row["attribute"]: row for row in json.loads(command("--format", "json"))["rows"]}
    short = {
        n
        for n, r in rows.items()
        if r["implemented"] and r["required"] and r["valid"] < r["applicable"]
    }
    assert short == {"CMS_CampaignName", "CMS_Type"}

    def count(constraint):
        return len(condor.queue("ProcId", where=constraint))

    assert rows["CMS_CampaignName"]["absent"] == count("CMS_CampaignName =?= undefined") == 60
    assert rows["CMS_Type"]["invalid"] == count('CMS_Type != "production"') == 20
    assert rows["DESIRED_CMSDataset"]["undefined"] == count("isUndefined(DESIRED_CMSDataset)")
    assert rows["DESIRED_Archs"]["valid"] == count('CMS_JobType != "Cleanup"')
    assert rows["MaxWallTimeMins"]["valid"] == count("MaxWallTimeMins > 0") == 240
    asked = viewer.post("/api/v1/coverage/is-deployed/", {"attribute": "SitePolicy3"}).json()
    assert asked["answer"]["rows"][0]["valid"] == 240  # though it has no value on an idle job


def test_of_many_groups_the_heat_map_shows_those_that_fail_most(fake, viewer, monkeypatch):
    monkeypatch.setattr("checklists.coverage.heatmap.MAX_COLUMNS", 2)
    for name, campaign in (("a", '"c"'), ("b", None), ("c", '"c"'), ("d", None)):
        fake.a.submit(
            **WMAGENT | {"WMAgent_RequestName": f'"{name}"', "CMS_CampaignName": campaign}
        )
    fake.poll()
    shown = viewer.get("/coverage/map/?by=workflow").context["map"]
    assert (shown.groups, shown.left_out) == (["b", "d"], 2)
    exported = viewer.get("/coverage/map/?by=workflow&format=json").json()["rows"]
    assert {row["group"] for row in exported} == set("abcd")
