# SPDX-License-Identifier: GPL-2.0
"""A stand-in for the Supervisor: it speaks broker/channel.h, and holds the proxy to its rules."""

import contextlib
import json
import os
import socket
import ssl
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import world

TOP = Path(__file__).resolve().parents[3]
PROGRAM = os.environ.get("PBOX_PROXY", str(TOP / "build/sanitized/pbox/pbox-proxy"))
TYPES = (
    "SECRET", "ROOTS", "START", "CLOCK", "LISTEN", "PAUSE", "RESUME", "DECISION", "READY", "LOOKUP",
    "OPEN", "UP", "ASK", "ADDRESS", "SHOW", "HEAD", "DOWN", "END", "CLOSE", "REFUSAL",
)  # fmt: skip
HEADER = struct.Struct("=4I2Q")
PORTS = (53, 80, 443, 7000)


def pack(kind, fields=None, data=b"", number=0, wait_us=0, after=0):
    text = json.dumps(fields).encode() if fields else b""
    header = HEADER.pack(TYPES.index(kind), len(text), len(data), after, number, wait_us)
    return header + text + data


class Exchange:
    def __init__(self, number, fields):
        self.number, self.open = number, fields
        self.pieces, self.addresses, self.shown, self.recording = [], [], [], []
        self.up, self.down = bytearray(), bytearray()
        self.key = self.head = self.end = None
        self.waits = []
        self.undecided = self.decided = False


