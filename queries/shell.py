"""The command line that asks HTCondor's own tools the same."""

import shlex

from queries.models import Over, Result


def command_line(result: Result) -> str:
    # -pool takes no list of fail-overs.
    collectors = result.pool.collector.replace(",", " ").split()
    pool = ["-pool", collectors[0]] if collectors else []
    options = ["-constraint", result.constraint] if result.constraint else []
    if result.group_by:
        options += ["-af", *result.group_by]
    elif result.over == Over.SLOTS:
        options += ["-af", "Name", *result.attributes]
    else:
        options += ["-af", "GlobalJobId", *result.attributes]
    if result.over == Over.QUEUE:
        command = shlex.join(["condor_q", *pool, "-global", "-allusers", *options])
    elif result.over == Over.SLOTS:
        command = shlex.join(["condor_status", *pool, *options])
    else:
        schedds = shlex.join(["condor_status", *pool, "-schedd", "-af", "Name"])
        history = f'{shlex.join(["condor_history", *pool])} -name "$schedd" {shlex.join(options)}'
        command = f"for schedd in $({schedds}); do {history}; done"
    return f"{command} | sort | uniq -c | sort -rn" if result.group_by else command
