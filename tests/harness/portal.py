"""The portal as a user runs it: in processes of its own, with its own data directory."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.harness.processes import ROOT, reserve_port, wait_for

_OURS = ("DJANGO_", "PORTAL_", "DATABASE_URL", "REDIS_URL", "PYTHONDONTWRITEBYTECODE")
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Portal:
    def __init__(self, directory, program=(sys.executable, ROOT / "manage.py"), **environment):
        self.directory, self.program = directory, list(program)
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(_OURS)}
        self.environment |= {
            "PORTAL_DATA_DIR": str(directory / "data"),
            "CONDOR_CONFIG": "/dev/null",
        }
        self.environment |= environment
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = None

    def start(self, *arguments, **options):
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(
            command, env=self.environment, cwd=self.directory, text=True, **options
        )

    def run(self, *arguments):
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        return output

    def python(self, code):
        return self.run("shell", "--verbosity=0", "--command", code)

    def poll_every(self, seconds):
        self.run("migrate")
        self.python(f"IntervalSchedule.objects.filter(every=60).update(every={seconds})")

    @contextmanager
    def serving(self, *arguments):
        log = self.directory / "serve.log"
        with log.open("w") as output:
            process = self.start("serve", "--port", self.port, *arguments, stdout=output)
        try:
            wait_for(lambda: process.poll() is not None or self._is_up(), "the web server", 300)
            assert process.poll() is None
            printed = re.search(r"with password (\S+)", log.read_text())
            self.password = printed and printed[1]
            self.token = self.token or self.run("create_token", "admin").strip()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)

    def fetch(self, path, method="GET", headers=None):
        headers = headers or {"Authorization": f"Token {self.token}"}
        request = urllib.request.Request(self.url + path, headers=headers, method=method)
        with _direct.open(request, timeout=60) as response:
            return response.read().decode()

    def api(self, path, method="GET"):
        return json.loads(self.fetch(f"/api/v1/{path}", method))

    def _is_up(self):
        try:
            return self.fetch("/healthz") == "ok\n"
        except (urllib.error.URLError, ConnectionError):
            return False
