"""ClassAd constraints that pick out given jobs, cheaply for the schedd."""

from collections.abc import Iterable, Mapping, Sequence

import classad2

from pools.condor.ads.ids import JobId, JobKey, stamp_time

IDS_IN_A_LIST = 125

_Range = tuple[int, int, int]  # cluster, first proc, last proc


def these_jobs(jobs: Iterable[JobId]) -> str:
    """A binary search: the schedd tries it on every job, and a chain of `||` would take minutes."""
    ranges: list[_Range] = []
    for cluster, proc in sorted(jobs):
        if ranges and ranges[-1][0] == cluster and ranges[-1][2] == proc - 1:
            ranges[-1] = cluster, ranges[-1][1], proc
        else:
            ranges.append((cluster, proc, proc))
    if not ranges:
        return "false"
    return f"ClusterId >= {ranges[0][0]} && ClusterId <= {ranges[-1][0]} && {_search(ranges)}"


def these_jobs_in_few_terms(jobs: Sequence[JobId]) -> str:
    """For a command, where a schedd walks every term for every job in its queue, used or not.

    `jobs` are sorted. With a term for each of 2,000, a schedd did not answer for 20 s.
    """
    if len(jobs) <= IDS_IN_A_LIST:
        ids = " ".join(f"{cluster}.{proc}" for cluster, proc in jobs)
        return f'stringListMember(strcat(ClusterId, ".", ProcId), "{ids}")'
    middle = len(jobs) // 2
    cluster, proc = jobs[middle]
    below, rest = map(these_jobs_in_few_terms, (jobs[:middle], jobs[middle:]))
    return (
        f"((ClusterId == {cluster} ? ProcId < {proc} : ClusterId < {cluster}) ? {below} : {rest})"
    )


def these_records(stamps: Mapping[JobKey, int]) -> str:
    """Those and a few more: it becomes an argument of the history helper, so it must be short."""
    if len(stamps) == 1:
        return this_job(next(iter(stamps)))
    newest = stamp_time(max(stamps.values()))
    is_newer = f"{are_plain(['EnteredCurrentStatus'])} && EnteredCurrentStatus > {newest}"
    return f"{between(min(stamps), max(stamps))} && ({is_newer if newest else 'false'}) =!= true"


def between(first: JobKey, last: JobKey) -> str:
    return (
        f"(ClusterId > {first[0]} || ClusterId == {first[0]} && ProcId >= {first[1]}) && "
        f"(ClusterId < {last[0]} || ClusterId == {last[0]} && ProcId <= {last[1]})"
    )


def are_plain(attributes: Iterable[str]) -> str:
    """Each is absent, a whole number or a simple string. Nothing is evaluated to find that out."""
    plain = classad2.quote(r'^([0-9]*|"[^"]*")$')
    return " && ".join(f"regexp({plain}, unparse({name}))" for name in attributes)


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


def _search(ranges: Sequence[_Range]) -> str:
    if len(ranges) == 1:
        cluster, first, last = ranges[0]
        return f"(ClusterId == {cluster} && ProcId >= {first} && ProcId <= {last})"
    if ranges[0][0] == ranges[-1][0]:
        split = len(ranges) // 2
        test = f"ProcId < {ranges[split][1]}"
    else:
        clusters = sorted({each[0] for each in ranges})
        middle = clusters[len(clusters) // 2]
        split = next(at for at, each in enumerate(ranges) if each[0] == middle)
        test = f"ClusterId < {middle}"
    return f"({test} ? {_search(ranges[:split])} : {_search(ranges[split:])})"
