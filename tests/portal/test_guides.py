"""The guided paths, mostly on a fake pool. The tutorial's test walks them on a real one."""

import socket

import pytest
from django.contrib.auth.models import Permission

from pools.models import Pool, Question
from portal.guides.checks import why_unreachable
from queues.models import ComputeElement, Credential, Queue, Switch, Worker
from tests.conftest import signed_in
from tests.fakes import SCHEDD
from tests.harness.condor import NEVER_MATCHES
from tests.harness.forms import Form
from tests.harness.processes import reserve_port
from tests.harness.token_issuer import unsigned_token


def outcomes(page):
    return [str(step.outcome) for step in page.context["steps"].values()]


def first_fault(page):
    return next(step for step in page.context["steps"].values() if step.outcome == "failed")


def check_again(client, page):
    return client.post(page.request["PATH_INFO"], follow=True)


def send(client, page):
    url = page.request["PATH_INFO"]
    seen = Form(client, url, page=page).values["seen"]
    return client.post(f"{url}test/", {"seen": seen}, follow=True)


@pytest.fixture
def make_queue(fake, admin, settings, tmp_path):
    settings.PORTAL_PILOT_DIR = str(tmp_path)
    fake.add_slot("slot1@node.example")
    fake.poll()

    def make(kind="local-pilot", **fields):
        form = Form(admin, f"/start/queue/?kind={kind}")
        return form.submit({"name": "first", "schedd": SCHEDD} | fields)

    return make


def test_each_wrong_address_has_its_own_cause():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert why_unreachable(f"127.0.0.1:{server.getsockname()[1]}?sock=collector") == ""
    assert "nothing listens" in why_unreachable(f"127.0.0.1:{reserve_port()}")
    assert "1 to 65535" in why_unreachable("127.0.0.1:99999")


@pytest.mark.condor
def test_going_back_to_correct_an_address_leaves_one_pool_with_its_jobs(admin, condor):
    condor.submit(NEVER_MATCHES, count=2)
    form = Form(admin, "/start/pool/")
    page = form.submit(name="mine", collector=f"127.0.0.1:{reserve_port()}")
    assert outcomes(page) == ["failed", "not checked", "not checked", "not checked"]
    assert "condor_config_val COLLECTOR_HOST" in page.text

    page = form.submit(name="mine", collector=condor.collector)
    assert outcomes(page) == ["done"] * 4
    assert "They have 2 jobs queued." in page.text
    assert Pool.objects.get().collector == condor.collector


def test_a_pool_that_has_answered_is_neither_replaced_nor_added_twice(fake, admin):
    fake.poll()
    form = Form(admin, "/start/pool/")
    assert "already exists" in form.submit(name="test", collector="other.example").text
    assert "as the pool “test”" in form.submit(name="two", collector=fake.pool.collector).text
    assert Pool.objects.values_list("collector", "token").get() == ("collector.example", "a.b.c")


def test_a_refusal_asks_for_a_token_and_no_page_shows_it(fake, admin):
    fake.down, url = True, f"/start/pool/{fake.pool.pk}/"
    page = Form(admin, f"{url}settings/").submit(new_token="very.secret.token")
    assert "does not take this token" in first_fault(page).cure
    refused = Form(admin, f"{url}settings/").submit(new_token="very.secret.token", name="")
    assert refused.status_code == 400
    assert not any("secret.token" in each.text for each in (page, refused))

    page = Form(admin, f"{url}settings/").submit(forget_token="on")
    assert "probably wants a token" in first_fault(page).cure


def test_a_colleague_sees_the_check_until_the_pool_is_edited(fake, admin):
    fake.add_schedd("fake.b").down = True
    url, colleague = f"/start/pool/{fake.pool.pk}/", signed_in("second", is_superuser=True)
    admin.post(url)
    assert outcomes(colleague.get(url)) == ["done", "done", "warning", "warning"]
    Pool.objects.update(collector="other.example")
    assert outcomes(colleague.get(url)) == ["not checked"] * 4


def test_an_open_form_undoes_no_later_edit(fake, admin):
    form = Form(admin, f"/start/pool/{fake.pool.pk}/settings/")
    Pool.objects.update(collector="moved.example")
    form.submit(name="renamed")
    stored = Pool.objects.values_list("name", "collector", "token").get()
    assert stored == ("renamed", "moved.example", "a.b.c")


def test_the_path_ends_only_when_the_pilot_has_joined(fake, admin, make_queue):
    page = make_queue()
    assert outcomes(page) == ["done"] * 3 + ["not checked"] * 3
    assert not fake.a.queue

    page = send(admin, page)
    assert outcomes(page)[3:] == ["done", "waiting", "not checked"]
    [job] = fake.a.queue.values()
    job["JobStatus"] = 2
    page = check_again(admin, page)
    assert outcomes(page)[3:] == ["done", "done", "waiting"]
    assert "Set demand and limits" not in page.text

    fake.add_slot(f"slot1@pilot_{Worker.objects.get().pk}@node.example")
    assert "Set demand and limits" in check_again(admin, page).text
    form = Form(admin, f"/start/queue/{Queue.objects.get().pk}/demand/")
    assert "Blank matches no job" in form.submit(demand="follow-jobs").text
    form.submit(demand="keep-waiting", max_workers=3)
    fake.poll()
    assert len(fake.a.queue) == 3


