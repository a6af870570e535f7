import subprocess
import sys
from datetime import timedelta

from django.utils import timezone

from pools import claims
from pools.models import Pool


def polls(pool):
    done = []
    claims.poll_once(pool, pool, lambda: done.append(True))
    return bool(done)


def test_a_second_poller_stands_aside(fake):
    with claims.claim(fake.pool, wait=False) as claimed:
        assert claimed
        assert not polls(fake.pool)
    assert polls(fake.pool)


def test_a_claim_from_another_host_holds_until_it_runs_out(fake):
    Pool.objects.update(
        claimed_by="elsewhere 1 1", claimed_until=timezone.now() + timedelta(minutes=1)
    )
    assert not polls(fake.pool)
    Pool.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    assert polls(fake.pool)


def test_the_claim_of_a_dead_process_is_taken_over_at_once(fake):
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        pass
    holder = f"{claims._process_space()} {process.pid} 1"
    Pool.objects.update(claimed_by=holder, claimed_until=timezone.now() + timedelta(minutes=5))
    assert polls(fake.pool)


def test_figures_go_stale_when_polling_stops(fake, api):
    fake.poll()
    assert api("schedds", stale="false")["count"] == 1
    fake.pool.schedds.update(fresh_until=timezone.now() - timedelta(seconds=1))
    assert api("schedds", stale="true")["results"][0]["stale"]
