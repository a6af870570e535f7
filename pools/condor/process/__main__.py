"""The child's side of `Reader`."""

import ctypes
import gc
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from typing import IO, cast

from pools.condor.sources.base import ActingPool, CondorError, DumpedPool, LivePool, Origin, Source

# Every source needs this import: it is htcondor2 that gives ClassAds stringListMember and its kin.
from pools.condor.sources.live import LiveSource

PR_SET_PDEATHSIG = 1


def open_source(origin: Origin) -> Source:
    if isinstance(origin, LivePool):
        return LiveSource(origin.collector)
    # Imported here, since a poll of a live pool starts many of these processes.
    from pools.condor.sources.acting import ActingSource
    from pools.condor.sources.dumps.source import DumpSource
    from pools.condor.sources.sample.source import SampleSource

    if isinstance(origin, ActingPool):
        return cast(Source, ActingSource())
    if isinstance(origin, DumpedPool):
        return DumpSource(origin)
    return SampleSource(origin)


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    def reply(kind: str, content: object = None) -> None:
        message = pickle.dumps((kind, content))
        replies.write(len(message).to_bytes(8) + message)
        replies.flush()

    source = open_source(pickle.load(requests))  # noqa: S301
    while True:
        operation, args, kwargs = pickle.load(requests)  # noqa: S301
        try:
            result = operation(source, *args, **kwargs)
            for item in result if isinstance(result, Iterator) else [result]:
                reply("item", item)
        except CondorError as error:
            reply("error", type(error)(str(error)))
        else:
            reply("done")


def main() -> None:
    # Both are the kernel's doing, so they work in the middle of a call that never returns.
    signal.alarm(int(sys.argv[1]))
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    gc.set_threshold(200_000)  # batches hold many containers and no cycles
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the library prints some of its complaints
    serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
