"""Pages leave out what a pool does not have."""

import re

from tests.harness.parts import with_parts
from tests.portal.test_menu import links

PAGES = "/jobs/", "/jobs/clusters/", "/machines/", "/slots/"


def controls(client, url):
    """The names of its filters, and the columns on offer."""
    text = client.get(url).text
    return {*re.findall(r'for="id_(\w+)"', text), *re.findall(r'"columns" value="(\w+)"', text)}


def test_sites_wait_for_a_job_that_ran_at_one(fake, viewer):
    schedd, home = fake.a, "/owners/home/?name=ann"
    schedd.finish(schedd.submit(Owner='"ann"', JobStatus=2, RemoteHost='"slot1@a"'))
    fake.poll()
    assert "Sites" not in links(viewer, "/", "Pages")
    assert not any("site" in controls(viewer, url) for url in PAGES)
    assert "sort=site" not in viewer.get("/jobs/").text
    assert "By site" not in with_parts(viewer, home)

    schedd.submit(JobStatus=2, RemoteHost='"slot1@a"', MATCH_GLIDEIN_Site='"Far"')
    fake.poll()
    assert "Sites" in links(viewer, "/", "Pages")
    assert "site" in controls(viewer, "/jobs/clusters/")
    assert "sort=site" in viewer.get("/jobs/").text
    assert "By site" in with_parts(viewer, home)


def test_plain_jobs_are_offered_nothing_of_cms_unless_it_is_asked_for(fake, viewer):
    fake.a.submit()
    fake.poll()
    found = controls(viewer, "/jobs/")
    assert {"owner", "node", "exit_code"} <= found
    assert not found & {"subsite", "input_location", "primary_dataset", "could_run_at"}
    assert "subsite" in controls(viewer, "/jobs/?subsite=a")
    assert "Subsite" not in viewer.get("/efficiency/").text


def test_an_empty_list_in_the_settings_says_what_to_do(admin):
    assert "Choose <b>Add CE</b>" in admin.get("/admin/queues/computeelement/").text
    assert "Nothing matches" in admin.get("/admin/auth/user/?q=nobody").text
