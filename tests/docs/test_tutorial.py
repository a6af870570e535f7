import re
import shutil

import pytest

from tests.harness.processes import ROOT, open_directory
from tests.harness.tour import NEED_A_LIVE_POOL, Tour, listed_pages
from tests.harness.tutorial import ClonedPortal, Reader, instructions


@pytest.fixture
def directory():
    yield (path := open_directory("condor-tutorial-"))
    shutil.rmtree(path)


@pytest.mark.slow
@pytest.mark.condor
@pytest.mark.browser
def test_the_tutorial_leads_to_a_throttled_queue_of_real_pilots(directory):
    portal = ClonedPortal(directory)
    with Reader(portal, reduced_motion="reduce") as reader:
        reader.follow_tutorial()
        [queue] = portal.api("throttles/?pool=campus")["results"]
        assert queue["state"] == "throttled"
        assert portal.api("workers/?pool=campus")["count"] == 3
        assert faults_of_live_pages(reader) == []


def faults_of_live_pages(reader):
    """The tour of the sample pool cannot reach them, and another real pool would take a minute."""
    ids = "print(*Queue.objects.values_list('pool', 'pk').get(name='first'))"
    pool, queue = reader.portal.python(ids).split()
    tour = Tour(reader.page)
    for url in listed_pages(pool=pool, queue=queue):
        if url.startswith(NEED_A_LIVE_POOL):
            tour.visit(f"{url}?pool=campus")
    assert {"queue-guide", "usage-history"} <= tour.visited
    return tour.faults


def test_every_control_that_the_tutorial_names_is_tried():
    assert [words for form, words in instructions() if form == "unknown"] == []


def test_the_pictures_are_those_that_the_documents_show():
    documents = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    shown = {n for file in documents for n in re.findall(r"pictures/([\w.-]+)\)", file.read_text())}
    assert shown == {file.name for file in (ROOT / "docs/pictures").iterdir()}
