# SPDX-License-Identifier: GPL-2.0
"""Exchanges that end at any moment, for the sanitizers to watch."""

import contextlib
import random
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import world
from supervisor import Case
from test_secrets import BEARER, PLACEHOLDER, VALUE
from test_websocket import UPGRADE

WWW = "www.example.test"
REST = f"HTTP/1.1\r\nHost: {WWW}\r\n{BEARER}"
REQUESTS = (
    f"GET / {REST}\r\n" * 3,
    f"GET /long {REST}\r\n",
    f"GET /long {REST}{UPGRADE}\r\n",
    f"PUT /put/left {REST}Content-Length: 200000\r\n\r\n" + "x" * 200000,
    "\0" * 200000,
)


def visit(proxy, seed):
    dice = random.Random(seed)
    tls, request = dice.choice((False, True)), dice.choice(REQUESTS)
    proxy.ask = dice.choice(("allow", "allow", "allow", "deny", "show"))
    proxy.address = dice.choice(("allow", "allow", "allow", "deny", "show"))
    with proxy.connect(WWW, 443 if tls else 80, tls).sock as sock, contextlib.suppress(OSError):
        sock.settimeout(0.2)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", seed % 2, 0))
        sock.sendall(request[: dice.choice((None, None, None, -1))].encode())
        for _ in range(dice.choice((0, 1, 20))):
            sock.recv(1 << 16)
        time.sleep(dice.choice((0, 0.001, 0.05)))


class Lifetimes(Case):
    def test_clients_leave_at_any_moment(self):
        with open(world.folder / "www/long", "wb") as file:
            file.truncate(4 << 20)
        proxy = self.start(secrets=[("KEY", PLACEHOLDER.decode(), WWW, VALUE)])
        proxy.keep = False
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda seed: visit(proxy, seed), range(300)))
        # What a client wrote to a stream outlives it.
        proxy.ask = proxy.address = "deny"

        def all_closed():
            for exchange in list(proxy.exchanges.values()):
                if exchange.shown and exchange.undecided:
                    proxy.decide(exchange, "deny")
            return not proxy.busy

        world.wait_for(all_closed)
        world.wait_for(lambda: proxy.open_files() == {"/dev/null"})
        proxy.ask = proxy.address = "allow"
        self.assertEqual(proxy.curl(f"https://{WWW}/"), b"hello\n")
