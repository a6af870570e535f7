"""`make pool`: a throw-away HTCondor pool on loopback, for as long as the shell that it opens."""

import os
import signal
import subprocess
import sys

from tests.harness.condor import CondorPool
from tests.harness.processes import MissingServiceError, unprivileged

TAKES_TOKENS = "SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS\n"


def main():
    for number in (signal.SIGHUP, signal.SIGTERM):  # a closed terminal must stop the pool too
        signal.signal(number, lambda *_: sys.exit(1))
    with CondorPool(TAKES_TOKENS) as pool:
        print("The pool is up, and this shell's condor_* commands use it. `exit` deletes it.")
        sys.stdout.flush()
        environment = os.environ | {
            "CONDOR_CONFIG": str(pool.config),
            "PATH": f"{pool.release}/bin:{os.environ['PATH']}",
            "HISTFILE": "/dev/null",
            "PS1": "pool$ ",
        }
        shell = ["bash", "--norc"]
        subprocess.run(shell, env=environment, cwd=pool.work, check=False, **unprivileged())


if __name__ == "__main__":
    try:
        main()
    except MissingServiceError as error:
        sys.exit(str(error))
