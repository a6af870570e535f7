"""A pool in memory, behind the same operations as a real one."""

import classad2
import htcondor2  # noqa: F401 (as in a child, for its ClassAd functions)

from pools.condor import CollectorStatus, Listing
from pools.condor.ads.ad import Ad, unmaterialized_jobs
from pools.condor.sources.base import CondorError, JobSource, Location
from portal import cycle

SCHEDD = "a.example"


def ad_text(**attributes):
    """Strings are expressions, as in a submit file."""
    return "[" + "; ".join(f"{k} = {v}" for k, v in attributes.items() if v is not None) + "]"


class FakeSchedd(JobSource):
    def __init__(self, name):
        self.name = name
        self.queue, self.history, self.clusters, self.epochs = {}, [], [], []
        self.scan_limit = None
        self.down = self.no_history = False
        self.read, self.settings, self.max_running = [], {}, None
        self.refuses = lambda commands: False

    def submit(self, job_id=None, **attributes):
        job_id = job_id or f"{len(self.queue) + len(self.history) + 1}.0"
        cluster, proc = job_id.split(".")
        self.queue[job_id] = {
            "ClusterId": cluster,
            "ProcId": proc,
            "GlobalJobId": f'"{self.name}#{job_id}#1000"',
            "JobStatus": 1,
            "Owner": '"user01"',
            "RequestCpus": 1,
            **attributes,
        }
        return job_id

    def finish(self, job_id, **attributes):
        self.history.insert(
            0, self.queue.pop(job_id) | {"JobStatus": 4, "ExitCode": 0} | attributes
        )

    def queue_length(self):
        return len(self._index(self.queue.values()))

    def listing(self, expected_jobs):
        stamps = {key[:2]: stamp for key, stamp in self._index(self.queue.values()).items()}
        return Listing(stamps, unmaterialized_jobs(self._ads(self.clusters)))

    def queued(self, jobs, attributes):
        self.read += jobs
        return self._these(self.queue.values(), jobs)

    def history_listing(self, until):
        if self.no_history:
            raise CondorError("No history is kept.")
        index = list(self._index(self.history[: self.scan_limit]).items())
        keys = [key for key, _ in index]
        return dict(index[: keys.index(until) if until in keys else None])

    def finished(self, stamps, until, attributes):
        self.read += [key[:2] for key in stamps]
        return self._these(self.history[: self.scan_limit], stamps)

    def runs(self, since, attributes):
        return self._ads(run for run in reversed(self.epochs) if run["EpochWriteDate"] >= since)

    def limits(self):
        return {"HISTORY_HELPER_MAX_HISTORY": self.scan_limit, **self.settings}

    def account(self):
        self._ads([])
        return "pilot"

    def submit_description(self, commands):
        if self.refuses(commands):
            raise CondorError("The submission was refused.")
        job_id = self.submit(PortalWorker=commands["MY.PortalWorker"], Owner='"pilot"')
        return int(job_id.partition(".")[0])

    def find(self, constraint):
        return next((ad["ClusterId"] for ad in self._matching(constraint)), None)

    def remove(self, constraint):
        for ad in self._matching(constraint):
            self.finish(f"{ad['ClusterId']}.{ad['ProcId']}", JobStatus=3)

    def _matching(self, constraint):
        return [
            ad
            for ad in self._ads(self.queue.values())
            if classad2.ExprTree(constraint).eval(ad) is True
        ]

    def _ads(self, jobs):
        if self.down:
            raise CondorError("The schedd timed out.")
        return [classad2.ClassAd(ad_text(**job)) for job in jobs]

    def _index(self, jobs):
        return {ad.job_key(self.name): ad.stamp() for ad in map(Ad, self._ads(jobs))}

    def _these(self, jobs, keys):
        wanted = {key[:2] for key in keys}
        return self._ads(j for j in jobs if (int(j["ClusterId"]), int(j["ProcId"])) in wanted)


class InProcessReader:
    """Stands in for a `Reader`, and is itself the source that operations get."""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def call(self, operation, *arguments):
        return operation(self, *arguments)

    stream = call

    def begin(self, operation, *arguments):
        return lambda: operation(self, *arguments)


class FakePool(InProcessReader):
    def __init__(self, pool):
        self.pool = pool
        self.listed, self.slot_ads, self.others = {}, [], {}
        self.settings = {}
        self.down, self.uptime, self.clock = False, None, None
        self.a = self.add_schedd(SCHEDD)

    def add_schedd(self, name):
        return self.listed.setdefault(name, FakeSchedd(name))

    def add_slot(self, name, **attributes):
        machine = name.rpartition("@")[2]
        defaults = {"Name": f'"{name}"', "Machine": f'"{machine}"', "State": '"Unclaimed"'}
        self.slot_ads.append(defaults | {"Cpus": 1, "Memory": 2000} | attributes)

    def advertise(self, my_type, name, **attributes):
        """Adds an ad such as a negotiator's to `others`, or replaces it."""
        self.others[my_type, name] = {"MyType": f'"{my_type}"', "Name": f'"{name}"', **attributes}

    def poll(self, full=False):
        cycle.run_cycle(self.pool, full)

    def schedds(self):
        if self.down:
            raise CondorError("The collector timed out.")
        return [
            Location(s.name, "", "$CondorVersion: 24.0.1 $", s.max_running)
            for s in self.listed.values()
        ]

    def collector_status(self):
        return CollectorStatus(self.uptime, self.clock)

    def slots(self, projection):
        return [classad2.ClassAd(ad_text(**slot)) for slot in self.slot_ads]

    def whole_slots(self, names):
        return [slot for slot in self.slots([]) if slot["Name"] in names]

    def negotiator_settings(self, names):
        return self.settings

    def other_ads(self, types, attributes):
        return [classad2.ClassAd(ad_text(**ad)) for ad in self.others.values()]

    def schedd(self, location):
        return self.listed[location.name]
