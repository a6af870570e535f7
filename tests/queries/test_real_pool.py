"""Queries give what HTCondor's own tools give, on attributes that the portal does not store."""

import os
import subprocess
from collections import Counter

import pytest

from pools.models import Pool, Schedd
from portal import cycle
from queries.models import AttributeNames
from tests.harness.condor import AP1, AP2, NEVER_MATCHES
from tests.harness.processes import wait_for

pytestmark = pytest.mark.condor

ATTRIBUTES = [
    'My.Team = ifThenElse(ProcId % 3 == 0, "red", "it\'s blue")',
    "My.Base = $(Process)",
    "My.Double = 2 * MY.Base",
    "My.Size = Double + 1",
    "My.Disk = [size = Size; kind = Team]",
    'My.Tags = {"a", Team}',
]
CONSTRAINTS = [
    'Size > 3 && Team == "RED" || MY.Base == 1',
    'Disk.size > 5 && member("it\'s blue", Tags)',
    'regexp("^r", Team) && NoSuch =!= 1 && time() - QDate < 600',
    "NoSuch != 1 || Base",
    "TARGET.Base == 1",
]


@pytest.fixture
def pool(watched):
    cycle.poll_collector(watched)
    return watched


def in_a_shell(condor, result):
    """What the command line that comes with a result prints, as a list of words for each line."""
    environment = {
        "CONDOR_CONFIG": str(condor.config),
        "PATH": f"{condor.release / 'bin'}{os.pathsep}/usr/bin:/bin",
    }
    done = subprocess.run(
        ["sh", "-c", result["command"]], env=environment, capture_output=True, text=True, check=True
    )
    return sorted(line.split() for line in done.stdout.splitlines())


def test_queue_and_history_equal_condor_q_and_condor_history(condor, pool, ask):
    def compare(over, tool):
        for constraint in CONSTRAINTS:
            constraint = f"isInteger(Double) && ({constraint})"  # noqa: PLW2901
            result = ask(constraint, over=over, attributes=["Base"])
            assert result["complete"]
            assert result["rows"] == [
                {"schedd": schedd, "job_id": f"{clusters[schedd]}.{base}", "Base": base}
                for schedd in clusters
                for base in sorted(
                    ad["Base"] for ad in tool("Base", schedd=schedd, where=constraint)
                )
            ], constraint
        grouped = ask("Size > 1", over=over, group_by=["Team", "Size"])
        assert len(grouped["rows"]) == 5
        assert in_a_shell(condor, grouped) == sorted(
            f"{row['jobs']} {row['Team']} {row['Size']}".split() for row in grouped["rows"]
        )

    clusters = {s: condor.submit(NEVER_MATCHES, *ATTRIBUTES, count=6, schedd=s) for s in (AP1, AP2)}
    compare("queue", condor.queue)
    condor.clear()
    compare("history", condor.history)


def test_slots_equal_condor_status(condor, pool, ask):
    constraint = "PartitionableSlot && DetectedCpus > 0 && CpuBusy =!= 7"
    attributes = ["DetectedMemory", "FileSystemDomain"]
    result = ask(constraint, over="slots", attributes=attributes)
    assert [[str(value) for value in row.values()] for row in result["rows"]] == in_a_shell(
        condor, result
    )
    assert result["matches"] == 1
    assert "OpSysLongName" in AttributeNames.objects.get().names


def test_a_collector_sends_what_a_slots_attribute_refers_to(condor, pool, ask):
    slot = b'MyType = "Machine"\nName = "made-up"\nMyAddress = "<%s>"\n' % condor.collector.encode()
    withdrawal = b'MyType = "Query"\nTargetType = "Machine"\nRequirements = Name == "made-up"\n'
    sizes = b"Base = 2\nDouble = 2 * MY.Base\nSize = Double + 1\n"
    condor.run("condor_advertise", "UPDATE_STARTD_AD", "-", input=slot + sizes)
    try:
        wait_for(lambda: {"Name": "made-up"} in condor.slots("Name"), "the slot")
        assert ask("Size == 5", over="slots")["rows"] == [{"slot": "made-up"}]
    finally:
        condor.run("condor_advertise", "INVALIDATE_STARTD_ADS", "-", input=withdrawal)
        wait_for(lambda: {"Name": "made-up"} not in condor.slots("Name"), "the slot to go")


def test_a_value_that_cannot_be_sent_costs_only_its_job(condor, pool, ask):
    cluster = condor.submit(NEVER_MATCHES, "My.Team = 1", 'My.Odd = "\udcff"', count=5)
    condor.run("condor_qedit", "-name", AP1, f"{cluster}.2", "Team", "{" * 600 + "}" * 600)
    result = ask("Team =!= 2", group_by=["Team", "Odd"])
    assert result["rows"] == [{"Team": 1, "Odd": "\ufffd", "jobs": 4}]
    assert result["undecided"] == 1


def test_the_environment_reveals_nothing(condor, pool, ask):
    lines = "environment = KEY=hunter2", "My.Copy = Environment", "arguments = --password hunter2"
    condor.submit(NEVER_MATCHES, *lines)
    for name in "Copy", "(Args ?: Arguments)":
        assert condor.queue(where=f'regexp("hunter2", {name})')
        right, wrong = (ask(f'regexp("{guess}", {name})') for guess in ("hunter2", "other"))
        assert (right["rows"], right["gaps"]) == ([], wrong["gaps"])


@pytest.mark.parametrize(
    ("seed", "words"),
    [
        (f'regexp("^(a+_?)+$", "{"a" * 21}!")', "too long to evaluate"),
        (f'"{"x" * 2000}"', "out of memory"),
    ],
    ids=["time", "memory"],
)
def test_an_endless_expression_costs_the_schedd_nothing(condor, pool, ask, seed, words):
    condor.submit(NEVER_MATCHES)
    steps = [f"a{n + 1} = strcat({','.join([f'a{n}'] * 70)})" for n in range(3)]
    result = ask(f"isError([a0 = {seed}; {'; '.join(steps)}].a3)")
    assert words in result["gaps"][0]
    assert not Schedd.objects.exclude(timeouts=0, careful_until=None)


def test_a_frozen_schedd_is_named_and_the_other_answers(condor, pool, ask):
    condor.submit(NEVER_MATCHES)
    Pool.objects.update(time_limit_seconds=6)
    with condor.frozen_second_schedd():
        result = ask()
    assert Counter(row["schedd"] for row in result["rows"]) == {AP1: 1}
    assert result["gaps"] == [
        f"{AP2} gave no result. No complete answer within the time limit of 6 s."
    ]
    assert Schedd.objects.get(name=AP2).timeouts == 1
