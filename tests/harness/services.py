"""Redis and PostgreSQL. `python -m tests.harness.services COMMAND...` runs tests on the latter."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from tests.harness.processes import (
    MissingServiceError,
    hand_over,
    open_directory,
    reserve_port,
    unprivileged,
    wait_for,
)


class Service:
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.port, self.directory = reserve_port(), open_directory("condor-portal-service-")
        hand_over(self.directory)
        self.prepare()
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        self.process = subprocess.Popen(self.command(), **self.options())
        wait_for(self.is_ready, type(self).__name__)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def options(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return {"cwd": self.directory, **quiet, **unprivileged()}


class Redis(Service):
    def __init__(self):
        self.program = shutil.which("redis-server")
        if not self.program:
            raise MissingServiceError("No Redis: run `sudo apt-get install redis-server`")

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class PostgreSQL(Service):
    stop_signal = signal.SIGINT

    def __init__(self, *settings):
        self.settings = [f"--{setting}" for setting in settings]
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        if not found[0]:
            raise MissingServiceError("No PostgreSQL: run `sudo apt-get install postgresql`")
        self.programs = Path(found[0]).resolve().parent

    @property
    def url(self):
        return f"postgres://portal@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        options = "--username=portal", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"
        subprocess.run([self.programs / "initdb", *options, "data"], check=True, **self.options())

    def command(self):
        address = "-h", "127.0.0.1", "-p", str(self.port), "-k", ""
        return [self.programs / "postgres", "-D", "data", *address, *self.settings]

    def is_ready(self):
        probe = [self.programs / "pg_isready", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(probe, check=False, **self.options()).returncode == 0


if __name__ == "__main__":
    with PostgreSQL("fsync=off", "synchronous_commit=off", "autovacuum=off") as database:
        status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": database.url})
    sys.exit(status)
