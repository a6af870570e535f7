"""`serve`, in processes of its own."""

import os
import signal
import stat

import pytest

from tests.harness.condor import NEVER_MATCHES
from tests.harness.processes import command_line, descendants, is_alive, wait_for


def wait_for_queued(portal, count):
    wait_for(lambda: portal.api("jobs/?queued=true")["count"] == count, f"{count} queued jobs")


@pytest.mark.condor
def test_a_first_run_watches_the_hosts_pool_and_leaves_nothing_behind(portal, condor):
    condor.submit(NEVER_MATCHES, count=2)
    portal.environment["CONDOR_CONFIG"] = str(condor.config)
    with portal.serving() as server:
        assert portal.password
        wait_for_queued(portal, 2)
        assert portal.api("slots/")["count"] >= 1
        processes = descendants(server.pid)
    assert server.returncode == 0
    assert not any(map(is_alive, processes))
    for file in (portal.directory / "data").iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600

    portal.poll_every(1)
    with portal.serving() as server:
        assert portal.password is None
        [poller] = [pid for pid in descendants(server.pid) if "run_schedule" in command_line(pid)]
        os.kill(poller, signal.SIGKILL)
        condor.submit(NEVER_MATCHES)
        wait_for_queued(portal, 3)
        processes = descendants(server.pid)
        server.kill()
        wait_for(lambda: not any(map(is_alive, processes)), "the children to follow")


@pytest.mark.condor
@pytest.mark.services
def test_beat_and_a_worker_poll_through_redis_into_postgresql(production, condor):
    production.poll_every(2)
    with production.serving("--collector", condor.collector) as server:
        commands = " ".join(map(command_line, descendants(server.pid)))
        assert "worker" in commands
        assert "run_schedule" not in commands
        condor.submit(NEVER_MATCHES, count=3)
        wait_for_queued(production, 3)

        job = production.api("jobs/?queued=true")["results"][0]
        asked = production.api(f"jobs/{job['id']}/ad/", "POST")
        question = f"questions/{asked['id']}/"
        ad = wait_for(lambda: production.api(question)["answer"], "the whole ad")
        assert dict(ad)["GlobalJobId"] == f'"{job["global_id"]}"'

        trend = f"pools/{condor.collector}/trend/?span=1h"
        wait_for(
            lambda: any(
                p["figures"].get("idle_jobs") == 3 for p in production.api(trend)["results"]
            ),
            "a trend",
        )
        condor.clear()
        wait_for_queued(production, 0)
