"""Requests made up from the OpenAPI schema, by a superuser, on a sample pool."""

import subprocess
import sys
from pathlib import Path

from tests.harness.processes import wait_for


def test_no_request_is_a_server_error(portal):
    portal.environment["PORTAL_API_REQUESTS_PER_MINUTE"] = "99999"
    portal.run("sample", "--jobs", 200)
    with portal.serving():
        wait_for(lambda: portal.api("schedds/?stale=false")["count"], "the first poll")
        command = [
            *(
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{portal.url}/api/v1/schema/",
            ),
            *("--header", f"Authorization: Token {portal.token}", "--checks=not_a_server_error"),
            *("--phases=fuzzing", "--max-examples=5", "--seed=1", "--request-timeout=30"),
            *("--generation-database=none", "--suppress-health-check=all", "--no-shrink"),
        ]
        run = subprocess.run(
            command,
            cwd=portal.directory,
            env=portal.environment | {"no_proxy": "*"},
            capture_output=True,
            text=True,
            check=False,
        )
    assert run.returncode == 0, run.stdout + run.stderr
