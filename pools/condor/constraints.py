"""ClassAd constraints that pick out given jobs, cheaply for the schedd."""

from collections.abc import Iterable, Sequence

import classad2

from pools.condor.plan import JobKey

_Run = tuple[int, int, int]  # cluster, first proc, last proc


def these_jobs(keys: Iterable[JobKey]) -> str:
    """A binary search: the schedd tries it on every job, and a chain of `||` would take minutes."""
    runs: list[_Run] = []
    for cluster, proc in sorted({key[:2] for key in keys}):
        if runs and runs[-1][0] == cluster and runs[-1][2] == proc - 1:
            runs[-1] = cluster, runs[-1][1], proc
        else:
            runs.append((cluster, proc, proc))
    if not runs:
        return "false"
    return f"ClusterId >= {runs[0][0]} && ClusterId <= {runs[-1][0]} && {_search(runs)}"


def between(first: JobKey, last: JobKey) -> str:
    return (
        f"(ClusterId > {first[0]} || ClusterId == {first[0]} && ProcId >= {first[1]}) && "
        f"(ClusterId < {last[0]} || ClusterId == {last[0]} && ProcId <= {last[1]})"
    )


def this_job(key: JobKey) -> str:
    cluster, proc, global_id = key
    same_id = f"ClusterId == {cluster} && ProcId == {proc}"
    if global_id.endswith(f"#{cluster}.{proc}"):  # one that we made up, for want of its own
        return same_id
    return f"{same_id} && GlobalJobId =?= {classad2.quote(global_id)}"


def parts(ads: int, at_most: int, number: str = "(ClusterId + ProcId)") -> list[str]:
    """Constraints that split ads into parts of about `at_most`."""
    count = -(-ads // at_most)
    if count <= 1:
        return ["true"]
    return [f"{number} % {count} == {part}" for part in range(count)]


def _search(runs: Sequence[_Run]) -> str:
    if len(runs) == 1:
        cluster, first, last = runs[0]
        return f"(ClusterId == {cluster} && ProcId >= {first} && ProcId <= {last})"
    if runs[0][0] == runs[-1][0]:
        split = len(runs) // 2
        test = f"ProcId < {runs[split][1]}"
    else:
        clusters = sorted({run[0] for run in runs})
        middle = clusters[len(clusters) // 2]
        split = next(at for at, run in enumerate(runs) if run[0] == middle)
        test = f"ClusterId < {middle}"
    return f"({test} ? {_search(runs[:split])} : {_search(runs[split:])})"
