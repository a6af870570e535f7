"""The steps from a queue's settings to a pilot that has started."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from django.urls import reverse

from pools.models import Pool, Question
from portal.guides.checks import Answer
from portal.guides.pool_steps import token_command
from portal.guides.steps import UNCHECKED, Finding, Outcome, Steps, all_pass, unanswered
from queues.models import Queue, State, Worker, WorkerRequest
from queues.models.worker import CeFault
from throttling.board import Board, Standing
from throttling.outages.closures import NO_CE
from web.templatetags.web import clock

JOINING_RIGHTS = "ADVERTISE_STARTD", "ADVERTISE_MASTER", "READ"
CE_CURES = {
    CeFault.DOWN: "Check the CE's address, and that the schedd's host may reach it.",
    CeFault.REFUSED: "The token's audience must be the CE's HOST:PORT, its scopes compute.read, "
    "compute.modify, compute.create and compute.cancel, and the CE must map its issuer and subject "
    "to an account. The schedd's host must trust the CE's certificate, and have SCITOKENS in "
    "SEC_CLIENT_AUTHENTICATION_METHODS.",
}


@dataclass(frozen=True)
class Progress:
    before: Steps  # the checks that come before a pilot is sent
    pilot: Steps
    request: WorkerRequest | None  # the queue's latest, which the guide follows
    worker: Worker | None

    @property
    def works(self) -> bool:
        return all_pass(self.pilot.values())

    @property
    def may_send(self) -> bool:
        under_way = self.request is not None and self.request.state == "open"
        if self.worker and self.worker.is_active and self.worker.state != State.HELD:
            under_way = True
        return all_pass(self.before.values()) and not under_way


def progress(queue: Queue, pool: Pool, question: Question | None) -> Progress:
    board = Board()
    standing = board.standing(queue)
    answer = question.answer if question and question.state == "answered" else None
    before = {"The settings allow submission": _settings(board, standing)}
    if answer is None:
        before["The schedd lets the portal submit"] = unanswered(question)
        before["The pilot's files are there"] = UNCHECKED
    else:
        before["The schedd lets the portal submit"] = _account(pool, answer)
        before["The pilot's files are there"] = _files(answer)
    if queue.credential_id or queue.x509_user_proxy:
        before["Its token or proxy is usable"] = _token(board, queue) if answer else UNCHECKED
    if board.links[queue.pk]:
        before["The CE takes connections"] = _ces(answer) if answer else UNCHECKED

    request = queue.requests.last()
    worker = request.workers.order_by("pk").last() if request else None
    submission = _submission(standing, request, worker)
    pilot = {
        "A test pilot is submitted": submission,
        "The pilot starts": _start(pool, worker) if worker and submission.passes else UNCHECKED,
    }
    if "local-pilot.sh" in queue.template_for(None):
        started = worker if all_pass(pilot.values()) else None
        pilot["It joins the pool"] = _joining(pool, started) if started else UNCHECKED
    return Progress(before, pilot, request, worker)


def _settings(board: Board, standing: Standing) -> Finding:
    """The board's own reasons, as they would be if the queue were active."""
    queue = standing.queue
    missing = [name.replace("_", " ") for name in queue.missing_for(Queue.Mode.ACTIVE)]
    reason = (
        (f"it has no {', no '.join(missing)}" if missing else "")
        or standing.pause
        or board.blockers.to_counting(queue, counts_family=False)
        or board.blockers.to_submitting(queue, next(iter(board.links[queue.pk]), None))
        or standing.throttling
    )
    if reason:
        return Finding(
            Outcome.FAILED, _sentence(reason), link=("Open the queue", queue.get_absolute_url())
        )
    return Finding(Outcome.DONE, "They give a valid submit description.")


def _account(pool: Pool, answer: Answer) -> Finding:
    rows = answer["schedds"]
    found = "\n".join(
        f"{row['schedd']}: {row['error']}"
        if row["error"]
        else f"The portal submits to {row['schedd']} as the user {row['account']}."
        for row in rows
    )
    if rows and all(row["account"] not in (None, "root") for row in rows):
        return Finding(Outcome.DONE, found)
    return Finding(
        Outcome.FAILED,
        found or "The pool has none of the queue's schedds.",
        "Run the portal as an ordinary user on the schedd's host. Or make a token for such a user, "
        "as root on the central manager, and give it to the pool.",
        token_command("READ", "WRITE", user="USER"),
        ("Change the pool's token", reverse("pool-guide-settings", args=[pool.pk])),
    )


def _files(answer: Answer) -> Finding:
    directory = answer["directory"]
    cure = (
        "Set PORTAL_PILOT_DIR to a directory that the portal and the submitting user can both "
        "write to, and that the schedd sees under the same path. Then restart the portal."
    )
    if fault := answer["directory_fault"]:
        return Finding(Outcome.FAILED, f"The pilot directory cannot be made: {fault}", cure)
    for path, exists in answer["executables"]:
        if not exists:
            file = shlex.quote(path)
            return Finding(
                Outcome.FAILED,
                f"The portal finds no file {path}.",
                "Put your pilot's script there. For a first try, this one only names its host.",
                rf"printf '#!/bin/sh\nhostname\n' > {file} && chmod +x {file}",
            )
    if accounts := answer["shut_out"]:
        found = f"The user {accounts[0]} seems to have no right to write in {directory}."
        return Finding(Outcome.WARNING, found, cure)
    if not answer["executables"]:
        return Finding(Outcome.DONE, f"The pilot's logs will be under {directory}.")
    names = ", ".join(Path(path).name for path, _ in answer["executables"])
    return Finding(Outcome.DONE, f"The pilot is {names}. Its logs will be under {directory}.")


