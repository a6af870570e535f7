import os
import pwd
import shutil
import socket
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


class MissingServiceError(Exception):
    """Says how to get it."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.2)
    return result


def unprivileged():
    """Arguments for `subprocess`. HTCondor and PostgreSQL refuse to work for root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def open_directory(prefix):
    """One that the unprivileged user can reach, which pytest's own are not."""
    path = Path(tempfile.mkdtemp(prefix=prefix))
    path.chmod(0o755)
    return path


def hand_over(directory):
    if owner := unprivileged():
        for path in (directory, *directory.rglob("*")):
            shutil.chown(path, owner["user"], owner["group"])


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        if fields := _stat(stat):
            parents[int(stat.parent.name)] = int(fields[1])
    found = [pid]
    for known in found:
        found += [child for child, parent in parents.items() if parent == known]
    return found[1:]


def is_alive(pid):
    fields = _stat(Path(f"/proc/{pid}/stat"))
    return bool(fields) and fields[0] != "Z"


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def _stat(path):
    try:
        return path.read_text().rpartition(")")[2].split()
    except OSError:
        return None
