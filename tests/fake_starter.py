"""The Chirp service of a starter, on loopback, with the real one's limits."""

import json
import re
import socketserver
import threading
from contextlib import suppress

COOKIE = "a1b2c3"


class FakeStarter(socketserver.ThreadingTCPServer):
    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Connection)
        self.config = directory / "chirp.config"
        self.config.write_text(f"127.0.0.1 {self.server_address[1]} {COOKIE}\n")
        self.requests = []
        self.ad = {}
        self.max_names = 100
        self.fixed_answer = None  # Bytes to reply with before hanging up.
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005]).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def step(self, tag=""):
        """The attributes that start with the prefix and `tag`, without them."""
        prefix = f"ChirpCMSSW{tag}"
        return {
            k.removeprefix(prefix): v for k, v in self.ad.copy().items() if k.startswith(prefix)
        }

    def sent(self, suffix):
        return [value for name, value in self.requests if name == f"ChirpCMSSW{suffix}"]

    def answer(self, line):
        command, name, escaped = re.split(r"(?<!\\) ", line)
        assert command == "set_job_attr_delayed"
        assert re.fullmatch(r"Chirp\w+", name, re.ASCII)
        literal = re.sub(r"\\(.)", r"\1", escaped)
        value = json.loads(literal)
        self.requests.append((name, value))
        if len(literal) > 993:
            return -127
        if name not in self.ad and len(self.ad) >= self.max_names:
            return 1
        self.ad[name] = value
        return 0


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        starter = self.server
        with suppress(ConnectionError):
            known = self.rfile.readline() == f"cookie {COOKIE}\n".encode()
            starter.answering.wait()
            self.wfile.write(b"0\n" if known else b"-1\n")
            for line in self.rfile if known else []:
                if starter.fixed_answer is not None:
                    self.wfile.write(starter.fixed_answer)
                    return
                self.wfile.write(b"%d\n" % starter.answer(line.decode("ascii").rstrip("\n")))
