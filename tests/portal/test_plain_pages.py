"""What pages say, where a reader could be left guessing."""

import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from checklists.models import Checklist
from jobs.models import Job
from pools import questions
from pools.models import Question
from queues.models import ComputeElement, Queue
from tests.harness.forms import Form
from tests.harness.parts import with_parts
from tests.portal.rights import NEW_PASSWORD
from tests.throttling.conftest import rule, serve


def words(client, url):
    text = html.unescape(re.sub(r"<[^>]+>", " ", with_parts(client, url).replace("<wbr>", "")))
    return " ".join(text.split())


@pytest.mark.parametrize("url", ["/jobs/", "/problems/", "/sites/", "/workers/", "/efficiency/"])
def test_an_unknown_order_is_named(fake, viewer, url):
    page = words(viewer, f"{url}?sort=zz")
    assert "sort: Select a valid choice. zz is not" in page
    assert "invalid name" not in page


def test_a_part_of_a_name_finds_a_queues_workers_and_a_whole_name_only_its_own(fake, api):
    for name in "CERN", "CERN-GPU", "BNL":
        Queue.objects.create(name=name, pool=fake.pool).workers.create(state="running")

    def found(name):
        return {worker["queue"] for worker in api("workers", queue=name)["results"]}

    assert found("cer") == {"CERN", "CERN-GPU"}
    assert found("CERN") == {"CERN"}
    Queue.objects.get(name="CERN").workers.all().delete()
    assert found("CERN") == set()


def test_a_colleague_can_open_why_a_job_is_idle_also_the_next_day(fake, operator, viewer):
    asked = {"pool": fake.pool, "asked_by": operator.user, "title": "Why is job 7.0 idle?"}
    why = Question.objects.create(topic="why_idle", **asked)
    private = Question.objects.create(topic="test_connection", **asked)
    assert viewer.get(f"/questions/{private.pk}/").status_code == 404

    Question.objects.update(asked_at=timezone.now() - timedelta(days=1))
    questions.expire()
    assert "Why is job 7.0 idle?" in words(viewer, f"/questions/{why.pk}/")
    assert list(Question.objects.all()) == [why]

    Question.objects.update(asked_at=timezone.now() - timedelta(days=31))
    questions.expire()
    assert not Question.objects.exists()


def test_a_nodes_summary_for_a_ticket_is_dated(fake, viewer, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    page = viewer.get("/machines/node.example/").text
    assert re.search(r'"node-summary">node.example, as of \d{4}-\d\d-\d\d [\d:]+ JST: ', page)


def test_checklists_of_one_title_can_be_told_apart(fake, viewer):
    for name, title in ("a", "Ours"), ("b", "Ours"), ("c", "Theirs"):
        Checklist.objects.create(name=name, title=title)
    assert "Ours (a) Ours (b) Theirs Jobs" in words(viewer, "/coverage/")


def test_too_large_an_upload_gets_a_page_with_a_way_back(admin):
    assert "256 MB in all" in words(admin, "/upload/")
    response = admin.post("/upload/", {}, CONTENT_LENGTH=str(257 * 2**20))
    assert (response.status_code, 'href="/upload/"' in response.text) == (413, True)


def test_the_policy_preview_names_the_field_that_is_missing(operator):
    policy = serve([], rule("both", "cores", 10))
    url = f"/admin/throttling/policy/{policy.pk}/"
    values = Form(operator, f"{url}change/").values | {"rules-0-limit": ""}
    assert "Rule 1, Limit: This field is required" in operator.post(f"{url}preview/", values).text


def test_the_overview_says_why_it_differs_from_condor_q(fake, viewer):
    fake.a.submit(JobUniverse=7)
    fake.poll()
    page = words(viewer, "/")
    assert "Queued 1 " in page
    assert "scheduler-universe jobs, such as DAGMan itself, which condor_q -totals leaves" in page


def test_changing_the_password_says_so(viewer):
    assert (
        "Your password was changed" in Form(viewer, "/accounts/password/").submit(NEW_PASSWORD).text
    )


def test_the_heat_map_survives_a_change_to_a_checklist_without_its_dimension(fake, viewer):
    Checklist.objects.create(name="plain")
    url = "/coverage/map/?checklist={}&by={}"
    for checklist, by in ("cms-si", "WMAgent_AgentName"), ("plain", "schedd"):
        assert viewer.get(url.format(checklist, "WMAgent_AgentName")).context["by"] == by
    assert viewer.get(url.format("plain", "nonsense")).status_code == 400


def test_a_queues_limits_and_estimate_read_as_sentences(fake, viewer):
    queue = Queue.objects.create(name="q", pool=fake.pool, max_waiting=0)
    fake.add_slot("slot1@node.example")
    fake.a.submit()
    fake.poll()
    page = words(viewer, queue.get_absolute_url())
    assert "Workers None, until it has a maximum" in page
    assert "About 1 Its share, by cores, of the jobs that match no queue" in page
    Queue.objects.update(max_workers=5)
    assert "At most 5, of which at most 0 waiting" in words(viewer, queue.get_absolute_url())


def test_a_ce_says_which_queues_skip_it_and_why(fake, viewer, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    ce, now = ComputeElement.objects.create(name="ce.example"), timezone.now()
    ruled, free = (Queue.objects.create(name=name, pool=fake.pool) for name in ("ruled", "free"))
    for queue in ruled, free:
        queue.links.create(ce=ce)
    serve([ruled], rule("missed", "ce", 1, 30))
    url = f"/ces/{ce.pk}/"
    assert "Skips" not in words(viewer, url)

    for _ in range(2):
        ruled.workers.create(state="missed", ce=ce.name, missed_time=int(now.timestamp()))
    page = words(viewer, url)
    assert "ruled Skips this CE ce.example missed 2 in 30 min, limit 1" in page
    assert "free Skips" not in page

    ComputeElement.objects.update(paused_until=now + timedelta(hours=1), pause_reason="ticket 12")
    page = words(viewer, url)
    assert re.search(r"Paused until \w+ \d+ [\d:]+ JST: ticket 12", page)
    assert "free Skips this CE" in page


def test_an_exit_code_of_no_known_class_is_not_called_other(fake, viewer):
    now = int(timezone.now().timestamp())
    fake.a.finish(fake.a.submit(), ExitCode=77, CompletionDate=now, EnteredCurrentStatus=now)
    fake.poll()
    for url in Job.objects.get().get_absolute_url(), "/owners/home/?name=user01":
        page = words(viewer, url)
        assert "code of the program's own" in page
        assert not re.search(r"\(Other\)|Other, Other", page)


def test_only_jobs_that_report_events_get_columns_for_them(fake, viewer):
    fake.a.submit(JobStatus=2, JobCurrentStartDate=int(timezone.now().timestamp()) - 60)
    fake.poll()
    page = words(viewer, "/efficiency/")
    assert "1 too new" in page
    assert "Events a second" not in page
