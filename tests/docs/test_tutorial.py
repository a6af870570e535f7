import re
import shutil

import pytest

from tests.harness.processes import ROOT, open_directory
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
    with Reader(portal) as reader:
        reader.follow_tutorial()
        [queue] = portal.api("throttles/?pool=campus")["results"]
        assert queue["state"] == "throttled"
        assert portal.api("workers/?pool=campus")["count"] == 3


def test_every_control_that_the_tutorial_names_is_tried():
    assert [words for form, words in instructions() if form == "unknown"] == []


def test_the_pictures_are_those_that_the_documents_show():
    documents = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    shown = {n for file in documents for n in re.findall(r"pictures/([\w.-]+)\)", file.read_text())}
    assert shown == {file.name for file in (ROOT / "docs/pictures").iterdir()}
