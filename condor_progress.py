#!/usr/bin/env python3
"""Publishes a payload's progress in its HTCondor job ad, as CMSSW's `ChirpCMSSW*` attributes.

    with Progress(max_events=len(events)) as progress:
        for event in events:
            process(event)
            progress.event()

For shell scripts, see `python3 condor_progress.py --help`. Outside a job, nothing happens.
This file stands alone: it needs Python 3.6 and the standard library.
"""

import argparse
import json
import math
import os
import re
import socket
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock, Thread, get_ident
from time import monotonic
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple, TypeVar, Union

__all__ = ["Progress", "main", "track"]

PREFIX = "ChirpCMSSW"
INTERVAL_SECONDS = 180.0
WINDOW_SECONDS = 900.0
TIMEOUT_SECONDS = 2.0
BACKGROUND_TIMEOUT_SECONDS = 60.0
MAX_VALUE_BYTES = 993
MAX_INTEGER = 2**63 - 1
MAX_LABEL_LENGTH = 64
# A job has 100 names. A step takes 19 and a site 2, so this leaves room for a third step.
MAX_SITES = 10

_CONFIG = "_CONDOR_CHIRP_CONFIG"
_COUNTS = {"event": "Events", "lumi": "Lumis", "run": "Runs", "file": "Files"}
_IO_COUNTS = "ReadBytes", "WriteBytes", "ReadOps", "ReadVOps", "ReadSegments"
_LUMI_RANGE = re.compile(r"(?:(\d+):)?(\d+)(?:-(?:(\d+):)?(\d+))?")
_NOT_A_NUMBER = TypeError, ValueError, OverflowError

Item = TypeVar("Item")
Value = Union[bool, int, float, str]
Attributes = List[Tuple[str, Value]]
LumiRanges = Iterable[Union[str, Sequence[int]]]


