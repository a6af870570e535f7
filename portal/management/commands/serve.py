import os
import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection

from pools.models import Pool
from portal.management.base import PortalCommand
from portal.runtime import first_run
from portal.runtime.supervisor import supervise
from portal.sample import setup


class Command(PortalCommand):
    help = "Migrates, polls and serves, until it is interrupted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--collector", metavar="HOST:PORT", help="a pool to watch")
        parser.add_argument("--host", default=settings.PORTAL_HOST, help="the address to listen on")
        parser.add_argument("--port", type=int, default=settings.PORTAL_PORT)
        parser.add_argument("--web-only", action="store_true", help="leave polling to Celery")

    def handle(
        self, *, collector: str | None, host: str, port: int, web_only: bool, **_: Any
    ) -> None:
        _check_port(host, port)
        if collector or not Pool.objects.exists():
            collector = collector or first_run.configured_collector()
            first_run.watch(collector) if collector else setup.set_up_sample()
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        own_address = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "::") else address  # noqa: S104
        os.environ["PORTAL_URL"] = url = settings.PORTAL_URL or f"http://{own_address}"
        self.stdout.write(f"Condor Portal is at {url}/")
        self.stdout.write(f"Pools: {', '.join(map(str, Pool.objects.all()))}")
        if password := first_run.create_first_admin():
            self.stdout.write(f"Sign in as {first_run.ADMIN_NAME} with password {password}")
            self.stdout.write("It is shown only this once; `changepassword admin` sets another.")
        self.stdout.flush()
        connection.close()
        supervise({"web server": _web_server(address), **({} if web_only else _pollers())})


def _web_server(address: str) -> list[str]:
    return [
        *("gunicorn", "portal.wsgi", f"--bind={address}", "--workers=2", "--threads=4"),
        *("--graceful-timeout=2", "--no-control-socket", "--log-level=warning"),
        "--limit-request-line=8190",  # a URL can hold a whole query
    ]


def _pollers() -> dict[str, list[str]]:
    if not settings.CELERY_BROKER_URL:
        return {"poller": ["portal", "run_schedule"]}
    celery = ["celery", "--quiet", "--app=portal"]
    return {
        "worker": [*celery, "worker", f"--concurrency={settings.PORTAL_THREADS}"],
        "beat": [*celery, "beat"],
    }


def _check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(
            f"Cannot listen on port {port} of {host}: {error}. Try --port."
        ) from None
