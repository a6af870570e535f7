"""Runs operations in a child process, since no call of the bindings can be given a timeout."""

import fcntl
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, Queue
from typing import IO, Any, Concatenate, ParamSpec, Self, TypeVar, cast

from pools.condor.sources.base import (
    ActingPool,
    CondorError,
    LivePool,
    NoAnswerError,
    Origin,
    Source,
)

P = ParamSpec("P")
R = TypeVar("R")

READ_AHEAD = 4
PIPE_BYTES = 2**19

# The portal's own settings hold its secrets, and the child parses other people's input.
_INHERITED = (
    "PATH",
    "HOME",
    "LANG",
    "LC_",
    "TZ",
    "PYTHON",
    "LD_",
    "CONDOR_",
    "_CONDOR_",
    "_condor_",
)
_CREDENTIALS = ("KRB5", "X509_", "BEARER_TOKEN", "XDG_RUNTIME_DIR")


class Reader:
    """A child process with one source open, which ends after `time_limit` seconds at the latest."""

    def __init__(self, origin: Origin, time_limit: int) -> None:
        self._origin = origin
        self._time_limit = time_limit

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pools.condor.process", str(self._time_limit)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=self._environment(stack),
            )
            with suppress(OSError):  # with room, a request need not wait for the child to start
                fcntl.fcntl(cast(IO[bytes], self._process.stdin), fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            self._inbox: Queue[bytes] = Queue(READ_AHEAD)
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
            stack.callback(self._stop)
            self._send(self._origin)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def call(
        self, operation: Callable[Concatenate[Source, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return self.begin(operation, *args, **kwargs)()

    def begin(
        self, operation: Callable[Concatenate[Source, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], R]:
        """Set the child to work, and return a function that waits for the result."""
        replies = self._results(operation, args, kwargs)
        return lambda: cast(R, [*replies][0])  # noqa: RUF015

    def stream(
        self,
        operation: Callable[Concatenate[Source, P], Iterator[R]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Iterator[R]:
        """Yield results while the child works on the next. Exhaust this before asking again."""
        return self._results(operation, args, kwargs)

    def _results(self, *request: object) -> Iterator[Any]:
        self._send(request)
        return self._replies()

    def _replies(self) -> Iterator[Any]:
        while True:
            if not (reply := self._inbox.get()):
                raise self._cause_of_death()
            kind, content = pickle.loads(reply)  # noqa: S301
            if kind == "done":
                return
            if kind == "error":
                raise content
            yield content

    def _listen(self) -> None:
        """Takes replies off the pipe at once, so that the child works while we store."""
        pipe = cast(IO[bytes], self._process.stdout)
        while (length := int.from_bytes(pipe.read(8))) and len(
            reply := pipe.read(length)
        ) == length:
            self._inbox.put(reply)
        self._inbox.put(b"")

    def _send(self, message: object) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        try:
            pickle.dump(message, pipe)
            pipe.flush()
        except BrokenPipeError:
            raise self._cause_of_death() from None

    def _cause_of_death(self) -> CondorError:
        status = self._process.wait()
        if status == -signal.SIGALRM:
            return NoAnswerError(
                f"No complete answer within the time limit of {self._time_limit} s."
            )
        if status == -signal.SIGPROF:
            return CondorError("The expression takes too long to evaluate.")
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if "bad_alloc" in last_words or last_words == "MemoryError":
            return CondorError("The reading process ran out of memory.")
        cause = f"The reading process ended with status {status}. {last_words[:500]}"
        return CondorError(cause.strip())

    def _environment(self, stack: ExitStack) -> dict[str, str]:
        environment = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_INHERITED + _CREDENTIALS)
        }
        root = str(Path(__file__).parents[3])
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [root, os.getenv("PYTHONPATH")]))
        if isinstance(self._origin, LivePool) and self._origin.token:
            environment["_CONDOR_SEC_TOKEN_DIRECTORY"] = _token_directory(self._origin.token, stack)
        if isinstance(self._origin, ActingPool):
            return _with_no_identity_but(_token_directory(self._origin.token, stack), environment)
        return environment

    def _stop(self) -> None:
        self._process.kill()
        while self._listener.is_alive():
            with suppress(Empty):
                self._inbox.get(timeout=0.001)
        with suppress(BrokenPipeError), self._process:
            pass  # leaving closes the pipes and reaps the child


def _token_directory(token: str, stack: ExitStack) -> str:
    """A SecurityContext reaches the collector but not a schedd; a directory reaches both."""
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="condor-portal-"))
    file = Path(directory, "token")
    file.touch(0o600)
    file.write_text(token + "\n")
    return directory


def _with_no_identity_but(tokens: str, environment: dict[str, str]) -> dict[str, str]:
    """Refused one identity, HTCondor tries the next: other tokens, the Unix account, the host.

    With a signing key in reach it even makes itself a token. Any configuration file could bring
    these back, so none is read.
    """
    nowhere = str(Path(tokens, "absent"))
    kept = {
        name: value
        for name, value in environment.items()
        if not name.startswith(_CREDENTIALS) and "SEC_" not in name.upper()
    }
    return kept | {
        "HOME": nowhere,
        "CONDOR_CONFIG": "ONLY_ENV",
        "_CONDOR_SEC_CLIENT_AUTHENTICATION": "REQUIRED",
        "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
        "_CONDOR_SEC_DEFAULT_AUTHENTICATION_METHODS": "IDTOKENS",
        "_CONDOR_SEC_TOKEN_DIRECTORY": tokens,
        "_CONDOR_SEC_TOKEN_SYSTEM_DIRECTORY": nowhere,
        "_CONDOR_SEC_PASSWORD_DIRECTORY": nowhere,
        "_CONDOR_SEC_TOKEN_POOL_SIGNING_KEY_FILE": nowhere,
    }
