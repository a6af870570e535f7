import re
from datetime import timedelta

from django.utils import timezone

from pools.models import Pool, Schedd
from portal import cycle
from tests.harness.processes import ROOT


def test_readiness_tells_up_from_polling_has_stopped(fake, client):
    def probes():
        return [client.get(path).text.strip() for path in ("/healthz", "/readyz")]

    cycle.run_cycle(Pool.objects.get())
    assert probes() == ["ok", "ok"]
    for neglected in Pool, Schedd:
        cycle.run_cycle(Pool.objects.get())
        neglected.objects.update(attempted_at=timezone.now() - timedelta(minutes=4))
        assert probes() == ["ok", "Polling has stopped."]
        assert client.get("/readyz").status_code == 503
    Pool.objects.update(polling=False)
    assert probes() == ["ok", "ok"]


def test_djangos_deployment_checks_pass_behind_a_tls_proxy(portal):
    portal.environment["PORTAL_URL"] = "https://portal.example.org"
    assert "no issues" in portal.run("check", "--deploy", "--fail-level=WARNING")


def test_the_manual_lists_exactly_the_settings_that_are_read():
    code = "".join(
        (ROOT / "portal" / name).read_text() for name in ("settings.py", "environment.py")
    )
    name = r"(PORTAL_[A-Z_]+|DATABASE_URL|REDIS_URL)"
    documented = re.findall(f"`{name}`", (ROOT / "docs/settings.md").read_text())
    assert set(re.findall(f'"{name}"', code)) == set(documented)
