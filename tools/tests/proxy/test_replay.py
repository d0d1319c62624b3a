# SPDX-License-Identifier: GPL-2.0
"""Playing back what one proxy told to another."""

import time

import world
from supervisor import Case, pack
from test_websocket import connect, echo_server, run
from world import Server

WWW = "www.example.test"


class Replay(Case):
    def again(self, proxy):
        proxy.stop()
        return self.start(recordings=list(proxy.exchanges.values()))

    def test_answers_come_again_and_no_sooner(self):
        proxy, server = self.start(), Server(443, "site")
        client = proxy.dial(server).send(server.get())
        peer = server.accept()
        peer.request()
        peer.send("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 46\r\n\r\n")
        client.head()
        time.sleep(0.5)
        peer.send('{"usage":{"input_tokens":1,"output_tokens":2}}')
        body, recorded = client.take(46), proxy.ended()
        self.assertGreater(sum(recorded.waits), 400_000)

        proxy = self.again(proxy)
        began = time.monotonic()
        client = proxy.dial(server).send(server.get() * 2)
        self.assertEqual(client.answer()[::2], (200, body))
        client.head()
        self.assertGreater(time.monotonic() - began, sum(recorded.waits) / 1e6)
        self.assertEqual((proxy.ended().head, proxy.ended().end), (recorded.head, recorded.end))
        self.assertEqual(proxy.dial(server).send(server.get("/new")).answer()[0], 403)
        self.assertTrue(server.untouched())

    def test_denials_failures_and_large_answers_repeat(self):
        (world.folder / "www/replayed").write_bytes(bytes(range(256)) * 8192)
        nowhere = world.new_host()[0]
        requests = ("deny", WWW, "/"), ("allow", nowhere, "/"), ("allow", WWW, "/replayed")

        def fetch(proxy):
            answers = []
            for action, host, path in requests:
                proxy.ask = action
                client = proxy.connect(host).send(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n")
                answers.append((client.answer(), proxy.ended(len(answers) + 1).end))
            return answers

        proxy = self.start()
        first = fetch(proxy)
        self.assertEqual([answer[0] for answer, _ in first], [403, 502, 200])
        self.assertTrue(fetch(self.again(proxy)) == first)

    def test_a_stream_keeps_its_turns_however_it_is_cut(self):
        proxy, server = self.start(), Server(7000)
        client = proxy.dial(server)
        peer = server.accept().send("hello\n")
        client.until(b"\n")
        for piece in "a", "b":
            client.send(piece)
            peer.take(1)
        peer.send("bye\n").close()
        client.rest()
        client.close()
        proxy.ended()

        proxy = self.again(proxy)
        client = proxy.dial(server)
        self.assertEqual(client.until(b"\n"), b"hello\n")
        time.sleep(1.2)
        self.assertEqual(proxy.exchange().down, b"hello\n")
        self.assertEqual(client.send("ab").rest(), b"bye\n")

    def test_a_client_that_was_quicker_in_the_record_is_still_answered(self):
        proxy = self.start()
        with proxy.paused():
            proxy.connect(WWW, 7000).send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n").answer()
        proxy = self.again(proxy)
        client = proxy.connect(WWW, 7000)
        self.assertEqual(proxy.ended().end["outcome"], "denied")
        self.assertEqual(client.send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n").answer()[0], 502)
        self.assertIn("Connection refused", proxy.ended(2).end["error"])

    def test_a_websocket_repeats_under_a_new_key(self):
        proxy, server = self.start(), Server(443, "site")

        async def talk(proxy):
            async with connect(proxy, server) as client:
                for message in "one", "two" * 100000:
                    await client.send(message)
                    await (await client.ping())
                    self.assertTrue(await client.recv() == message)
            self.assertEqual(client.close_code, 1000)

        async def record():
            async with echo_server(server, []):
                await talk(proxy)

        run(record())
        recorded = proxy.ended()
        proxy = self.again(proxy)
        run(talk(proxy))
        self.assertTrue((proxy.ended().down, proxy.ended().end) == (recorded.down, recorded.end))

    def test_a_damaged_recording_is_a_502(self):
        proxy, request = self.start(ask="deny"), f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n"
        proxy.connect(WWW).send(request).answer()
        recorded = proxy.ended()
        proxy = self.again(proxy)
        for recording in (
            [],
            [b"nonsense"],
            [pack("DOWN", data=b"x")],
            [pack("END", {"outcome": "complete"})],
            [pack("HEAD", {"status": 200, "reason": "a\r\nb", "headers": []})],
            [pack("HEAD", {"status": 101, "reason": "", "headers": []})],
        ):
            recorded.recording = recording
            self.assertEqual(proxy.connect(WWW).send(request).answer()[0], 502)
