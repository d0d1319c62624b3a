# SPDX-License-Identifier: GPL-2.0
"""What is turned away before it becomes an exchange."""

import resource
import socket
import ssl
import time

import world
from supervisor import Case

WWW = "www.example.test"
POST = f"POST / HTTP/1.1\r\nHost: {WWW}\r\n"


class Refusals(Case):
    def test_bad_requests(self):
        proxy = self.start()
        for request, status, reason in (
            ("GET / HTTP/1.1\r\n\r\n", 400, "malformed"),
            (POST + "No colon\r\n\r\n", 400, "malformed"),
            (POST + "Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "malformed"),
            (POST + "Content-Length: 9\r\n\r\nshort", 400, "malformed"),
            (POST + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "ambiguous"),
            (POST.replace("POST", "HEAD") + "Content-Length: 1\r\n\r\nx", 400, "ambiguous"),
            (POST + f"Content-Length: {2**30 + 1}\r\n\r\n", 413, "oversized"),
            (POST + f"X: {'x' * 300000}\r\n\r\n", 431, "oversized"),
            (POST + f"Cookie: {'a;' * 15000}\r\n\r\n", 431, "oversized"),
            (f"CONNECT {WWW}:443 HTTP/1.1\r\nHost: {WWW}\r\n\r\n", None, "unsupported"),
            ("GET / HTTP/1.1\r\nHost: other.example.test\r\n\r\n", 421, "misdirected"),
            ("\r\nGET / HTTP/1.1\r\nHost: other.example.test\r\n\r\n", 421, "misdirected"),
            (f"GET / HTTP/1.1\r\nHost: {world.SITE}\r\n\r\n", 421, "misdirected"),
            ("GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n", 421, "misdirected"),
            (f"GET https://{WWW}/ HTTP/1.1\r\nHost: {WWW}\r\n\r\n", 421, "misdirected"),
        ):
            client = proxy.connect(WWW).send(request)
            client.sock.shutdown(socket.SHUT_WR)
            got, refusal = client.answer()[0], proxy.refusal()
            self.assertTrue(got == status if status else got >= 400, (got, request[:80]))
            self.assertEqual(refusal["reason"], reason)
            self.assertEqual((refusal["host"], refusal["port"]), (WWW, 80))
            self.assertEqual(client.rest(), b"")
        self.assertEqual(proxy.exchanges, {})

    def test_another_tls_server_name(self):
        proxy = self.start()
        for data in POST + "\r\n", "\0":
            sock = proxy.connect(WWW, 443).sock
            client = world.Peer(proxy.context().wrap_socket(sock, server_hostname="other.test"))
            client.send(data)
            self.assertEqual(proxy.refusal()["reason"], "misdirected")
            if data != "\0":
                self.assertEqual(client.answer()[0], 421)
        self.assertEqual(proxy.exchanges, {})

    def test_a_client_that_does_not_trust_the_ca(self):
        proxy, context = self.start(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        with self.assertRaises(ssl.SSLCertVerificationError):
            context.wrap_socket(proxy.connect(WWW, 443).sock, server_hostname=WWW)
        self.assertEqual(proxy.refusal()["reason"], "handshake")

    def test_what_cannot_be_answered_is_reset(self):
        proxy = self.start()
        for port, data, reason in (
            (80, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "unsupported"),
            (53, "SSH-2.0-x\r\n", "oversized"),
            (53, "\0\1x", "malformed"),
        ):
            self.assertRaises(ConnectionResetError, proxy.connect(WWW, port).send(data).rest)
            self.assertEqual(proxy.refusal()["reason"], reason)

    def test_too_many_connections(self):
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        proxy = self.start()
        addr = socket.gethostbyname(WWW)
        proxy.send("PAUSE")
        clients = [proxy.connect(addr) for _ in range(512)]
        with self.assertRaises(ConnectionResetError):
            proxy.connect(addr).rest()
        self.assertEqual(proxy.refusal()["reason"], "overloaded")
        self.assertEqual(clients[0].send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n").answer()[0], 200)


class Stalls(Case):
    waits = True

    def test_each_kind_is_refused(self):
        proxy = self.start()
        starts = ("GE", POST, POST + "Content-Length: 9\r\n\r\nshort", "", "\x16\x03\x01")
        clients = [proxy.connect(WWW).send(start) for start in starts]
        self.assertEqual([client.answer()[0] for client in clients[:3]], [408] * 3)
        self.assertEqual([proxy.refusal()["reason"] for _ in starts], ["stalled"] * len(starts))

    def test_neither_a_hold_nor_a_pause_is_one(self):
        holding = self.start(ask="show")
        held = holding.connect(WWW).send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
        pausing = self.start()
        paused = pausing.connect(WWW).send("GET / HTTP/1.1\r\n")
        with pausing.paused():
            time.sleep(31)
        holding.decide(holding.held(), "allow")
        paused.send(f"Host: {WWW}\r\n\r\n")
        self.assertEqual([held.answer()[0], paused.answer()[0]], [200, 200])
        self.assertEqual(holding.refusals + pausing.refusals, [])
