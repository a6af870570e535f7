"""The steps from a collector's address to a pool with figures."""

from django.template.defaultfilters import pluralize
from django.urls import reverse

from pools.models import Pool, Question
from portal.guides.checks import Answer
from portal.guides.steps import UNCHECKED, Finding, Outcome, Steps, unanswered

TITLES = (
    "The address takes connections",
    "The collector lets the portal read",
    "The schedds answer",
    "Slots and jobs are stored",
)


def steps(pool: Pool, question: Question | None) -> Steps:
    """Each is judged only when those before it pass."""
    found = dict.fromkeys(TITLES, UNCHECKED)
    if question is None or question.state != "answered":
        return found | {TITLES[0]: unanswered(question)}
    judges = _address, _collector, _schedds, _first_poll
    for title, judge in zip(TITLES, judges, strict=True):
        found[title] = judge(pool, question)
        if not found[title].passes:
            break
    return found


def token_command(*rights: str, user: str = "portal") -> str:
    authorisations = " ".join(f"-authz {right}" for right in rights)
    identity = f'"{user}@$(condor_config_val TRUST_DOMAIN)"'
    return f"condor_token_create -identity {identity} {authorisations}"


def _address(pool: Pool, question: Question) -> Finding:
    addresses = _answer(question)["addresses"]
    faults = [f"{address} {fault}." for address, fault in addresses if fault]
    if not faults:
        return Finding(Outcome.DONE, pool.collector)
    return Finding(
        Outcome.FAILED if len(faults) == len(addresses) else Outcome.WARNING,
        " ".join(faults),
        "On any host of the pool, this command prints the collector's address. If that is the one "
        "you gave, see that the collector runs and that the portal's host may reach its port.",
        "condor_config_val COLLECTOR_HOST",
    )


def _collector(pool: Pool, question: Question) -> Finding:
    answer = _answer(question)
    if answer["schedds"] is not None:
        count = len(answer["schedds"])
        return Finding(Outcome.DONE, f"It lists {count:,} schedd{pluralize(count)}.")
    cause = (
        "It does not take this token, which may be expired, be from another pool or lack READ"
        if pool.token
        else "It probably wants a token"
    )
    return Finding(
        Outcome.FAILED,
        answer["error"],
        f"{cause}; or what listens there is not a collector. Make a token as root on the central "
        "manager, and give it to the portal. ALLOW_READ must admit the portal too.",
        token_command("READ"),
    )


def _schedds(pool: Pool, question: Question) -> Finding:
    rows = _answer(question)["schedds"]
    failed = [f"{row['schedd']}: {row['error']}" for row in rows if row["error"]]
    if not rows:
        cure = "The portal will show slots, but no jobs. Is this the pool's central manager?"
        return Finding(Outcome.WARNING, "The collector lists no schedd.", cure)
    if not failed:
        jobs = sum(row["jobs"] for row in rows)
        return Finding(Outcome.DONE, f"They have {jobs:,} job{pluralize(jobs)} queued.")
    return Finding(
        Outcome.FAILED if len(failed) == len(rows) else Outcome.WARNING,
        "\n".join([f"{len(rows) - len(failed):,} of {len(rows):,} answered.", *failed[:5]]),
        "The portal asks each schedd directly. See that its host may reach their ports, and that "
        "each one takes the token and admits the portal in ALLOW_READ. Until then their jobs are "
        "missing, and every page says so.",
    )


def _first_poll(pool: Pool, question: Question) -> Finding:
    if not pool.polling:
        settings = "Turn polling on", reverse("admin:pools_pool_change", args=[pool.pk])
        return Finding(Outcome.FAILED, "Polling is turned off for this pool.", link=settings)
    schedds = list(pool.schedds.filter(listed=True))
    # An error from before the question is about another address or token.
    unfinished = [
        row
        for row in (pool, *schedds)
        if row.stale
        and (row.leased_to or not row.attempted_at or row.attempted_at < question.asked_at)
    ]
    if pool.stale and pool not in unfinished:
        return Finding(Outcome.FAILED, pool.why_stale)
    if unfinished:
        return Finding(Outcome.WAITING, "The portal is polling. A large pool takes some minutes.")
    stale = [f"{schedd}: {schedd.why_stale}" for schedd in schedds if schedd.stale]
    slots, read = pool.slot_count or 0, len(schedds) - len(stale)
    summary = (
        f"The portal has read {slots:,} slot{pluralize(slots)} and {read:,} schedd{pluralize(read)}"
        f", and does so again every {pool.poll_interval_seconds:,} seconds."
    )
    return Finding(Outcome.WARNING if stale else Outcome.DONE, "\n".join([summary, *stale[:5]]))


def _answer(question: Question) -> Answer:
    return dict(question.answer or {})