def test_a_second_click_or_user_sends_no_second_pilot(fake, admin, operator, make_queue):
    page = make_queue()
    send(admin, page)
    assert "asked for since" in send(operator, page).text
    assert len(fake.a.queue) == 1


def test_testing_a_dry_run_sends_one_pilot_and_not_its_demand(fake, admin, make_queue):
    page = make_queue()
    Queue.objects.update(demand="keep-waiting", max_workers=50)
    send(admin, page)
    fake.poll()
    assert len(fake.a.queue) == 1


def test_pilots_have_the_size_that_was_typed_however_small_the_jobs_are(fake, make_queue):
    make_queue(cores="2", memory_mb="3000")
    Queue.objects.update(mode="active", demand="follow-jobs", job_constraint="true")
    fake.a.submit(RequestCpus=1, RequestMemory=1)
    for _ in range(2):
        fake.poll()
    assert list(Worker.objects.values_list("cores", "memory_mb")) == [(2, 3000)]


def test_a_refused_pilot_can_be_sent_again(fake, admin, make_queue):
    fake.a.refuses = lambda commands: True
    page = send(admin, make_queue())
    assert first_fault(page).found == "The submission was refused."
    fake.a.refuses = lambda commands: False
    assert "Send another test pilot" in page.text
    assert outcomes(send(admin, page))[3] == "done"


def test_what_stops_a_queue_is_said_before_a_pilot_is_offered(admin, make_queue):
    Switch.objects.update(submitting=False, reason="Maintenance")
    page = make_queue()
    assert first_fault(page).found == "Submission is switched off (Maintenance)."
    assert "Send a test pilot" not in page.text


def test_checks_that_have_expired_are_not_shown_as_passed(admin, make_queue):
    url = make_queue().request["PATH_INFO"]
    Question.objects.all().delete()
    page = admin.get(url)
    assert outcomes(page)[1:3] == ["not checked"] * 2
    assert "Send a test pilot" not in page.text


def test_a_ces_missing_files_are_named_and_corrections_leave_no_litter(admin, make_queue, tmp_path):
    token = tmp_path / "token"
    page = make_queue("htcondor-ce", endpoint="misspelt.example", token_file=f"{token}x")
    assert outcomes(page)[:4] == ["done", "done", "failed", "failed"]
    assert f"no file {tmp_path}/pilot.sh" in page.text
    assert "Its token is missing" in page.text

    (tmp_path / "pilot.sh").touch()
    token.write_text(unsigned_token(-60, age=120))
    form = Form(admin, f"{page.request['PATH_INFO']}settings/")
    page = form.submit(endpoint="ce.example", token_file=token, schedd=SCHEDD)
    assert "Its token expired" in first_fault(page).found
    token.write_text(unsigned_token(3600))
    assert "Send a test pilot" in check_again(admin, page).text
    assert ComputeElement.objects.get().name == "ce.example"
    assert Credential.objects.values_list("name", "path").get() == (str(token), str(token))


def test_a_correction_leaves_other_queues_their_ce_and_token(admin, make_queue):
    shared = {"endpoint": "ce.example", "token_file": "/tokens/a"}
    make_queue("htcondor-ce", **shared)
    page = make_queue("htcondor-ce", name="second", **shared)
    form = Form(admin, f"{page.request['PATH_INFO']}settings/")
    form.submit(endpoint="other.example", token_file="/tokens/b")
    assert list(Queue.objects.values_list("ces__name", "credential__path")) == [
        ("ce.example", "/tokens/a"),
        ("other.example", "/tokens/b"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"token_file": ""}, "no pilot without a token"),
        ({"token_file": "token"}, "Give the whole path"),
        ({"endpoint": "https://ce.example"}, "HOST or HOST:PORT"),
        ({"endpoint": "ce.example ce.example:9619"}, "HOST or HOST:PORT"),
        ({"name": 'a"b'}, "cannot hold"),
        ({"memory_mb": 0}, "greater than or equal to 1"),
    ],
)
def test_a_wrong_value_is_named_and_nothing_is_stored(make_queue, fields, message):
    page = make_queue("htcondor-ce", **{"endpoint": "ce.example", "token_file": "/t"} | fields)
    assert (page.status_code, message in page.text) == (400, True)
    assert not any(model.objects.exists() for model in (Queue, ComputeElement, Credential))


def test_an_operator_is_told_which_permission_a_new_queue_needs(operator, make_queue):
    assert "Can change submit template" in operator.get("/start/queue/").text
    operator.user.user_permissions.add(Permission.objects.get(codename="change_submittemplate"))
    Form(operator, "/start/queue/").submit(name="mine", schedd=SCHEDD)
    assert Queue.history.get().history_user == operator.user


def test_without_a_live_pool_the_path_leads_to_connecting_one(admin, operator):
    assert 'href="/start/pool/"' in admin.get("/start/queue/").text
    assert "Ask an administrator" in operator.get("/start/queue/").text
