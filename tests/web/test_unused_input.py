"""Input that would have no effect is refused, by name."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from pools.models import Pool
from queues.models import Queue, Switch
from throttling.models import Policy

JSON = "application/json"
RULE = {"counts": "missed", "level": "ce", "limit": 10, "window_minutes": 30}


@pytest.fixture
def queue(fake, admin):
    fake.a.submit()
    fake.poll()
    made = admin.post(
        "/api/v1/queues/", {"name": "q", "pool": "test", "job_constraint": "true"}, JSON
    )
    assert made.status_code == 201, made.content
    return f"/api/v1/queues/{made.json()['id']}/"


def refusal(response):
    assert response.status_code == 400, response.content
    return response.json()


def test_every_operation_refuses_a_parameter_that_it_does_not_list(admin):
    paths = admin.get("/api/v1/schema/?format=json").json()["paths"]
    operations = [(method, path) for path, methods in paths.items() for method in methods]
    assert len(operations) > 70
    for method, path in operations:
        url = re.sub(r"{\w+}", "1", path) + "?accounting_group=bio"
        assert list(refusal(admin.generic(method.upper(), url))) == ["accounting_group"], url


def test_the_refusal_lists_the_parameters_and_those_work(queue, viewer):
    [fault] = refusal(viewer.get("/api/v1/jobs/?ownr=user01"))["ownr"]
    assert "owner, page, page_size" in fault
    for query in "owner=user01&page=1&page_size=5&format=json", "status=idle&status=idle":
        assert viewer.get(f"/api/v1/jobs/?{query}").json()["count"] == 1
    assert viewer.head("/api/v1/jobs/?ownr=user01").status_code == 400


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("jobs/?queued=true&queued=false", "queued"),
        ("owners/?pool=other&pool=test", "pool"),
        ("pools/test/?page=2", "page"),
        ("dumps/?pool=test", "pool"),
        ("batch/queue/?id=q", "id"),
        ("batch/users/?user=q&user=user01&id=1.0", "id"),
        ("coverage/Owner/jobs/?queued=false", "queued"),
    ],
)
def test_a_parameter_that_would_be_dropped_is_refused(queue, viewer, url, name):
    assert list(refusal(viewer.get(f"/api/v1/{url}"))) == [name]


def test_a_parameter_that_takes_a_list_may_be_repeated(queue, viewer):
    assert viewer.get("/api/v1/batch/users/?queue=q&user=a&user=b").status_code == 200


@pytest.mark.parametrize(
    ("action", "body", "fault"),
    [
        ("pause/", {"hours": 1, "why": "x"}, {"why": ["There is no such field."]}),
        (
            "size/",
            {"jobs": [{}, {"cpus": 8}]},
            {"jobs": {"1": {"cpus": ["There is no such field."]}}},
        ),
        ("write-off/", {"workers": [1]}, {"workers": ["This request takes no body."]}),
    ],
)
def test_an_unknown_field_is_refused_at_any_depth(queue, operator, action, body, fault):
    assert refusal(operator.post(queue + action, body, JSON)) == fault
    assert not Queue.objects.get().is_paused


def test_a_field_that_is_given_twice_is_refused(queue, operator):
    as_json = operator.post(queue + "pause/", '{"hours": 0, "hours": 1}', JSON)
    assert "'hours' is given more than once" in refusal(as_json)["detail"]
    assert list(refusal(operator.post(queue + "pause/", {"hours": [0, 1]}))) == ["hours"]
    assert not Queue.objects.get().is_paused


def test_an_upload_with_a_misnamed_file_imports_nothing(admin):
    files = {
        name: SimpleUploadedFile(name, b"ClusterId = 1\nProcId = 0\nJobStatus = 1\n")
        for name in ("files", "file")
    }
    assert list(refusal(admin.post("/api/v1/dumps/", {"pool": "p", **files}))) == ["file"]
    assert not Pool.objects.exists()


def test_a_read_only_field_may_come_back_but_not_changed(operator):
    switch = operator.get("/api/v1/submission/").json() | {"submitting": False}
    changed = operator.put("/api/v1/submission/", switch | {"portal_id": "mine"}, JSON)
    assert list(refusal(changed)) == ["portal_id"]
    assert Switch.get().submitting
    assert operator.put("/api/v1/submission/", switch, JSON).status_code == 200
    assert not Switch.get().submitting


def test_a_queue_can_be_sent_back_although_its_figures_have_moved(queue, fake, operator):
    before = operator.get(queue).json()
    fake.a.submit()
    fake.poll()
    assert operator.get(queue).json()["statistics"] != before["statistics"]
    assert operator.put(queue, before | {"max_workers": 7}, JSON).json()["max_workers"] == 7
    assert list(refusal(operator.patch(queue, {"statistics": {}}, JSON))) == ["statistics"]


def test_a_policy_keeps_its_id_and_a_new_one_cannot_choose_it(operator):
    policy = {"name": "cap", "rules": [RULE]}
    assert list(refusal(operator.post("/api/v1/policies/", policy | {"id": 77}, JSON))) == ["id"]
    stray = operator.post("/api/v1/policies/", policy | {"queue": ["q"]}, JSON)
    assert list(refusal(stray)) == ["queue"]
    assert not Policy.objects.exists()
    made = operator.post("/api/v1/policies/", policy, JSON).json()
    url = f"/api/v1/policies/{made['id']}/"
    assert list(refusal(operator.put(url, made | {"id": made["id"] + 1}, JSON))) == ["id"]
    assert operator.put(url, made, JSON).status_code == 200


@pytest.mark.parametrize(
    "page", ["jobs", "held", "owners", "efficiency", "slots", "queues", "throttling", "problems"]
)
@pytest.mark.parametrize("also", ["", "&format=csv"])
def test_a_list_with_an_unknown_filter_shows_no_rows(queue, viewer, page, also):
    response = viewer.get(f"/{page}/?accounting_group=bio{also}")
    assert response.status_code == 400
    assert "accounting_group: There is no such parameter." in response.text
    assert "<tbody" not in response.text


@pytest.mark.parametrize("query", ["queued=true&queued=false", "format=xlsx"])
def test_a_list_refuses_a_value_that_it_would_drop(queue, viewer, query):
    assert viewer.get(f"/jobs/?{query}").status_code == 400


@pytest.mark.parametrize(
    "page", ["coverage/?", "coverage/map/?by=site&", "owners/home/?name=user01&"]
)
def test_other_pages_name_an_unknown_filter_too(queue, viewer, page):
    assert 'alert-danger" role="alert">' not in viewer.get(f"/{page}pool=test").text
    refused = viewer.get(f"/{page}owner=user02").text
    assert "owner: There is no such parameter." in refused
    assert "<table" not in refused


def test_the_calculator_names_a_misspelt_parameter(queue, viewer):
    page = viewer.get(queue.removeprefix("/api/v1"), {"cores": 8, "memory": 16_000})
    assert "memory: There is no such parameter." in page.text


def test_the_admin_says_when_it_drops_a_filter(admin):
    page = admin.get("/admin/jobs/job/?colour=red", follow=True)
    assert page.text.count("a filter that this list lacks") == 1


def test_a_pools_token_cannot_be_both_replaced_and_forgotten(fake, admin):
    form = {"name": "test", "collector": "cm.example", "time_limit_seconds": 60}
    form |= {"workflow_attributes": "Cmd", "site_attributes": "Site"}
    form |= {"new_token": "d.e.f", "forget_token": "on"}
    assert "but not both" in admin.post(f"/admin/pools/pool/{fake.pool.pk}/change/", form).text
    assert Pool.objects.get().token == "a.b.c"
