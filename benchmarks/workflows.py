"""Times the pages for DAGs, progress and right-sizing on a month of a large pool.

A fifth of the jobs are the nodes of one DAG, and a fifth are one cluster of a job factory.
"""

import argparse
import sys
from contextlib import ExitStack

from benchmarks.measure import Report, home_urls, new_portal, page_times, progress

ADVICE = [f"by=workflow&name={name}" for name in ("dag", "factory", "w1")] + ["by=owner&name=user0"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--sqlite", action="store_true")
    options, report = parser.parse_args(), Report()
    with ExitStack() as stack:
        portal = new_portal(stack, postgresql=not options.sqlite)
        progress(f"Storing {options.jobs:,} jobs")
        filling = f"from benchmarks.workflow_jobs import fill; print(fill({options.jobs}))"
        manager = int(portal.python(filling))
        both = [
            "right-sizing/",
            "right-sizing/?by=workflow&days=30",
            *(f"right-sizing/advice/?{query}" for query in ADVICE),
        ]
        urls = [
            f"/jobs/{manager}/",
            f"/api/v1/dags/{manager}/",
            "/workflows/",
            "/api/v1/workflow-progress/",
            *(url for name in ("dag", "factory", "w1") for url in home_urls("workflow", name)),
            *home_urls("owner", "user0"),
            *(f"{root}/{path}" for root in ("", "/api/v1") for path in both),
        ]
        page_times(portal, report, urls)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
