"""Results, their gaps and their limits, through the API and the command."""

import io
import json
from datetime import timedelta

import classad2
import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.utils import timezone

from jobs.models import Job
from pools.condor import CondorError, NoAnswerError
from pools.condor.sources.sample.daemon_ads import SILENT_SCHEDD
from pools.models import Pool, Schedd
from portal import cycle
from queries import running
from queries.models import Result
from queries.results import jobs_of
from tests.fakes import SCHEDD
from tests.queries.conftest import job_ids, start

EVERYTHING = {"over": "queue", "constraint": "", "attributes": [], "group_by": []}


@pytest.fixture
def two(fake):
    """Two schedds, which the portal knows but has not polled."""
    fake.b = fake.add_schedd("b.example")
    for schedd in fake.a, fake.b:
        schedd.submit(Team='"red"', Base=2, Size="Base * 2")
        schedd.submit(Team='"blue"', Size=1)
    cycle.poll_collector(fake.pool)
    return fake


def command(*arguments):
    output, errors = io.StringIO(), io.StringIO()
    call_command("query", *arguments, stdout=output, stderr=errors)
    return output.getvalue(), errors.getvalue()


def test_the_command_prints_rows_or_groups(two):
    two.a.finish("2.0")
    listed, _ = command("Size > 1", "--attributes", "team", "Size", "--format", "json")
    assert json.loads(listed)["rows"] == [
        {"schedd": name, "job_id": "1.0", "team": "red", "Size": 4} for name in two.listed
    ]
    grouped, _ = command("true", "--group-by", "Team", "--format", "json")
    assert json.loads(grouped)["rows"] == [{"Team": "red", "jobs": 2}, {"Team": "blue", "jobs": 1}]
    assert command("true", "--finished") == ("schedd,job_id\r\na.example,2.0\r\n", "")
    assert command("Taem == 1")[1] == "No job has Taem.\n"
    with pytest.raises(CommandError, match="Syntax error at character 6"):
        command("Team = 1")


def test_a_schedd_is_asked_only_for_what_the_query_names(two, ask):
    asked = []
    two.a.whole_queue = lambda jobs, attributes, by_id: asked.append(attributes) or []
    ask('Size > 1 && Cmd != "Base"', attributes=["Note"], group_by=["Team"])
    ask("Size > 1", attributes=["Note"])
    assert asked == [
        ["Size", "Cmd", "Team"],
        ["Size", "Note", "ClusterId", "ProcId", "GlobalJobId"],
    ]


def test_values_of_different_types_are_different_groups(fake, ask):
    for value in "1", "true", "1.0", '"1"', None, "{1, X0}", 'real("NaN")':
        fake.a.submit(X=value, X0='"a"')
    cycle.poll_collector(fake.pool)
    groups = {json.dumps(row["X"]): row["jobs"] for row in ask(group_by=["X"])["rows"]}
    assert groups == {"null": 2, "1": 1, "true": 1, "1.0": 1, '"1"': 1, '[1, "a"]': 1}


def test_rows_sort_by_number_with_the_undefined_last(fake, ask, viewer):
    for job_id, size in ("2.0", 10), ("10.0", 9), ("3.0", None), ("4.0", '"text"'):
        fake.a.submit(job_id, Size=size)
    cycle.poll_collector(fake.pool)
    url = ask(attributes=["Size"])["rows_url"]

    def order(sort):
        return job_ids({"rows": viewer.get(url, {"sort": sort}).json()["results"]})

    assert order("Size") == ["10.0", "2.0", "4.0", "3.0"]
    assert order("-Size") == ["4.0", "2.0", "10.0", "3.0"]
    assert order("-job_id") == ["10.0", "4.0", "3.0", "2.0"]
    assert viewer.get(url, {"sort": "Other"}).status_code == 400


def test_a_schedd_that_does_not_answer_is_named(two, ask):
    assert ask()["complete"]
    two.b.down = True
    result = ask()
    assert (result["state"], result["complete"], result["matches"]) == ("answered", False, 2)
    assert result["gaps"] == ["b.example gave no result. The schedd timed out."]
    assert jobs_of(result["id"]).cut
    assert "b.example gave no result" in command("true")[1]


