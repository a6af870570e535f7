import classad2
import htcondor2  # noqa: F401 (for its ClassAd functions)
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pools.condor import parses
from pools.condor.querying import Search, find_fault
from queries.names import completions


@pytest.mark.parametrize(
    ("before", "marked", "after", "words"),
    [
        ("Owner ", "=", ' "me"', "character 7: = is not expected. Compare with =="),
        ("A == 1 ", "and", " B", "Write &&"),
        ("Owner == ", '"', "me", "never closed"),
        ("Owner == ", "“", "me”", "straight quotes"),
        ("Owner == ", "'me'", "", "double quotes"),
        ("A && ", "(", "B || (C)", "has no )"),
        ("A", ")", " || (B", "not expected"),
        ("A ", "?", " B", "has no :"),
        ("A ", "==", "", "ends too soon"),
        ("[a = 1].a == {1, 2}[0] && ", "&&", " B", "character 27"),
        ("", "regex", '("a", B)', "Did you mean regexp()?"),
        ("MY.", "Environment", ' == "x"', "may hold secrets"),
        ('regexp("a", ', "claimid", ")", "may hold secrets"),
        ("", "EVAL", ' /* */ ("Env" + "ironment")', "not allowed"),
        ("", "userHome", '("root") == "/root"', "portal's own host"),
        ("", "userMap", '("a", "b")', "portal's own host"),
        ("", "MY", '[strcat("Env", "ironment")]', "whole ad"),
        ("string(", "self", ")", "whole ad"),
        ("", r"'\105nvironment'", "", "no quotes"),
    ],
)
def test_a_fault_is_named_and_placed(before, marked, after, words):
    fault = find_fault(before + marked + after)
    assert words in fault.message
    assert (fault.start, fault.end) == (len(before), len(before + marked))


@pytest.mark.parametrize(
    ("constraint", "needs"),
    [
        ('Cmd == "eval(Environment)" // Env', ["Cmd"]),
        ("MY.A > 1.5e3 && a isnt undefined && B is (true)", ["a", "B"]),
        ("(Gpu.Memory ?: 0) > time() - CurrentTime", ["Gpu", "Memory"]),
    ],
)
def test_only_the_attributes_that_it_names_are_needed(constraint, needs):
    assert find_fault(constraint) is None
    assert Search(constraint, ("Owner",)).needs == [*needs, "Owner"]


PIECES = [*"()[]{}?:.,;=\"'\\\n -1", "A", "==", "&&", "//", "/*", "*/", 'userHome("root")']


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_whatever_is_let_through_parses_and_does_not_read_the_host(text):
    if fault := find_fault(text):
        assert 0 <= fault.start <= fault.end <= len(text)
    else:
        assert parses(text)
        assert "/root" not in str(classad2.ExprTree(text + "\n").eval(classad2.ClassAd()))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("A > 1 && mem", ["A > 1 && MemoryUsage", "A > 1 && RequestMemory"]),
        ("Owner, requ", ["Owner, RequestMemory"]),
        ('Owner == "mem', []),
        ("Owner ", []),
    ],
)
def test_the_last_word_is_completed(typed, offered):
    assert completions(typed, ["RequestMemory", "MemoryUsage", "Owner"]) == offered
