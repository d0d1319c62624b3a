# SPDX-License-Identifier: GPL-2.0
"""Secrets on the way out and back, and the sandbox's own credentials."""

import gzip
import time
import zlib

from supervisor import Case
from world import Server

VALUE = b"sk-real-0123456789abcdef"
PLACEHOLDER = b"placeholder0000000000001"
BEARER = f"Authorization: Bearer {PLACEHOLDER.decode()}\r\n"


class Secrets(Case):
    def begin(self, port=443, **settings):
        self.server = Server(port, "site")
        secret = ("KEY", PLACEHOLDER.decode(), self.server.name, VALUE)
        self.proxy = self.start(secrets=[secret], **settings)

    def exchange(self, server=None, fields=BEARER):
        server = server or self.server
        client = self.proxy.dial(server).send(server.get("/", fields))
        peer = server.accept()
        return client, peer, peer.request()

    def tearDown(self):
        self.proxy.stop()
        self.assertNotIn(VALUE, b"".join(self.proxy.transcript))

    def test_only_its_host_gets_it(self):
        self.begin(ask="show")
        request = self.server.get("/", BEARER + "Range: bytes=0-3\r\n")
        client = self.proxy.dial(self.server).send(request)
        exchange = self.proxy.held()
        self.proxy.ask = "allow"
        self.proxy.decide(exchange, "allow")
        sent = self.server.accept().request()
        self.assertIn(VALUE, sent)
        self.assertNotIn(b"Range", sent)
        self.assertEqual(sent.replace(VALUE, PLACEHOLDER), exchange.shown[0][2])
        self.assertEqual(exchange.open["secrets"], ["KEY"])
        self.assertEqual(client.answer()[0], 502)
        self.assertIn(PLACEHOLDER, self.exchange(Server(443, "site"))[2])

    def test_an_echo_is_scrubbed_wherever_it_is(self):
        self.begin()
        client, peer, _ = self.exchange()
        text = VALUE.decode()
        peer.send(f"HTTP/1.1 400 {text}\r\nX-{text}: {text}\r\nContent-Length: {len(text)}\r\n\r\n")
        for byte in VALUE:
            peer.send(bytes([byte]))
            time.sleep(0.002)
        self.assertEqual(client.head()[2].count(PLACEHOLDER), 3)
        self.assertEqual(client.take(len(VALUE)), PLACEHOLDER)
        self.assertEqual(self.proxy.ended().down, PLACEHOLDER)

    def test_a_cut_echo_gives_no_part(self):
        self.begin()
        client, peer, _ = self.exchange()
        peer.send(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nit is " + VALUE[:-1]).close()
        client.head()
        self.assertEqual(client.rest(), b"it is ")

    def test_encoded_answers_are_decoded_or_refused(self):
        self.begin()
        plain = b"\n" * (3 << 20) + VALUE
        for coding, body in ("gzip", gzip.compress(plain)), ("deflate", zlib.compress(plain)):
            client, peer, _ = self.exchange()
            peer.reply(body, f"Content-Encoding: {coding}\r\nConnection: close\r\n")
            _, fields, got = client.answer()
            self.assertTrue(got == plain.replace(VALUE, PLACEHOLDER))
            self.assertNotIn("content-encoding", fields)
        for body in gzip.compress(plain)[:-20], b"not gzip":
            client, peer, _ = self.exchange()
            peer.reply(body, "Content-Encoding: gzip\r\nConnection: close\r\n")
            self.assertRaises(EOFError, client.answer)
        client, peer, _ = self.exchange()
        peer.reply(VALUE[::-1], "Content-Encoding: br\r\n")
        self.assertEqual(client.answer()[0], 502)

    def test_a_stream_is_scrubbed_and_gets_no_secret(self):
        self.begin(7000)
        with self.proxy.paused():
            client = self.proxy.dial(self.server).send(PLACEHOLDER + b"\n")
        peer = self.server.accept()
        self.assertEqual(peer.until(b"\n"), PLACEHOLDER + b"\n")
        peer.send(VALUE + b" sk-")
        self.assertEqual(client.until(b" sk-"), PLACEHOLDER + b" sk-")

    def test_a_value_that_the_sandbox_has_is_not_recorded_or_shown(self):
        self.begin(ask="show")
        head = self.server.get(f"/{VALUE.decode()}", f"Content-Length: {len(VALUE)}\r\n")
        client = self.proxy.dial(self.server).send(head.encode() + VALUE)
        self.assertEqual(self.proxy.held().shown[0][2].count(PLACEHOLDER), 2)
        client.close()

    def test_the_sandboxs_credentials_go_out_but_are_not_recorded(self):
        self.begin()
        client, peer, sent = self.exchange(fields="Authorization: Bearer my-own-token-1\r\n")
        self.assertIn(b"my-own-token-1", sent)
        peer.reply(b"you are my-own-token-1", "X-Who: my-own-token-1\r\n")
        self.assertEqual(client.answer()[2], b"you are my-own-token-1")
        self.assertEqual(self.proxy.ended().down, b"you are " + b"*" * 14)
        self.assertNotIn(b"my-own-token-1", b"".join(self.proxy.transcript))