def test_with_no_answer_there_is_no_empty_list(two, ask):
    two.a.down = two.b.down = True
    result = ask()
    assert (result["state"], result["rows"]) == ("failed", None)
    with pytest.raises(CommandError, match="timed out"):
        command("true")


@pytest.mark.parametrize("question", ["query", "is it deployed", "whole ad"])
def test_time_outs_are_counted_and_minded_as_in_polls(fake, viewer, monkeypatch, question):
    fake.a.submit()
    fake.poll()
    url, body = {
        "query": ("queries/", {}),
        "is it deployed": ("coverage/is-deployed/", {"attribute": "Team"}),
        "whole ad": (f"jobs/{Job.objects.get().pk}/ad/", {}),
    }[question]
    asked = []

    def time_out(location):
        asked.append(location.careful)
        raise NoAnswerError("No answer.")

    monkeypatch.setattr(fake, "schedd", time_out)
    answers = [viewer.post(f"/api/v1/{url}", body, "application/json").text for _ in range(3)]
    assert asked == [False, True]
    assert "leaves this schedd alone" in answers[2]


def test_the_time_limit_is_not_held_against_the_schedd(two, ask, monkeypatch):
    listing, now = two.a.listing, timezone.now().timestamp()

    def slow_listing(expected):
        monkeypatch.setattr("time.time", lambda: now + 200)
        return listing(expected)

    two.a.listing = slow_listing
    result = ask()
    assert [daemon["state"] for daemon in result["daemons"]] == ["out of time"] * 2
    assert "time limit of 150 s" in result["gaps"][0]
    assert not two.a.read
    assert not Schedd.objects.exclude(timeouts=0, careful_until=None)


def test_a_result_is_cut_at_its_limits_and_says_so(two, ask, monkeypatch):
    monkeypatch.setattr("queries.tally.MAX_ROWS", 4)
    assert ask()["complete"]
    monkeypatch.setattr("queries.tally.MAX_ROWS", 1)
    listed, grouped = ask(), ask(group_by=["Team"])
    assert (len(listed["rows"]), listed["matches"], listed["cut"]) == (1, 4, True)
    assert "1 of the 4 jobs" in listed["gaps"][0]
    assert (grouped["rows"], grouped["cut"]) == ([{"Team": "red", "jobs": 2}], True)
    monkeypatch.setattr("queries.tally.MAX_ROWS", 100)
    monkeypatch.setattr("queries.tally.MAX_BYTES", 100)
    assert len(ask()["rows"]) == 2


def test_like_jobs_are_drawn_at_random_one_by_one(fake, ask):
    ads = [classad2.ClassAd("[Draw = random(2)]") for _ in range(100)]
    ads += [classad2.ClassAd("[Draw = 2]") for _ in range(100)]
    fake.a.whole_queue = lambda *arguments: ads
    cycle.poll_collector(fake.pool)
    assert {row["Draw"] for row in ask(group_by=["Draw"])["rows"]} == {0, 1, 2}
    assert 0 < ask("Draw == 2 && random(2) == 0", group_by=["Draw"])["matches"] < 100


def test_a_history_that_the_schedd_cuts_short_is_a_gap(two, ask):
    two.a.finish("1.0")
    two.a.finish("2.0", EnteredCurrentStatus=1_800_000_000)
    two.a.scan_limit = 1
    [gap] = ask(over="history")["gaps"]
    assert "newest 1 jobs of its history, back to 2027-01-15" in gap


def test_a_history_with_a_costly_job_is_read_carefully(fake, ask, monkeypatch):
    job = fake.a.submit(A0=1, **{f"A{n + 1}": f"A{n} + A{n}" for n in range(40)})
    fake.poll()
    fake.a.finish(job)
    fake.poll()
    Schedd.objects.update(careful_until=None)
    asked = []
    monkeypatch.setattr(fake, "schedd", lambda location: asked.append(location.careful) or fake.a)
    assert ask(over="history", attributes=["A40"])["rows"][0]["A40"] == "(hidden)"
    assert asked == [True]