def _token(board: Board, queue: Queue) -> Finding:
    ces = [link.ce.name for link in board.links[queue.pk]] or [NO_CE]
    files = [file for ce in ces for file in board.faults.files.get((queue.pk, ce), [])]
    faults = [fault for ce in ces if (fault := board.faults.of(queue.pk, ce))]
    # An outage is the last pilot's finding, and must not keep the next one from being asked for.
    if reasons := [fault.reason for fault in faults if not fault.is_outage]:
        cure = "Put a fresh one there, or name another file in the queue's settings."
        return Finding(Outcome.FAILED, "\n".join(map(_sentence, reasons)), cure)
    if not files or any(file.unreadable for file in files):
        return Finding(Outcome.WARNING, "The portal has not been able to read it.")
    return Finding(
        Outcome.DONE, "It is well formed and has not expired. Only a pilot shows if it is accepted."
    )


def _ces(answer: Answer) -> Finding:
    if faults := [f"{address} {fault}." for address, fault in answer["ces"] if fault]:
        cure = "Check the address. If only the schedd's host may reach the CE, you can go on."
        return Finding(Outcome.WARNING, "\n".join(faults), cure)
    return Finding(Outcome.DONE, ", ".join(address for address, _ in answer["ces"]))


def _submission(
    standing: Standing, request: WorkerRequest | None, worker: Worker | None
) -> Finding:
    if worker is None:
        if request is None or request.state != "open":
            return UNCHECKED
        if standing.state == "open":
            return Finding(Outcome.WAITING, "The next cycle submits it.")
        found = f"The queue is {standing.state}. {_sentence(standing.reason)}"
        return Finding(
            Outcome.WAITING, found, link=("Open the queue", standing.queue.get_absolute_url())
        )
    if worker.job_id:
        place = worker.schedd or "its schedd"
        found = f"It became job {worker.job_id} on {place} at {clock(worker.created_at)}."
        return Finding(Outcome.DONE, found, link=(str(worker), worker.get_absolute_url()))
    if worker.is_active:
        return Finding(Outcome.WAITING, worker.message or "The portal is submitting it.")
    return Finding(Outcome.FAILED, worker.message, link=(str(worker), worker.get_absolute_url()))


def _start(pool: Pool, worker: Worker) -> Finding:
    output = "Its output and log", worker.get_absolute_url()
    if worker.state == State.RUNNING:
        return Finding(Outcome.DONE, "It is running.")
    if worker.state == State.FINISHED:
        return Finding(Outcome.DONE, "It ran, and ended with exit code 0.", link=output)
    if worker.unaccounted:
        return Finding(Outcome.FAILED, "The schedd no longer knows of it.", link=output)
    if worker.is_active and worker.state != State.HELD:
        return Finding(Outcome.WAITING, *_why_waiting(pool, worker))
    found = f"The worker's state is “{worker.state}”. {worker.message}\n{worker.last_line}".strip()
    if worker.ce_fault:
        return Finding(Outcome.FAILED, found, CE_CURES[CeFault(worker.ce_fault)], link=output)
    if JOINING_RIGHTS[0] in worker.last_line:
        cure = "Make the token as root on the central manager, and name its file in the settings."
        command = f"{token_command(*JOINING_RIGHTS, user='condor')} > pilot.idtoken"
        return Finding(Outcome.FAILED, found, cure, command, output)
    return Finding(Outcome.FAILED, found, link=output)


def _why_waiting(pool: Pool, worker: Worker) -> tuple[str, str]:
    """What is known, and what may help."""
    if worker.ce:
        found = worker.message or f"It is on its way to {worker.ce}, or waits there."
        return found, "A refusal shows within minutes. A busy CE can keep it waiting for hours."
    large = pool.machines.filter(offered_cores__gte=worker.cores, memory_mb__gte=worker.memory_mb)
    if large.exists():
        return "It waits for a free slot.", ""
    return (
        "No machine of the pool has the cores and memory that it asks for.",
        "Remove it on its own page, make the queue's pilots smaller, and send another.",
    )


def _joining(pool: Pool, worker: Worker) -> Finding:
    if slot := pool.slots.filter(name__contains=f"pilot_{worker.pk}@").order_by("name").first():
        return Finding(Outcome.DONE, f"The collector lists its slot, {slot}.")
    if worker.is_active:
        return Finding(Outcome.WAITING, "The last poll of the collector showed no slot of it yet.")
    return Finding(Outcome.WARNING, "It has ended, so its slot cannot be seen any more.")


def _sentence(reason: str) -> str:
    return f"{reason[0].upper()}{reason[1:].removesuffix('.')}."