class Proxy:
    """A running pbox-proxy.  The calling thread becomes its sandbox.

    `ask` and `address` are the decisions for each ASK and ADDRESS; a hold waits for decide().
    """

    def __init__(self, secrets=(), roots="site.pem", recordings=None, ask="allow", address="allow"):
        self.ask, self.address, self.recordings = ask, address, recordings
        self.exchanges, self.lookups, self.refusals, self.faults = {}, [], [], []
        self.busy, self.transcript, self.keep = {}, [], True
        self.delay = 0
        self.folder = Path(tempfile.mkdtemp(dir=world.folder))
        self.spool, self.ca = self.folder / "spool", self.folder / "ca.pem"
        self.spool.mkdir()
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with world.outside(), theirs, open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec env -i "$0" 3<&0', PROGRAM], stdin=theirs, stderr=log
            )
        for name, placeholder, dest, value in secrets:
            self.send("SECRET", {"name": name, "placeholder": placeholder, "dest": dest}, value)
        if roots:
            self.send_path("ROOTS", {"name": roots}, world.folder / roots)
        self.send_path("START", {"replay": recordings is not None}, self.spool)
        packet = self.channel.recv(1 << 18)
        assert packet, self.log()
        _, json_len, *_ = HEADER.unpack_from(packet)
        self.error = json.loads(packet[HEADER.size :])["error"] if json_len else None
        self.reader = world.spawn(self.read)
        if not self.error:
            self.ca.write_bytes(packet[HEADER.size :])
            self.listen()

    def listen(self):
        world.enter_sandbox()
        options = {"family": socket.AF_INET6, "dualstack_ipv6": True, "backlog": 1024}
        sockets = [socket.create_server(("::", port), **options) for port in PORTS]
        for family in socket.AF_INET, socket.AF_INET6:
            sockets.append(socket.socket(family, socket.SOCK_DGRAM))
            if family == socket.AF_INET6:
                sockets[-1].setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            sockets[-1].bind(("", 53))
        for sock in sockets:
            with sock:
                self.send("LISTEN", fds=[sock.fileno()])
        # A query that came before the proxy had the socket would lack its destination.
        self.sync()

    def sync(self):
        """Returns once the proxy has acted on every message so far."""
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            with socket.create_connection(listener.getsockname(), world.PATIENCE) as client:
                client.sendall(b"GET / HTTP/9\r\n\r\n")
                self.send("LISTEN", fds=[listener.fileno()])
                client.recv(1)
        world.wait_for(lambda: any(r.get("addr") == "127.0.0.1" for r in self.refusals))
        self.refusals[:] = [r for r in self.refusals if r.get("addr") != "127.0.0.1"]

    @contextlib.contextmanager
    def paused(self):
        """No limit of the proxy's can pass meanwhile, however slow the machine is."""
        self.send("PAUSE")
        self.sync()
        yield
        self.send("RESUME")
        self.sync()

    def send(self, kind, fields=None, data=b"", number=0, fds=()):
        packet = pack(kind, fields, data, number)
        if fds:
            socket.send_fds(self.channel, [packet], fds)
        else:
            self.channel.send(packet)

    def send_path(self, kind, fields, path, number=0):
        fd = os.open(path, os.O_RDONLY)
        self.send(kind, fields, number=number, fds=[fd])
        os.close(fd)

    def decide(self, exchange, action):
        exchange.undecided = action == "show"
        with contextlib.suppress(BrokenPipeError):
            self.send("DECISION", {"action": action}, number=exchange.number)
        exchange.decided = True

    def replay(self, exchange):
        recorded = next((r for r in self.recordings if r.key == exchange.key), None)
        if not recorded or len(exchange.pieces) > 1:
            return self.decide(exchange, "allow" if recorded else "deny")
        path = self.folder / f"recording{exchange.number}"
        path.write_bytes(b"".join(recorded.recording))
        exchange.undecided = False
        return self.send_path("DECISION", {"action": "replay"}, path, exchange.number)

    def read(self):
        while True:
            packet, fds, _, _ = socket.recv_fds(self.channel, 1 << 18, 1)
            if not packet:
                return
            if self.delay:
                time.sleep(self.delay)
            try:
                self.take(packet, fds)
            except (AssertionError, KeyError, ValueError) as fault:
                self.faults.append((packet[:200], fault))

    def take(self, packet, fds):
        kind, json_len, _, after, number, wait_us = HEADER.unpack_from(packet)
        kind, data = TYPES[kind], packet[HEADER.size + json_len :]
        fields = json.loads(packet[HEADER.size : HEADER.size + json_len] or "{}")
        if self.keep:
            self.transcript.append(packet)
        if kind in ("LOOKUP", "REFUSAL"):
            (self.lookups if kind == "LOOKUP" else self.refusals).append(fields)
        elif kind == "CLOSE":
            assert not self.busy.pop(fields["connection"])
        elif kind == "OPEN":
            assert number > next(reversed(self.exchanges), 0)
            assert not self.busy.get(fields["connection"])
            self.busy[fields["connection"]] = True
            self.exchanges[number] = Exchange(number, fields)
        else:
            exchange = self.exchanges[number]
            assert not exchange.end
            if kind in ("HEAD", "DOWN", "END"):
                assert after == len(exchange.pieces) and (after or kind == "END")
                exchange.waits.append(wait_us)
                exchange.recording += [packet] if self.keep else []
            self.take_for(exchange, kind, fields, data if self.keep else b"", fds)

    def take_for(self, exchange, kind, fields, data, fds):
        if kind == "UP":
            exchange.up += data
        elif kind == "ASK":
            assert not exchange.undecided
            exchange.key = exchange.key or fields["key"]
            exchange.pieces.append(bytes(exchange.up))
            exchange.up.clear()
            self.decide(exchange, self.ask) if self.recordings is None else self.replay(exchange)
        elif kind == "ADDRESS":
            assert not exchange.undecided and exchange.pieces
            exchange.addresses.append(fields["addr"])
            self.decide(exchange, self.address)
        elif kind == "SHOW":
            assert exchange.undecided
            with open(fds[0], "rb") as file:
                exchange.shown.append((fields["method"], fields["url"], file.read()))
        elif kind == "HEAD":
            exchange.head = fields
        elif kind == "DOWN":
            exchange.down += data
        else:
            assert kind == "END"
            self.busy[exchange.open["connection"]] = False
            exchange.end = fields

    def exchange(self, number=1):
        return world.wait_for(lambda: self.exchanges.get(number))

    def held(self, number=1, holds=1):
        world.wait_for(lambda: len(self.exchange(number).shown) >= holds)
        return self.exchange(number)

    def ended(self, number=1):
        world.wait_for(lambda: self.exchange(number).end)
        return self.exchange(number)

    def refusal(self):
        return world.wait_for(lambda: self.refusals).pop(0)

    def status(self):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}

    def open_files(self):
        """Those that have a path, but for its log."""
        paths = set()
        for fd in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                paths.add(os.readlink(fd))
        return {path for path in paths if path[0] == "/"} - {str(self.folder / "log")}

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def stop(self):
        if self.channel.fileno() < 0:
            return
        self.channel.shutdown(socket.SHUT_WR)
        try:
            status = self.process.wait(world.PATIENCE)
        finally:
            self.process.kill()
        self.reader.join()
        self.channel.close()
        assert not self.log(), self.log()
        assert (status, self.faults) == (bool(self.error), []), (status, self.faults)
        assert all(exchange.end for exchange in self.exchanges.values())

    def context(self):
        context = ssl.create_default_context(cafile=self.ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def connect(self, host, port=80, tls=False):
        sock = socket.create_connection((host, port), world.PATIENCE)
        return world.Peer(self.context().wrap_socket(sock, server_hostname=host) if tls else sock)

    def dial(self, server):
        return self.connect(server.name, server.port, bool(server.certificate))

    def curl(self, *args):
        command = ["curl", "-qsS", "--noproxy", "*", "--cacert", self.ca, *args]
        return subprocess.run(command, capture_output=True, check=True, timeout=600).stdout


class Case(unittest.TestCase):
    def start(self, **settings):
        proxy = Proxy(**settings)
        self.addCleanup(proxy.stop)
        return proxy
