"""Acts on the jobs of one schedd, a batch at a time: read, act, read back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from actions.confirmation import access_for
from actions.kinds import Kind
from actions.models import Action, Target
from actions.resources import RESOURCES
from actions.running import record, verdicts
from actions.running.record import Result
from jobs.columns import Labels, job_attributes, job_row
from jobs.models import Job
from pools.condor import (
    CondorError,
    JobId,
    Projection,
    Reader,
    Values,
    commands,
    in_batches,
    operations,
)
from pools.models import Schedd
from pools.polling.leases import Lease
from pools.polling.readers import open_schedd

BATCH = 2_000  # jobs; a schedd answers nobody else while it acts on them
_READ = (
    verdicts.NOTE,
    "JobStatus",
    "EnteredCurrentStatus",
    *(name for names in verdicts.REASONS.values() for name in names),
    *(name for each in RESOURCES.values() for name in each.attributes),
)


def act_on_schedd(action: Action, name: str) -> None:
    for targets in in_batches(action.targets.filter(daemon=name).order_by("pk"), BATCH):
        access = access_for(action)
        schedd = access.pool.schedds.filter(name=name).first()
        if schedd is None or schedd.stale:
            raise CondorError("The schedd is stale, so nothing more was done on it.")
        record.expect_news(action, access.pool.time_limit_seconds)
        with open_schedd(schedd) as reader, access.actor() as actor:
            _Batch(action, schedd, reader, actor).carry_out(targets)


def have_read_again(action: Action, schedd: Schedd) -> None:
    """An edit shows in no listing. The lease keeps out a poll that has read the old values."""
    keys = [each.key for each in action.targets.filter(daemon=schedd.name).iterator()]
    with Lease(schedd).held(wait=True):
        for some in in_batches(keys):
            Job.objects.filter(schedd=schedd, queued=True).among(some).update(generation=-1)


@dataclass(frozen=True)
class _Batch:
    action: Action
    schedd: Schedd
    reader: Reader
    actor: Reader

    def carry_out(self, targets: Sequence[Target]) -> None:
        kind, ads = Kind(self.action.kind), self._read(targets)
        skipped = {each: why for each in targets if (why := self._skip(each, ads[each]))}
        ready = [each for each in targets if each not in skipped]
        record.write(self.action, skipped | dict.fromkeys(ready, record.IN_DOUBT))
        results: dict[Target, Result] = {}
        if kind.edits:
            results = self._edit({each: ads[each] or {} for each in ready})
            ready = [each for each in ready if results[each] == verdicts.DONE]
        if kind.verb and ready:
            record.write(self.action, {t: r for t, r in results.items() if r != verdicts.DONE})
            for each, result in self._send(kind.verb, ready).items():
                results[each] = verdicts.after_release_of_edited(result) if kind.edits else result
        record.write(self.action, results)

    def _skip(self, target: Target, ad: Values | None) -> Result | None:
        pool, were = self.schedd.pool, target.before or {}
        columns = job_row(ad, Labels.of(pool), int(pool.now.timestamp())) if ad and were else {}
        return verdicts.before_acting(ad, target.stamp, columns, were)

    def _edit(self, ads: dict[Target, Values]) -> dict[Target, Result]:
        """By owner, since a schedd that refuses one job of a request refuses them all."""
        alike = defaultdict(list)
        edits = {each: self._edits_of(ad) for each, ad in ads.items()}
        for each, own in edits.items():
            alike[each.owner, tuple(own)].append(each)
        refusals: dict[Target, str] = {}
        for group in alike.values():
            refusals |= dict.fromkeys(group, self._set(group, edits[group[0]]))
        mark = self.action.mark
        return {
            each: verdicts.after_edit(ad, each.stamp or 0, edits[each], mark, refusals[each])
            for each, ad in self._read(ads).items()
        }

    def _edits_of(self, ad: Values) -> verdicts.Edits:
        edits: dict[str, int | str] = {}
        for name, value in self.action.new_values.items():
            edits |= RESOURCES[name].edits(value, ad)
        return edits | {verdicts.NOTE: self.action.signed_reason}

    def _set(self, targets: Sequence[Target], edits: verdicts.Edits) -> str:
        """Stops at a refusal and returns it. The reason is left on any job that has changed."""
        where = self.schedd.location, _stamps(targets)
        for done, (name, value) in enumerate(edits.items()):
            if refusal := self.actor.call(commands.edit, *where, name, value).refusal:
                if done and name != verdicts.NOTE:
                    self.actor.call(commands.edit, *where, verdicts.NOTE, edits[verdicts.NOTE])
                return refusal
        return ""

    def _send(self, verb: str, targets: Sequence[Target]) -> dict[Target, Result]:
        reason, stamps = self.action.signed_reason, {each: each.stamp or 0 for each in targets}
        reply = self.actor.call(commands.act, self.schedd.location, verb, _stamps(targets), reason)
        return verdicts.after_verb(self._read(targets), stamps, verb, self.action.mark, *reply)

    def _read(self, targets: Collection[Target]) -> dict[Target, Values | None]:
        columns = job_attributes(Labels.of(self.schedd.pool)) if self.action.new_values else ()
        ids, projection = [each.key[:2] for each in targets], Projection((*_READ, *columns))
        request = self.schedd.location, ids, projection, ()
        batches = self.reader.stream(operations.queued_jobs, *request)
        found = {key: reading.values for batch in batches for key, reading in batch.items()}
        return {each: found.get(each.key) for each in targets}


def _stamps(targets: Sequence[Target]) -> dict[JobId, int]:
    return {each.key[:2]: each.stamp or 0 for each in targets}
