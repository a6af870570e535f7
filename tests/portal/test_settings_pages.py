"""The admin, as part of the portal."""

import re
from datetime import UTC, datetime

import pytest
from django.contrib.admin import site
from django.contrib.auth.models import User
from django.forms import fields_for_model
from django.test import Client

from portal.admin_site import SUBJECTS
from problems.models import Thresholds
from queues.models import Queue
from tests.harness.forms import Form


def listed(client):
    return set(re.findall(r'<a href="/admin/\w+/(\w+)/">', client.get("/admin/").text))


def test_the_index_lists_what_this_user_can_edit(admin, operator):
    assert listed(admin) == {each.model.lower() for own in SUBJECTS.values() for each in own}
    assert {"queue", "policy", "thresholds"} <= listed(operator)
    assert not {"pool", "user", "periodictask", "submittemplate"} & listed(operator)


def test_what_the_index_leaves_out_is_recorded_or_reached_from_another_form(admin):
    apps = site.get_app_list(admin.get("/admin/").wsgi_request)
    addable = {m["object_name"].lower() for app in apps for m in app["models"] if m["add_url"]}
    assert addable - listed(admin) == {"clockedschedule", "crontabschedule", "solarschedule"}
    assert "job" not in listed(admin)
    assert admin.get("/admin/jobs/job/").status_code == 200


def test_a_form_has_the_portals_menu_and_names_each_level_once(fake, operator):
    queue = Queue.objects.create(name="q")
    page = operator.get(f"/admin/queues/queue/{queue.pk}/change/").text
    assert 'href="/jobs/?pool=test"' in page
    [crumbs] = re.findall(r'aria-label="Breadcrumb">(.*?)</nav>', page, re.DOTALL)
    assert re.findall(r">(\w+)</a>", crumbs) == ["Settings", "Queues"]


def test_a_time_has_its_zone(admin, settings):
    settings.TIME_ZONE = "Europe/Zurich"
    User.objects.create(username="someone", last_login=datetime(2026, 7, 1, 15, 30, tzinfo=UTC))
    assert "2026-07-01 17:30:00 CEST" in admin.get("/admin/auth/user/").text
    assert "before then. In Europe/Zurich." in admin.get("/admin/queues/queue/add/").text
    assert admin.get("/admin/throttling/downtime/add/").text.count("In Europe/Zurich.") == 2


@pytest.mark.parametrize("url", ["/admin/problems/thresholds/", "/admin/queues/switch/"])
def test_settings_that_exist_once_open_without_a_list(operator, url):
    assert operator.get(url).url == f"{url}1/change/"


def test_intervals_that_read_alike_are_told_apart_by_their_tasks(admin):
    assert "Poll pools" in admin.get("/admin/django_celery_beat/intervalschedule/").text


def test_a_form_that_has_expired_gets_a_page_of_the_portal(db):
    response = Client(enforce_csrf_checks=True).post("/accounts/login/")
    assert response.status_code == 403
    assert "This form has expired" in response.text


def test_each_threshold_is_under_the_problem_that_it_opens(operator):
    page = operator.get("/admin/problems/thresholds/1/change/").text
    assert re.search('Bad node.*name="node_failures".*Many cores stranded', page, re.DOTALL)
    for name in fields_for_model(Thresholds):
        assert page.count(f'name="{name}"') == 1


@pytest.mark.parametrize(
    ("came_from", "ends_at"),
    [
        ("http://testserver/problems/?open=true", "/problems/?open=true"),
        ("http://testserver/admin/", "/admin/problems/thresholds/"),
        ("http://elsewhere.example/problems/", "/admin/problems/thresholds/"),
        ("http://testserver//elsewhere.example/", "/admin/problems/thresholds/"),
    ],
)
def test_saving_leads_back_to_the_portals_page_that_opened_the_form(operator, came_from, ends_at):
    url = "/admin/problems/thresholds/1/change/"
    values = Form(operator, url, page=operator.get(url, headers={"Referer": came_from})).values
    assert operator.post(url, values | {"_save": "Save"}).url == ends_at
