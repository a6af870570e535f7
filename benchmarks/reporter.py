"""Times the progress reporter inside a real job, against `condor_chirp` in the same job."""

import json
import shutil
import statistics
import sys

import condor_progress
from benchmarks.measure import Report, progress
from tests.harness.condor import CondorPool

PAYLOAD = """
import json, subprocess, sys, time
from condor_progress import Progress, _literal

EVENTS, ROUNDS = 200_000, 15

def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started

def count():
    for _ in range(EVENTS):
        progress.event()

def update():
    progress.update()
    progress.flush()

def chirp():
    for name, value in attributes:
        subprocess.run([sys.argv[1], "set_job_attr_delayed", name, _literal(value)], check=True)

times = {"event": [], "handover": [], "update": [], "chirp": []}
with Progress(max_events=EVENTS * ROUNDS, timeout=60) as progress:
    progress.flush()
    attributes = progress._step.update()
    for _ in range(ROUNDS):
        times["chirp"].append(seconds(chirp))
        times["event"].append(seconds(count) / EVENTS)
        times["update"].append(seconds(update))
        times["handover"].append(seconds(progress.update))
        progress.flush()
print(json.dumps({"times": times, "attributes": len(attributes), "python": sys.version.split()[0]}))
"""


def main():
    progress("Starting a pool and a job")
    with CondorPool() as condor:
        measured = run_job(condor)
    times = {what: statistics.median(rounds) for what, rounds in measured["times"].items()}
    report = Report()

    def row(title, what, unit, target=None):
        scale, rounds = {"µs": 1e6, "ms": 1e3}[unit], measured["times"][what]
        spread = f"{min(rounds) * scale:.2f} to {max(rounds) * scale:.2f}"
        report.row(title, times[what] * scale, target, unit, spread)

    row(f"An event between updates, on Python {measured['python']}", "event", "µs", 1)
    row(f"C: {measured['attributes']} attributes through condor_chirp", "chirp", "ms")
    row("An update, until the starter has answered", "update", "ms")
    row("An update, as the payload waits for it", "handover", "ms")
    share = times["update"] / times["chirp"]
    report.row("An update, until answered", share, 0.1, "C", f"{1 / share:.0f} times cheaper")
    return report.missed


def run_job(condor):
    shutil.copy(condor_progress.__file__, condor.work)
    (condor.work / "payload.py").write_text(PAYLOAD)
    cluster = condor.submit(
        "executable = /usr/bin/python3",
        f"arguments = payload.py {condor.program('condor_chirp')}",
        "output = times.json",
        "error = errors",
    )
    condor.wait_until_gone(cluster)
    # A reporter that had switched itself off would be very fast.
    reported = condor.history("ChirpCMSSWDone") == [{"ChirpCMSSWDone": True}]
    assert reported, (condor.work / "errors").read_text()
    return json.loads((condor.work / "times.json").read_text())


if __name__ == "__main__":
    sys.exit(main())