class Progress:
    """One step of a job. Creating it resets the step's attributes and starts its clock.

    Any thread may count. No method raises, and only `flush` and `close` wait for the starter,
    for `timeout` seconds at most. A copy in another process does nothing.
    """

    # The process that reports. Checked before the lock, which a fork may have copied while held.
    _pid: Optional[int] = None

    def __init__(
        self,
        max_events: Optional[int] = None,
        *,
        max_files: Optional[int] = None,
        max_lumis: Optional[int] = None,
        lumi_ranges: Optional[LumiRanges] = None,
        events_per_lumi: Optional[int] = None,
        tag: Optional[str] = None,
        interval: float = INTERVAL_SECONDS,
        window: float = WINDOW_SECONDS,
        timeout: float = TIMEOUT_SECONDS,
        debug: bool = False,
    ) -> None:
        if not _in_a_job(debug):
            return
        # Re-entrant, because a signal handler may report while its thread is counting.
        self._lock = RLock()
        self._tallies: Dict[Tuple[str, int], int] = defaultdict(int)
        self._step = step = _Step(tag, interval, window, timeout, debug)
        self._sender = _Sender(os.environ[_CONFIG], step.prefix, step.reset(), debug)
        self._pid = os.getpid()
        step.expect(max_events, max_files, max_lumis, lumi_ranges, events_per_lumi)
        self.update()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.close(done=kind is None)

    def __getstate__(self) -> Dict[str, None]:
        return {"_pid": None}

    def event(self, count: int = 1) -> None:
        self._count("Events", count)

    def lumi(self, count: int = 1) -> None:
        self._count("Lumis", count)

    def run(self, count: int = 1) -> None:
        self._count("Runs", count)

    def file(self, count: int = 1) -> None:
        self._count("Files", count)

    def read(
        self,
        size: int,
        seconds: float = 0.0,
        *,
        site: Optional[str] = None,
        segments: Optional[int] = None,
    ) -> None:
        """Counts a read of `size` bytes. With `segments`, a vector read of that many pieces."""
        if self._pid == os.getpid():
            with self._lock:
                self._step.read(size, seconds, site, segments)

    def write(self, size: int, seconds: float = 0.0) -> None:
        if self._pid == os.getpid():
            with self._lock:
                self._step.write(size, seconds)

    def track(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yields the items, and counts each as an event when the loop comes back for the next."""
        for item in items:
            yield item
            self._count("Events", 1)

    def update(self) -> None:
        """Publishes now, whatever the interval."""
        if self._can_send():
            with self._lock:
                self._send()

    def flush(self) -> None:
        """Waits until the starter has the latest update."""
        if self._can_send():
            self._sender.flush(self._step.timeout)

    def close(self, done: bool = True) -> None:
        """Publishes the final counters and then, if `done`, that the step reached its end."""
        if self._can_send():
            with self._lock:
                self._send(done)
                self._pid = None
            self._sender.flush(self._step.timeout)

    def _count(self, name: str, count: int) -> None:
        # No lock and no system call until an update is due: each thread adds to its own tally.
        if self._pid:
            if type(count) is not int or count < 0:
                count = _whole(count)
            self._tallies[name, get_ident()] += count
            if self._step.is_due() and self._can_send():
                with self._lock:
                    if self._step.is_due():
                        self._send()

    def _send(self, done: bool = False) -> None:
        if self._pid:  # Another thread may have closed the step while this one awaited the lock.
            totals = dict.fromkeys(_COUNTS.values(), 0)
            for (name, _), count in self._tallies.copy().items():
                totals[name] += count
            self._step.counts.update(totals)
            self._sender.send(self._step.update(done))

    def _can_send(self) -> bool:
        # A thread that is started while the interpreter shuts down never runs, and `start` hangs.
        return self._pid == os.getpid() and not sys.is_finalizing()


def track(items: Iterable[Item], **options: Any) -> Iterator[Item]:
    """A whole step with an event for each item, done when they run out. Options as `Progress`."""
    with suppress(*_NOT_A_NUMBER):
        options.setdefault("max_events", len(items))  # type: ignore[arg-type]
    with Progress(**options) as progress:
        yield from progress.track(items)


class _Step:
    """The counters and their arithmetic. All fields are JSON, to last between shell commands."""

    def __init__(
        self,
        tag: Optional[str],
        interval: float,
        window: float,
        timeout: float,
        debug: bool,
        shell_pid: Optional[int] = None,
    ) -> None:
        self.prefix = _prefix(tag)
        self.interval = _seconds(interval, INTERVAL_SECONDS)
        self.window = _seconds(window, WINDOW_SECONDS)
        self.timeout = _seconds(timeout, TIMEOUT_SECONDS)
        self.debug = debug
        self.shell_pid = shell_pid
        self.cpu_at_start = _cpu_seconds(shell_pid)
        self.started = self.updated = monotonic()
        self.events_at_update = 0
        self.rate = self.read_seconds = self.write_seconds = 0.0
        self.counts = dict.fromkeys([*_COUNTS.values(), *_IO_COUNTS], 0)
        self.maxima = {"MaxEvents": -1, "MaxFiles": -1, "MaxLumis": -1}
        self.sites: Dict[str, Tuple[str, int, float]] = {}

    def expect(
        self,
        events: Optional[int],
        files: Optional[int],
        lumis: Optional[int],
        lumi_ranges: Optional[LumiRanges],
        events_per_lumi: Optional[int],
    ) -> None:
        events, events_per_lumi = _whole(events), _whole(events_per_lumi)
        expected = _count_lumis(lumi_ranges)
        if expected is None and events_per_lumi:
            expected = (events + events_per_lumi - 1) // events_per_lumi
        self.maxima = {
            "MaxEvents": events or -1,
            "MaxFiles": _whole(files, -1),
            "MaxLumis": min(filter(None, (_whole(lumis), expected)), default=-1),
        }

    def is_due(self) -> bool:
        return monotonic() - self.updated > self.interval

    def read(self, size: int, seconds: float, site: Optional[str], segments: Optional[int]) -> None:
        size, seconds = _whole(size), _seconds(seconds)
        self.counts["ReadOps" if segments is None else "ReadVOps"] += 1
        self.counts["ReadSegments"] += 1 if segments is None else _whole(segments)
        self.counts["ReadBytes"] += size
        self.read_seconds += seconds
        if site is None:
            return
        label = re.sub(r"[^A-Za-z0-9_]", "", str(site))[:MAX_LABEL_LENGTH]
        key = label.lower()  # Attribute names ignore case.
        if label and (key in self.sites or len(self.sites) < MAX_SITES):
            label, size_before, seconds_before = self.sites.get(key, (label, 0, 0.0))
            self.sites[key] = label, size_before + size, seconds_before + seconds

    def write(self, size: int, seconds: float) -> None:
        self.counts["WriteBytes"] += _whole(size)
        self.write_seconds += _seconds(seconds)

    def reset(self) -> Attributes:
        return [(self.prefix + "Done", False), *self._attributes()]

    def update(self, done: bool = False) -> Attributes:
        now, events = monotonic(), _whole(self.counts["Events"])
        passed = now - self.updated
        if passed > 0:
            weight = -math.expm1(-passed / max(1, min(self.window, now - self.started)))
            self.rate += weight * ((events - self.events_at_update) / passed - self.rate)
            self.updated, self.events_at_update = now, events
        return [*self._attributes(), (self.prefix + "Done", True)] if done else self._attributes()

    def _attributes(self) -> Attributes:
        """Always all of them, so that an update makes up for any that was lost before it.

        Progress comes ahead of I/O, because a job that runs out of names keeps the first.
        """
        values: Attributes = [
            ("LastUpdate", int(time.time())),
            ("Elapsed", int(self.updated - self.started)),
            ("EventRate", self.rate),
            *self.maxima.items(),
            *self.counts.items(),
            ("ReadTimeMsecs", _milliseconds(self.read_seconds)),
            ("WriteTimeMsecs", _milliseconds(self.write_seconds)),
        ]
        cpu = _cpu_seconds(self.shell_pid)
        if cpu is not None and self.cpu_at_start is not None:
            values.append(("TotalCPU", round(cpu - self.cpu_at_start, 3)))
        for label, size, seconds in self.sites.values():
            values.append((f"IOSite_{label}_ReadBytes", size))
            values.append((f"IOSite_{label}_ReadTimeMS", _milliseconds(seconds)))
        return [(self.prefix + suffix, value) for suffix, value in values]


def _prefix(tag: Optional[str]) -> str:
    name = "" if tag is None else re.sub(r"[^A-Za-z0-9]", "_", str(tag)).strip("_")
    return f"{PREFIX}_{name[:MAX_LABEL_LENGTH]}_" if name else PREFIX


def _whole(value: Any, default: int = 0) -> int:
    try:
        number = int(value)
    except _NOT_A_NUMBER:
        return default
    return min(number, MAX_INTEGER) if number >= 0 else default


def _seconds(value: Any, default: float = 0.0) -> float:
    try:
        number = float(value)
    except _NOT_A_NUMBER:
        return default
    return min(number, 1e9) if number >= 0 else default


def _milliseconds(seconds: float) -> int:
    return int(round(seconds * 1000, 3))  # 1.001 * 1000 is 1000.9999999999999.


def _count_lumis(ranges: Optional[LumiRanges]) -> Optional[int]:
    """None if a range is open-ended, spans runs or makes no sense: a partial count misleads."""
    if isinstance(ranges, str):
        ranges = ranges.split(",")
    try:
        spans = [] if ranges is None else sorted(map(_lumi_span, ranges))
    except _NOT_A_NUMBER:
        return None
    total = 0
    counted_to: Dict[int, int] = {}
    for run, first, last in spans:
        before = max(counted_to.get(run, -1), first - 1)
        counted_to[run] = max(before, last)
        total += counted_to[run] - before
    return total or None


def _lumi_span(selection: Union[str, Sequence[int]]) -> Tuple[int, int, int]:
    """Its run, first lumi and last lumi."""
    text = selection if isinstance(selection, str) else "-".join(map(str, selection))
    found = _LUMI_RANGE.fullmatch(text.strip())
    if not found:
        raise ValueError(text)
    run, first = int(found[1] or 0), int(found[2])
    last_run, last = int(found[3] or run), int(found[4] or first)
    # To CMSSW, lumi 0 of a run is the whole run.
    if last_run != run or last < first or (run and not first):
        raise ValueError(text)
    return run, first, last


def _cpu_seconds(shell_pid: Optional[int]) -> Optional[float]:
    """Of the shell or else this process, with the children that it has waited for."""
    if shell_pid is None:
        return sum(os.times()[:4])
    try:
        fields = Path(f"/proc/{shell_pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _describe_cpu() -> Attributes:
    """Never tagged, as in CMSSW."""
    try:
        text = Path("/proc/cpuinfo").read_bytes().decode(errors="replace")
    except OSError:
        return []
    models = sorted(set(re.findall(r"^model name\s*: (.+)$", text, re.MULTILINE)))
    speeds = [float(mhz) for mhz in re.findall(r"^cpu MHz\s*: (\d+\.?\d*)$", text, re.MULTILINE)]
    described: Attributes = []
    if models:
        described.append((PREFIX + "CPUModels", ", ".join(models)))
    if speeds:
        described.append((PREFIX + "CPUSpeed", round(sum(speeds) / len(speeds), 3)))
    return described


def _literal(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        text = re.sub(r'[^\x00-\x7f]|["\\]', "", value)
        return '"' + re.sub(r"[\x00-\x1f\x7f]", " ", text)[: MAX_VALUE_BYTES - 2] + '"'
    return repr(value if isinstance(value, float) else min(value, MAX_INTEGER))


def _in_a_job(debug: bool) -> bool:
    if debug and not os.environ.get(_CONFIG):
        _log(f"not reporting: {_CONFIG} is not set")
    return bool(os.environ.get(_CONFIG))


def _log(message: str) -> None:
    # Not sys.stderr, whose lock a fork or the interpreter's exit could find held by our thread.
    with suppress(OSError):
        os.write(2, f"condor-progress: {message}\n".encode(errors="replace"))


class _Starter:
    """Speaks Chirp, on a new connection each time."""

    def __init__(self, config: str, debug: bool) -> None:
        self.config, self.debug = config, debug

    def begin(self, prefix: str, reset: Attributes, deadline: float) -> bool:
        """Returns whether to report at all, which a trial write decides."""
        accepted = self.publish([(prefix + "Elapsed", 0)], deadline) == [0]
        if accepted and self.publish([*reset, *_describe_cpu()], deadline):
            return True
        if self.debug:
            _log("not reporting: the trial write failed")
        return False

    def publish(self, attributes: Attributes, deadline: float) -> List[int]:
        """The starter's answer for each attribute, or none if the exchange failed."""
        literals = [(name, _literal(value)) for name, value in attributes]
        requests = [
            f"set_job_attr_delayed {name} " + text.replace(" ", "\\ ") for name, text in literals
        ]
        try:
            host, port, cookie = Path(self.config).read_bytes().decode().split()[:3]
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as connection:
                _limit(connection, deadline)
                connection.connect((host.strip("[]"), int(port)))
                if _ask(connection, [f"cookie {cookie}"], deadline) != [0]:
                    raise ConnectionError("the starter refused the cookie")
                answers = _ask(connection, requests, deadline)
        except (OSError, *_NOT_A_NUMBER) as error:
            if self.debug:
                _log(f"nothing published: {error}")
            return []
        if self.debug:
            for (name, text), answer in zip(literals, answers):
                _log(f"{name} = {text}" + (f" refused with {answer}" if answer else ""))
        return answers


def _ask(connection: socket.socket, requests: List[str], deadline: float) -> List[int]:
    _limit(connection, deadline)
    # In one piece, since half a line blocks the starter. The payload may have SIGPIPE set to kill.
    connection.sendall("\n".join([*requests, ""]).encode(), getattr(socket, "MSG_NOSIGNAL", 0))
    received = b""
    while received.count(b"\n") < len(requests):
        _limit(connection, deadline)
        piece = connection.recv(4096)
        if not piece or len(received) > 16 * len(requests):
            raise ConnectionError("the starter did not answer every request")
        received += piece
    return [int(line) for line in received.split()]


def _limit(connection: socket.socket, deadline: float) -> None:
    remaining = deadline - monotonic()
    if remaining <= 0:
        raise TimeoutError("timed out")
    connection.settimeout(min(remaining, BACKGROUND_TIMEOUT_SECONDS))


class _Sender:
    """Publishes from a thread that lives only while there is something to send.

    An update that has to wait is replaced by the next, so a silent starter costs no memory.
    """

    def __init__(self, config: str, prefix: str, reset: Attributes, debug: bool) -> None:
        self._starter = _Starter(config, debug)
        self._prefix, self._reset = prefix, reset
        self._available: Optional[bool] = None
        self._lock = RLock()
        self._waiting: Attributes = []
        self._thread: Optional[Thread] = None

    def send(self, attributes: Attributes) -> None:
        with self._lock:
            if self._available is False:
                return
            self._waiting = attributes
            if self._thread is None:
                thread = Thread(target=self._drain, name="condor-progress", daemon=True)
                with suppress(RuntimeError):  # No thread to be had: left for `flush`.
                    thread.start()
                    self._thread = thread

    def flush(self, timeout: float) -> None:
        with self._lock:
            thread = self._thread
            if thread is None:
                self._drain(timeout)
                return
        thread.join(timeout)

    def _drain(self, timeout: float = BACKGROUND_TIMEOUT_SECONDS) -> None:
        while True:
            with self._lock:
                attributes, self._waiting = self._waiting, []
                if not attributes:
                    self._thread = None
                    return
            deadline = monotonic() + timeout
            if self._available is None:
                self._available = self._starter.begin(self._prefix, self._reset, deadline)
            if self._available:
                self._starter.publish(attributes, deadline)


def main(arguments: Optional[Sequence[str]] = None) -> int:
    """`condor-progress`. In a job the status is always 0, so that `set -e` spares the payload."""
    try:
        options = _parser().parse_args(arguments)
    except SystemExit as stop:
        return 2 if stop.code and not _in_a_job(debug=False) else 0
    if _in_a_job(debug=options.command == "start" and options.debug):
        try:
            (_start if options.command == "start" else _carry_on)(options)
        except Exception as error:
            _log(f"{options.command} failed: {error!r}")
    return 0


def _start(options: argparse.Namespace) -> None:
    step = _Step(
        options.tag, options.interval, options.window, options.timeout, options.debug, os.getppid()
    )
    starter, deadline = _Starter(os.environ[_CONFIG], step.debug), monotonic() + step.timeout
    available = starter.begin(step.prefix, step.reset(), deadline)
    step.expect(
        options.max_events,
        options.max_files,
        options.max_lumis,
        options.lumi_ranges,
        options.events_per_lumi,
    )
    if available:
        starter.publish(step.update(), deadline)
    with _saved_steps() as saved:
        saved["latest"] = step.prefix.lower()
        saved[step.prefix.lower()] = vars(step) if available else None


def _carry_on(options: argparse.Namespace) -> None:
    with _saved_steps() as saved:
        key = saved.get("latest", "") if options.tag is None else _prefix(options.tag).lower()
        if key not in saved:
            _log(f"{options.command} ignored: no such step was started")
        if not saved.get(key):
            return
        step = _Step.__new__(_Step)
        vars(step).update(saved[key])
        due, done = options.command in ("update", "done"), options.command == "done"
        if options.command == "read":
            step.read(options.size, options.seconds, options.site, options.segments)
        elif options.command == "write":
            step.write(options.size, options.seconds)
        elif options.command in _COUNTS:
            step.counts[_COUNTS[options.command]] += _whole(options.count)
            due = step.is_due()
        attributes = step.update(done) if due else []
        saved[key] = None if done else vars(step)
    if attributes:
        _Starter(os.environ[_CONFIG], step.debug).publish(attributes, monotonic() + step.timeout)


@contextmanager
def _saved_steps() -> Iterator[Dict[str, Any]]:
    """Each step's fields, or None if it does not report any more, and the `latest` step's key."""
    import fcntl  # Windows has none, and can use the rest of this file.

    scratch = os.environ.get("_CONDOR_SCRATCH_DIR") or Path(os.environ[_CONFIG]).parent
    # HTCondor sends a job's new files back as output, but not its new directories.
    directory = Path(scratch, ".condor_progress")
    directory.mkdir(exist_ok=True)
    with (directory / "steps.json").open("a+") as file:
        deadline = monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if monotonic() > deadline:
                    raise
                time.sleep(0.005)
        file.seek(0)
        saved = {}
        with suppress(ValueError):
            saved = json.load(file)
        yield saved
        file.truncate(0)
        file.write(json.dumps(saved))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condor-progress", description="Publish a script's progress in its HTCondor job ad."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands.required = True

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose)
        default = "none" if name == "start" else "the step that was started last"
        added.add_argument("--tag", help=f"the step's name (default: {default})")
        return added

    start = command("start", "reset a step's attributes and start its clock")
    for total in ("--max-events", "--max-files", "--max-lumis", "--events-per-lumi"):
        start.add_argument(total, metavar="N")  # No type: a bad total is only an unknown one.
    start.add_argument("--lumi-ranges", metavar="RANGES", help="such as 1:1-1:20,2:7")
    for name, seconds, purpose in (
        ("--interval", INTERVAL_SECONDS, "least time between updates"),
        ("--window", WINDOW_SECONDS, "of the event rate's moving average"),
        ("--timeout", TIMEOUT_SECONDS, "longest wait for the starter"),
    ):
        start.add_argument(name, metavar="SECONDS", help=f"{purpose} (default: {seconds:g})")
    start.add_argument("--debug", action="store_true", help="log what is sent to standard error")
    for unit in _COUNTS:
        command(unit, f"count finished {unit}s").add_argument(
            "count", nargs="?", type=int, default=1
        )
    read, write = command("read", "count a read"), command("write", "count a write")
    for transfer in (read, write):
        transfer.add_argument("size", type=int, help="in bytes")
        transfer.add_argument("seconds", nargs="?", type=float, default=0.0)
    read.add_argument("--site", help="where the data came from")
    read.add_argument("--segments", type=int, metavar="N", help="pieces of a vector read")
    command("update", "publish now, whatever the interval")
    command("done", "publish the final counters, and that the step reached its end")
    return parser


if __name__ == "__main__":
    sys.exit(main())