def test_an_ad_that_cannot_be_sent_is_left_out_and_counted(two, ask):
    def queued(jobs, attributes):
        for job in jobs:
            if job == (2, 0) and attributes[:1] != ["ClusterId"]:
                raise CondorError("It cannot be sent.")
            for ad in whole([job], attributes):
                if attributes[:1] == ["ClusterId"]:
                    del ad["Team"]
                yield ad

    whole, two.a.queued = two.a.queued, queued
    result = ask('Team =!= "blue"')
    assert (job_ids(result), result["undecided"], result["read"]) == (["1.0", "1.0"], 1, 4)


def test_only_so_many_run_at_once(two, viewer, ask):
    first, _ = (running.admit(two.pool, EVERYTHING | {"constraint": c}, None) for c in "AB")
    refused = start(viewer, constraint="C")
    assert (refused.status_code, "2 queries are running" in refused.text) == (429, True)
    assert running.admit(two.pool, first.terms, None) == first
    with pytest.raises(CommandError, match="2 queries are running"):
        command("C")
    # Their workers have died.
    Result.objects.update(asked_at=timezone.now() - timedelta(minutes=10))
    assert ask("C")["state"] == "answered"
    assert "No worker took" in viewer.get(f"/api/v1/queries/{first.pk}/").json()["gaps"][0]


def test_a_task_that_runs_twice_asks_once(two, ask):
    result = ask()
    two.a.read.clear()
    running.run(result["id"])
    assert not two.a.read


def test_results_are_few_and_expire(two, ask, viewer, colleague, monkeypatch):
    monkeypatch.setattr(running, "MAX_KEPT_PER_USER", 2)
    others = start(colleague).json()
    own = [ask() for _ in range(3)]
    found = [viewer.get(result["url"]).status_code for result in (others, *own)]
    assert found == [200, 404, 200, 200]
    Result.objects.update(asked_at=timezone.now() - timedelta(minutes=61))
    assert viewer.get(others["url"]).status_code == 404
    cycle.expire()
    assert not Result.objects.exists()


def test_actions_get_exactly_the_jobs_of_a_list(two, ask):
    found = jobs_of(ask('Team == "blue"')["id"])
    assert found.jobs == [(name, 2, 0, f"{name}#2.0#1000") for name in (SCHEDD, "b.example")]
    assert (found.pool, found.cut) == (two.pool, False)
    for other in ask(group_by=["Team"])["id"], ask(over="history")["id"], "nonsense":
        with pytest.raises(ValidationError):
            jobs_of(other)


@pytest.mark.parametrize(
    "terms",
    [
        {"over": "daemons"},
        {"constraint": "A" * 4001},
        {"constraint": "A\0"},
        {"attributes": ["A", "a"]},
        {"attributes": ["A + B"]},
        {"attributes": ["schedd"]},
        {"attributes": "A"},
        {"group_by": [f"A{n}" for n in range(31)]},
        {"limit": 5},
    ],
)
def test_bad_terms_are_refused_by_name(fake, viewer, terms):
    response = start(viewer, **terms)
    assert (response.status_code, response.json().keys()) == (400, terms.keys())


def test_the_sample_pool_answers_for_all_but_its_silent_schedd(db, ask):
    pool = Pool.objects.create(name="sample", kind="sample", sample_jobs=100)
    cycle.poll_collector(pool)
    jobs = ask("JobStatus == 2", group_by=["JobStatus"])
    assert jobs["rows"] == [{"JobStatus": 2, "jobs": jobs["matches"]}]
    assert [d["name"] for d in jobs["daemons"] if d["state"] != "answered"] == [SILENT_SCHEDD]
    assert ask(over="slots", group_by=["State"])["matches"] == pool.slots.count()


def test_dumps_answer_with_what_an_attribute_refers_to(db, ask, tmp_path):
    dump = tmp_path / "queue.txt"
    dump.write_text(
        'ClusterId = 1\nProcId = 0\nJobStatus = 1\nGlobalJobId = "s#1.0#1"\n'
        'Base = 2\nSize = MY.Base * 2\nArguments = "--token abc"\n'
    )
    call_command("import_ads", dump, pool="dumped", stdout=io.StringIO())
    assert ask("Size == 4", attributes=["Arguments"])["rows"] == [
        {"schedd": "s", "job_id": "1.0", "Arguments": "--token (hidden)"}
    ]
