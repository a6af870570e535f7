"""Times commands and pages, and prints figures beside their targets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

from tests.harness.portal import Portal
from tests.harness.services import PostgreSQL

PAGE_TARGET_MS = 300
REQUESTS = 20
_SIGN_IN = """
from django.test import Client
client = Client()
client.force_login(User.objects.get(), "django.contrib.auth.backends.ModelBackend")
print(client.session.session_key)
"""


class Report:
    def __init__(self):
        self.missed = False

    def row(self, what, value, target=None, unit="", note=""):
        verdict = ""
        if target is not None:
            self.missed |= value > target
            verdict = f"{'MISSES' if value > target else 'within'} {target:g}"
        print(
            f"{what:<100} {value:>8.{2 if value < 100 else 0}f} {unit:<3} {verdict:<12} {note}",
            flush=True,
        )


def spread(times):
    return " ".join(f"{seconds:.1f}" for seconds in times) + " s"


def progress(message):
    print(message, file=sys.stderr, flush=True)


def timed(portal, *arguments):
    """Seconds, and the peak megabytes of the largest among the process and its children."""
    started = time.perf_counter()
    process = portal.start(*arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def page_times(portal, report, urls, pool=None):
    """With the name of a pool that was polled, it also times one page of each kind."""
    with portal.serving("--web-only"):
        cookie = {"Cookie": f"sessionid={portal.python(_SIGN_IN).strip()}"}
        for url in [*urls, *(_urls(portal, pool) if pool else ())]:
            times = []
            for _ in range(REQUESTS + 4):  # the first few warm both web processes
                started = time.perf_counter()
                assert "Sign in</button>" not in portal.fetch(url, headers=cookie)
                times.append(1000 * (time.perf_counter() - started))
            p95 = statistics.quantiles(times[4:], n=20, method="inclusive")[-1]
            report.row(f"GET {url[:96]}", p95, PAGE_TARGET_MS, "ms")


def home_urls(kind, name):
    """A home page, and the parts that it fetches once it is shown."""
    parts = ["breakdowns", "right-sizing"] if kind in ("workflow", "owner") else ["breakdowns"]
    paths = ["", *(f"parts/{part}/" for part in parts)]
    return [f"/{kind}s/home/{path}?{urlencode({'name': name})}" for path in paths]


def _urls(portal, pool):
    jobs = portal.api("jobs/?page_size=1")
    job = jobs["results"][0]
    sorts = "job_id", "-cores", "owner", "-workflow", "site", "cpu_efficiency", "-ended_at"
    filters = [
        "",
        "status=held",
        "queued=true&status=idle",
        "queued=false&succeeded=false",
        f"owner={job['owner']}",
        f"schedd={job['schedd']}",
        f"workflow={job['workflow']}",
        "node=nowhere",
        *(f"sort={sort}" for sort in sorts),
        f"page={min(jobs['count'] // 100, 1000)}",
    ]
    lists = "owners", "workflows", "sites", "machines", "slots"
    return [
        "/",
        "/?span=1y",
        f"/jobs/{job['id']}/",
        "/jobs/clusters/",
        "/jobs/clusters/?status=held",
        f"/jobs/?workflow={job['workflow'][:8]}*&status=held,running",
        *home_urls("workflow", job["workflow"]),
        *home_urls("owner", job["owner"]),
        "/usage/",
        "/right-sizing/",
        "/query/",
        "/activity/",
        "/search/?q=task",
        "/search/?q=7",
        *(f"{root}/jobs/?{query}" for root in ("", "/api/v1") for query in filters),
        *(f"{root}/{name}/" for root in ("", "/api/v1") for name in lists),
        "/problems/",
        "/held/",
        "/efficiency/",
        *(
            f"{root}/{name}/"
            for root in ("", "/api/v1")
            for name in ("demand", "groups", "capacity")
        ),
        "/daemons/",
        "/queues/",
        "/throttling/",
        "/workers/",
        "/api/v1/queues/",
        "/coverage/",
        "/coverage/?submitted_within_hours=24",
        "/coverage/?submitted_within_hours=3",
        "/coverage/?jobs=all",
        "/coverage/map/",
        "/coverage/map/?by=workflow",
        "/coverage/cms-si/CMS_Type/",
        "/coverage/cms-si/CMS_Type/jobs/?verdict=failing",
        "/api/v1/coverage/?by=agent",
        f"/api/v1/pools/{pool}/",
        "/api/v1/schedds/",
    ]


def new_portal(stack, postgresql):
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    portal = Portal(directory)
    if postgresql:
        server = stack.enter_context(PostgreSQL("shared_buffers=1GB"))  # as in the compose file
        portal.environment["DATABASE_URL"] = server.url
    portal.run("migrate")
    return portal
