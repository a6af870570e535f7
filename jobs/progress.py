"""Reads the `ChirpCMSSW*` attributes in which a payload reports its progress."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from django.conf import settings

from pools.condor.plan import Value, Values
from pools.values import number, seconds, text

PREFIX = "chirpcmssw"
MAX_STEPS = 12
MAX_SOURCES = 20
CLOCK_SKEW_SECONDS = 300

COUNTERS = {
    "lastupdate": "last_update",
    "elapsed": "elapsed_seconds",
    "events": "events",
    "lumis": "lumis",
    "runs": "runs",
    "files": "files",
    "eventrate": "event_rate",
    "totalcpu": "cpu_seconds",
    "maxevents": "max_events",
    "maxlumis": "max_lumis",
    "maxfiles": "max_files",
    "done": "done",
    "readbytes": "read_bytes",
    "writebytes": "write_bytes",
    "readtimemsecs": "read_ms",
    "writetimemsecs": "write_ms",
}
_SUFFIX = "|".join(COUNTERS)
# The shortest tag leaves the longest suffix: MaxEvents rather than Events.
_NAME = re.compile(
    rf"{PREFIX}(?P<tag>.*?)(?:iosite_(?P<source>\w+)_(?P<io>readbytes|readtimems)|(?P<of>{_SUFFIX}))",
    re.IGNORECASE | re.ASCII,
)

Step = dict[str, Any]
Chirp = dict[str, Any]  # steps, heartbeat and cpu_model
State = Literal["none", "running", "stalled", "done"]


@dataclass(frozen=True)
class Progress:
    state: State = "none"
    step: str | None = None
    events: int | None = None
    max_events: int | None = None
    fraction: float | None = None
    event_rate: float | None = None
    eta_seconds: int | None = None


def read_chirp(ad: Values, started: int | None) -> Chirp | None:
    """The steps of the run that began at `started`, in order."""
    names = _chirp_names(tuple(ad))
    if not names:
        return None
    sets: dict[str, Step] = {}
    for name, tag, source, counter in names:
        step = sets.setdefault(tag.lower(), {"name": _step_name(tag)})
        if (value := _counter(counter, ad[name])) is None:
            continue
        if not source:
            step[counter] = value
        elif source in (sources := step.setdefault("sources", {})) or len(sources) < MAX_SOURCES:
            sources.setdefault(source, {})[counter] = value

    # Nothing clears these attributes when a job restarts.
    not_before = (started or 0) - CLOCK_SKEW_SECONDS
    sets = {tag: s for tag, s in sets.items() if s.get("last_update", not_before) >= not_before}
    # CMSSW resets its counters before it knows its tag, which leaves an untagged set of zeros.
    tags = sorted(filter(None, sets), key=_natural) or list(sets)
    steps = [sets[tag] for tag in tags if len(sets[tag]) > 1][:MAX_STEPS]
    if not steps:
        return None
    return {
        "steps": steps,
        "heartbeat": max(step.get("last_update", 0) for step in sets.values()) or None,
        "cpu_model": next((text(ad[n]) for n in ad if n.lower() == PREFIX + "cpumodels"), None),
    }


def current_progress(chirp: Chirp | None, status: str, now: int) -> Progress:
    # An idle job's counters are those of a run that is over.
    if chirp is None or status == "idle":
        return Progress()
    step = current_step(chirp["steps"])
    state: State = "running"
    if step.get("done"):
        state = "done"
    elif status != "running":
        state = "none"
    elif chirp["heartbeat"] and now - chirp["heartbeat"] > settings.PORTAL_STALLED_MINUTES * 60:
        state = "stalled"
    events, total, rate = step.get("events"), step.get("max_events"), step.get("event_rate")
    can_tell = state == "running" and events is not None and total and rate
    return Progress(
        state=state,
        step=step["name"],
        events=events,
        max_events=total or None,
        fraction=fraction(step),
        event_rate=rate,
        eta_seconds=round(min(max(total - events, 0) / rate, 1e9)) if can_tell else None,  # type: ignore[operator]
    )


def current_step(steps: list[Step]) -> Step:
    return max(reversed(steps), key=lambda step: step.get("last_update", 0))


def fraction(step: Step) -> float | None:
    if step.get("done"):
        return 1.0
    for unit in ("events", "files", "lumis"):
        if step.get(f"max_{unit}") and unit in step:
            return float(min(step[unit] / step[f"max_{unit}"], 1))
    return None


@lru_cache(maxsize=1024)
def _chirp_names(names: tuple[str, ...]) -> list[tuple[str, str, str | None, str]]:
    """Each as its name, tag, data source and counter."""
    counters = COUNTERS | {"readtimems": "read_ms"}
    return [
        (name, found["tag"], found["source"], counters[(found["io"] or found["of"]).lower()])
        for name in names
        if len(name) < 200 and (found := _NAME.fullmatch(name))
    ]


def _counter(counter: str, value: Value) -> Value:
    if counter == "done":
        return value if type(value) is bool else None
    if counter == "last_update":
        return seconds(value)
    # A file that closes during start-up makes CMSSW publish the Unix time as Elapsed.
    known = number(value, 1e9 - 1 if counter == "elapsed_seconds" else 1e18)
    return known if known is None or counter in ("event_rate", "cpu_seconds") else int(known)


def _step_name(tag: str) -> str | None:
    return tag.strip("_") or None


def _natural(tag: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", tag)]
