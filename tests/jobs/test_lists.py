import html
import re
from datetime import UTC, datetime

import pytest

from tests.jobs.test_pages import read_csv

NAMES = ["prod_a", "Prod_b", "prodXc", "a,b", "a", "b", "50%*", "50%x", None]


def moment(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp())


@pytest.fixture
def named(fake):
    for number, name in enumerate(NAMES):
        fake.a.submit(
            JobBatchName=name and f'"{name}"',
            JobStatus=(1, 2, 5)[number % 3],
            HoldReasonCode=number if number % 3 == 2 else None,
            RemoteHost=f'"slot1@node{number}.example"' if number % 3 == 1 else None,
        )
    fake.poll()


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"workflow": "prod*"}, ["prod_a", "Prod_b", "prodXc"]),
        ({"workflow": "PROD_?"}, ["prod_a", "Prod_b"]),
        ({"workflow": "prod_b"}, []),
        ({"workflow": "prod_a, b,(none),"}, ["prod_a", "b", None]),
        ({"workflow": "a,b"}, ["a,b"]),
        ({"workflow": ["a", "b"]}, ["a", "b"]),
        ({"workflow": "50%*"}, ["50%*"]),
        ({"workflow": "5?%*"}, ["50%*", "50%x"]),
        ({"workflow": "%*"}, []),
        ({"workflow": "*", "status": "held"}, ["prodXc", "b"]),
        ({"status": ["held", "idle"], "workflow": "prod*"}, ["prod_a", "prodXc"]),
        ({"status": "held,running", "workflow": "prod*"}, ["Prod_b", "prodXc"]),
        ({"hold_code": "2, 5"}, ["prodXc", "b"]),
        ({"node": "NODE1.example, node4*"}, ["Prod_b", "a"]),
        ({"job_id": "1.0, 3"}, ["prod_a", "prodXc"]),
        ({"schedd": "a.*", "workflow": "a"}, ["a"]),
        ({"schedd": "b.*,c"}, []),
    ],
)
def test_filters_take_several_values_and_wildcards(named, api, viewer, query, found):
    answer = api("jobs", sort="job_id", **query)
    assert ([job["workflow"] for job in answer["results"]], answer["count"]) == (found, len(found))
    assert viewer.get("/jobs/", query).context["page"].paginator.count == len(found)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"status": "held,asleep"}, "asleep is not one of"),
        ({"exit_code": "1,x"}, "whole number"),
        ({"owner": ",".join("x" * 101)}, "at most 100"),
        ({"submitted_from": "01/02/2026"}, "Give a date such as"),
        ({"ended_from": "2026-02-02", "ended_to": "2026-02-01"}, "before its first"),
    ],
)
def test_a_bad_filter_names_its_cause(fake, viewer, query, cause):
    for url in ("/jobs/", "/api/v1/jobs/"):
        response = viewer.get(url, query)
        assert (response.status_code, cause in response.text) == (400, True)


def test_a_range_of_days_includes_both_in_the_portals_zone(fake, api, settings):
    settings.TIME_ZONE = "Europe/Zurich"  # the 29th of March has 23 hours there
    first, last = moment(2026, 3, 27, 23), moment(2026, 3, 29, 22) - 1
    for submitted in (first - 1, first, last, last + 1):
        fake.a.submit(QDate=submitted)
    fake.poll()
    found = api("jobs", submitted_from="2026-03-28", submitted_to="2026-03-29", sort="job_id")
    assert [job["job_id"] for job in found["results"]] == ["2.0", "3.0"]


def test_columns_are_remembered_for_each_user(named, viewer, operator):
    def headings(client):
        return re.search(r"<thead>.*?</thead>", client.get("/jobs/").text, re.DOTALL)[0]

    chosen = {"columns": ["owner", "hold_code"], "next": "/jobs/?status=held"}
    assert viewer.post("/jobs/columns/", chosen).url == "/jobs/?status=held"
    assert [word in headings(viewer) for word in ("Owner", "Hold code", "Workflow")] == [1, 1, 0]
    assert "Hold code" not in headings(operator)
    assert viewer.post("/jobs/columns/", {"columns": "password"}).status_code == 400
    assert viewer.post("/jobs/columns/", {"reset": "true", "next": "//x.example"}).url == "/jobs/"
    assert headings(viewer) == headings(operator)


def test_every_column_on_offer_can_be_shown(fake, viewer):
    fake.a.submit(JobStatus=5, HoldReason='"<b>no</b>"', RequestDisk=2048, DESIRED_Sites='"T1,T2"')
    fake.poll()
    offered = re.findall(r'name="columns" value="(\w+)"', viewer.get("/jobs/").text)
    viewer.post("/jobs/columns/", {"columns": offered})
    page = viewer.get("/jobs/").text
    assert [text in page for text in ("2\u00a0MB", "T1, T2", "&lt;b&gt;no", "<b>no")] == [
        1,
        1,
        1,
        0,
    ]


@pytest.fixture
def clustered(fake):
    """Two clusters of one second, whose jobs are stored in turns."""
    for proc, status in enumerate((1, 1, 2, 5)):
        for cluster in (7, 8):
            fake.a.submit(f"{cluster}.{proc}", JobStatus=status if cluster == 7 else 1, QDate=1000)
        fake.poll()
    fake.a.finish(fake.a.submit("7.4", QDate=1000), ExitCode=1)
    fake.poll()


def test_the_default_order_keeps_a_cluster_together(clustered, viewer):
    jobs = viewer.get("/jobs/").context["page"]
    assert [job.cluster for job in jobs] == [8] * 4 + [7] * 5


def test_a_cluster_counts_all_its_jobs_whatever_the_filter(clustered, api, viewer):
    [cluster] = api("clusters", status="held")["results"]
    names = "jobs matching_jobs done_jobs failed_jobs running_jobs idle_jobs held_jobs last_proc"
    assert [cluster[name] for name in names.split()] == [5, 1, 1, 1, 1, 2, 1, 4]
    rows = read_csv(viewer.get("/jobs/clusters/?format=csv"))
    assert [(row["cluster"], row["jobs"]) for row in rows] == [("8", "4"), ("7", "5")]


def test_each_count_of_a_cluster_links_to_that_many_jobs(clustered, viewer):
    links = re.findall(r'<a href="(/jobs/\?[^"]*)">(\d+)</a>', viewer.get("/jobs/clusters/").text)
    assert len(links) == 8
    for address, count in links:
        assert viewer.get(html.unescape(address)).context["page"].paginator.count == int(count)


def test_clusters_are_paged_without_being_counted(fake, api, viewer):
    for _ in range(51):
        fake.a.submit()
    fake.poll()
    assert "More than 50 clusters" in viewer.get("/jobs/clusters/").text
    assert "51 clusters" in viewer.get("/jobs/clusters/?page=2").text
    pages = [api("clusters", page_size=30, page=page) for page in (1, 2)]
    assert [(page["count"], len(page["results"])) for page in pages] == [(None, 30), (51, 21)]
    assert viewer.get("/api/v1/clusters/?page=9").status_code == 404
