import re

from pools.models import Pool
from queues.models import Queue


def links(client, url, label):
    """The titles in a list of links, with a star on the current one."""
    nav = re.search(rf'aria-label="{label}">(.*?)</nav>', client.get(url).text, re.DOTALL)
    found = re.findall(r'<a class="nav-link(.*?)>([^<>]+)</a>', nav[1] if nav else "")
    return [title + "*" * ("aria-current" in tag) for tag, title in found]


def test_pilot_pages_wait_for_a_queue_of_this_pool(fake, operator, viewer):
    Queue.objects.create(name="far", pool=Pool.objects.create(name="other", collector="o"))
    pilots = {"Queues", "Throttling", "Set up pilots"}
    assert pilots & set(links(operator, "/?pool=test", "Pages")) == {"Set up pilots"}
    assert not pilots & set(links(viewer, "/?pool=test", "Pages"))
    assert pilots & set(links(operator, "/?pool=other", "Pages")) == {"Queues", "Throttling"}


def test_settings_are_offered_to_those_who_may_open_them(fake, operator, viewer):
    assert "Settings" in links(operator, "/", "Pages")
    assert "Settings" not in links(viewer, "/", "Pages")


def test_a_page_marks_its_entry_and_its_tab(fake, viewer):
    assert [e for e in links(viewer, "/slots/", "Pages") if "*" in e] == ["Capacity*"]
    assert links(viewer, "/slots/", "Related pages") == ["Capacity", "Machines", "Slots*"]
    assert "Capacity*" in links(viewer, "/machines/node.example/", "Pages")


def test_workflows_and_activity_are_tabs(fake, viewer):
    assert "Jobs*" in links(viewer, "/workflows/", "Pages")
    assert links(viewer, "/activity/", "Related pages") == ["Problems", "Activity*"]


def test_a_page_about_no_pool_keeps_the_menu(fake, viewer):
    assert links(viewer, "/accounts/tokens/", "Pages") == links(viewer, "/search/", "Pages")


def test_a_portal_without_pools_offers_no_page_of_a_pool(viewer):
    assert links(viewer, "/", "Pages") == ["Overview*"]
