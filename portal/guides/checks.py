"""What a guide finds out in the background, on the host that polls and submits."""

import os
import pwd
import socket
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone

from pools.condor import CondorError, actions, digest
from pools.models import Pool, Question, Schedd
from pools.polling.readers import open_schedd
from pools.tasks import try_every_daemon
from portal import cycle
from queues import defaults, submit_text
from queues.models import Queue
from queues.workers import descriptions
from queues.workers.credentials import checks as credentials
from throttling.provisioning.cycle import run as run_worker_cycle
from web.background import in_threads

COLLECTOR_PORT = 9618
CONNECT_SECONDS = 5

Answer = dict[str, Any]


def pool_subject(pool: Pool) -> str:
    """A question's subject changes with whatever its answer depends on."""
    return digest([pool.collector, pool.token])


def queue_subject(queue: Queue, pool: Pool) -> str:
    links = queue.links.select_related("ce", "template")
    routes = [(link.ce.address, queue.template_for(link)) for link in links]
    files = queue.template_for(None), queue.executable_file, queue.x509_user_proxy
    token = queue.credential and (queue.credential.pk, queue.credential.path)
    return f"{queue.pk} {digest([pool_subject(pool), queue.schedds, routes, files, token])}"


def try_pool(question: Question) -> Answer:
    """HTCondor has the same words for a wrong address and a refusal, so the port is tried first."""
    addresses = question.pool.collector.replace(",", " ").split()
    answer: Answer = {"addresses": _try_addresses(addresses), "schedds": None, "error": ""}
    if not all(fault for _, fault in answer["addresses"]):
        try:
            answer["schedds"] = try_every_daemon(question)
        except CondorError as error:
            answer["error"] = str(error)
    return answer


def try_queue(question: Question) -> Answer:
    for queue in _queues_in(question):
        credentials.refresh(timezone.now())
        schedds = in_threads(
            _try_submitting, list(question.pool.schedds.filter(name__in=queue.schedds))
        )
        accounts = {row["account"] for row in schedds} - {None}
        return {
            "schedds": schedds,
            "ces": _try_addresses([ce.address for ce in queue.ces.all()]),
            "directory": settings.PORTAL_PILOT_DIR,
            "directory_fault": _provide_directory(),
            "shut_out": sorted(filter(_is_shut_out, accounts)),
            # Path.is_file would raise for a directory that may not be entered.
            "executables": [(str(path), os.path.isfile(path)) for path in _executables(queue)],  # noqa: PTH113
        }
    raise CondorError("The queue is no longer in this pool.")


def pools_to_poll(question_id: str) -> list[int]:
    """The question's, if its collector has answered."""
    asked = Question.objects.filter(pk=question_id, pool__polling=True)
    return [q.pool_id for q in asked if q.answer and q.answer["schedds"] is not None]


def catch_up_with_pilots(question_id: str) -> None:
    """Does at once, for the queue's own schedds, what the schedule would do within two minutes."""
    for question in Question.objects.filter(pk=question_id, pool__polling=True):
        for queue in _queues_in(question):
            schedds = cycle.poll_collector(question.pool)
            in_threads(cycle.poll_schedd, [each for each in schedds if each.name in queue.schedds])
            run_worker_cycle(question.pool)


def _queues_in(question: Question) -> list[Queue]:
    """Empty if it has been deleted since."""
    return list(question.pool.queues.filter(pk=int(question.subject.partition(" ")[0])))


def _try_addresses(addresses: list[str]) -> list[tuple[str, str]]:
    return list(zip(addresses, in_threads(why_unreachable, addresses), strict=True))


def why_unreachable(address: str) -> str:
    try:
        parts = urlsplit(f"//{address}")
        place = parts.hostname or "", COLLECTOR_PORT if parts.port is None else parts.port
        socket.create_connection(place, CONNECT_SECONDS).close()
    except ValueError:
        return "is not a host name with a port from 1 to 65535"
    except socket.gaierror:
        return "names a host that the portal's host cannot look up"
    except ConnectionRefusedError:
        return f"refuses the connection, so nothing listens on port {place[1]} there"
    except TimeoutError:
        return f"gave no answer in {CONNECT_SECONDS} seconds, as happens behind a firewall"
    except OSError as error:
        return f"cannot be reached ({error.strerror})"
    return ""


def _try_submitting(schedd: Schedd) -> Answer:
    try:
        with open_schedd(schedd) as reader:
            account = reader.call(actions.account, schedd.location)
    except CondorError as error:
        return {"schedd": schedd.name, "account": None, "error": str(error)}
    return {"schedd": schedd.name, "account": account, "error": None}


def _provide_directory() -> str:
    try:
        defaults.provide_pilot_directory()
    except OSError as error:
        return str(error)
    return ""


def _is_shut_out(account: str) -> bool:
    """Of the pilot directory, by the modes alone. An account that this host lacks is not judged."""
    with suppress(KeyError, OSError):
        user, directory = pwd.getpwnam(account), Path(settings.PORTAL_PILOT_DIR).resolve()
        needs = dict.fromkeys(directory.parents, stat.S_IXOTH) | {directory: stat.S_IRWXO}
        return any(_rights(user, path.stat()) & need != need for path, need in needs.items())
    return False


def _rights(user: pwd.struct_passwd, file: os.stat_result) -> int:
    if file.st_uid == user.pw_uid:
        return file.st_mode >> 6
    in_group = file.st_gid in os.getgrouplist(user.pw_name, user.pw_gid)
    return file.st_mode >> 3 if in_group else file.st_mode


def _executables(queue: Queue) -> list[Path]:
    """Those that the schedd must send. A template that cannot be filled is another step's fault."""
    links = queue.links.all() or [None]
    texts = [descriptions.preview(queue, queue.template_for(k), link=k)[0] for k in links]
    described = [submit_text.from_text(text) for text in texts if text]
    sent = [each for each in described if each.get("transfer_executable", "").lower() != "false"]
    return sorted({Path(commands["executable"]) for commands in sent})
