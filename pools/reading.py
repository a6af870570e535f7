"""Opens a stored pool for reading, whichever kind it is."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pools.condor.child import Reader
from pools.condor.sources import DumpedPool, LivePool, SamplePool
from pools.models import Pool


@contextmanager
def open_pool(pool: Pool, time_limit: int | None = None) -> Iterator[Reader]:
    time_limit = time_limit or pool.time_limit_seconds
    if pool.is_dump:
        with tempfile.TemporaryDirectory(prefix="condor-portal-") as directory:
            files = []
            for dump in pool.dumps.iterator(chunk_size=1):
                path = Path(directory, dump.digest)
                path.write_bytes(dump.content)
                files.append((dump.name, path))
            with Reader(DumpedPool(tuple(files)), time_limit) as reader:
                yield reader
        return
    origin = (
        SamplePool(pool.sample_seed, pool.sample_jobs, int(pool.now.timestamp()))
        if pool.is_sample
        else LivePool(pool.collector, pool.token)
    )
    with Reader(origin, time_limit) as reader:
        yield reader
