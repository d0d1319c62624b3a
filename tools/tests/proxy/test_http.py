# SPDX-License-Identifier: GPL-2.0
"""Requests that are well formed, and their answers."""

import email.utils
import os
import random
import socket
import time

import world
from supervisor import Case
from world import Server

WWW = "www.example.test"


def date(seconds):
    return email.utils.formatdate(seconds, usegmt=True)


def seconds_of(text):
    return email.utils.parsedate_to_datetime(text).timestamp()


class Requests(Case):
    def test_curl_reaches_nginx(self):
        proxy = self.start()
        for number, scheme in enumerate(("http", "https"), 1):
            self.assertEqual(proxy.curl(f"{scheme}://{WWW}/?a=1"), b"hello\n")
            exchange = proxy.ended(number)
            self.assertEqual(exchange.open["url"], f"{scheme}://{WWW}/?a=1")
            self.assertEqual((exchange.open["host"], exchange.open["tls"]), (WWW, number == 2))
            self.assertEqual(exchange.addresses, [world.SITE])
            self.assertEqual((exchange.head["status"], exchange.down), (200, b"hello\n"))
            self.assertEqual(exchange.head["version"], ("1.1", "2")[number - 1])
            self.assertEqual(exchange.end, {"outcome": "complete"})

    def test_connections_are_kept_on_both_sides(self):
        proxy = self.start()
        lines = proxy.curl("-w", "\n", *[f"https://{WWW}/about"] * 3).splitlines()
        self.assertEqual(lines, [lines[0]] * 3)
        self.assertRegex(lines[0].decode(), f"^HTTP/2.0 [0-9]+ {WWW} {WWW}$")
        self.assertEqual({proxy.ended(n).open["connection"] for n in (1, 2, 3)}, {2})

    def test_a_connection_that_the_server_has_closed_is_replaced(self):
        proxy = self.start()
        for scheme in "http", "https":
            first = proxy.curl("-f", f"{scheme}://brief.example.test/")
            world.wait_for(lambda: not world.connections_to("192.0.2.4"))
            self.assertLess(int(first), int(proxy.curl("-f", f"{scheme}://brief.example.test/")))

    def test_a_server_may_end_each_connection_after_two_requests(self):
        proxy = self.start()
        for scheme in "http", "https":
            url = f"{scheme}://twice.example.test/?[1-40]"
            self.assertEqual(proxy.curl("--parallel", "--parallel-max", "4", url), b"hello\n" * 40)

    def test_unusual_requests_keep_their_meaning_in_http_2(self):
        proxy, long = self.start(), "x" * 30000
        client = proxy.connect(WWW, 443, tls=True)
        for method, rest, echo in (
            ("GET", "Content-Length: 2\r\n\r\nab", "2  "),
            ("POST", "Content-Length: 0\r\n\r\n", "0  "),
            ("DELETE", "X-Empty:\r\nX-A: a: b;\r\n\r\n", " a: b; "),
            ("GET", f"Cookie: a={long}\r\n\r\n", f"  a={long}"),
        ):
            client.send(f"{method} /echo HTTP/1.1\r\nHost: {WWW}\r\n{rest}")
            self.assertEqual(client.answer()[::2], (200, f"{method} {echo}".encode()))
        client.send(f"HEAD / HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
        self.assertEqual(client.head()[1]["content-length"], "6")
        self.assertEqual({proxy.ended(n).head["version"] for n in range(1, 6)}, {"2"})

    def test_a_server_may_answer_before_it_has_the_body(self):
        proxy, size = self.start(), 8 << 20
        for port in 80, 443:
            client = proxy.connect(WWW, port, tls=port == 443)
            client.send(f"PUT /small/a HTTP/1.1\r\nHost: {WWW}\r\nContent-Length: {size}\r\n\r\n")
            self.assertEqual(client.send(bytes(size)).answer()[0], 413)
            self.assertEqual(client.send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n").answer()[0], 200)

    def test_what_is_shown_is_sent(self):
        proxy, server = self.start(ask="show"), Server()
        client = proxy.dial(server).send(
            f"PATCH /a/../b//%2e?x=%zz HTTP/1.1\r\nX-Empty:\r\nhost: {server.name}\r\n"
            "Connection: X-Hop\r\nX-Hop: 1\r\nAccept-Encoding: gzip\r\nX-Latin: \xe9\r\n"
            "Transfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nTrailer: 1\r\n\r\n"
        )
        exchange = proxy.held()
        method, url, shown = exchange.shown[0]
        self.assertEqual((method, url), ("PATCH", f"http://{server.name}/a/../b//%2e?x=%zz"))
        self.assertEqual(
            shown.decode("latin-1"),
            f"PATCH /a/../b//%2e?x=%zz HTTP/1.1\r\nHost: {server.name}\r\nX-Empty: \r\n"
            "X-Latin: \xe9\r\nAccept-Encoding: identity\r\nContent-Length: 5\r\n\r\nabcde",
        )
        self.assertTrue(server.untouched())
        self.assertNotIn(server.name, world.asked)
        proxy.decide(exchange, "allow")
        peer = server.accept()
        self.assertEqual(peer.request().replace(b"Empty:\r", b"Empty: \r"), shown)
        peer.reply(b"", "Location: /elsewhere\r\n", "302 Found")
        self.assertEqual(client.answer()[0], 302)
        self.assertEqual(proxy.ended().pieces, [b"abcde"])

    def test_a_denial_is_a_403_and_nothing_leaves(self):
        for settings in {"ask": "deny"}, {"address": "deny"}:
            proxy, server = self.start(**settings), Server()
            client = proxy.dial(server)
            for number in 1, 2:
                status, _, body = client.send(server.get()).answer()
                exchange = proxy.ended(number)
                self.assertEqual((status, exchange.head["local"], exchange.down), (403, True, body))
                self.assertEqual(exchange.end["outcome"], "denied")
            self.assertTrue(server.untouched())
            self.assertEqual(server.name in world.asked, "address" in settings)

    def test_a_client_that_leaves_cancels_its_hold(self):
        proxy = self.start(ask="show")
        for number, server in enumerate((Server(), Server(443, "site")), 1):
            client = proxy.dial(server).send(server.get())
            exchange = proxy.held(number)
            client.close()
            self.assertEqual(proxy.ended(number).end["outcome"], "cancelled")
            proxy.decide(exchange, "allow")
            proxy.sync()
            self.assertTrue(server.untouched())

    def test_a_client_that_only_stops_sending_is_answered(self):
        proxy = self.start(ask="show")
        client = proxy.connect(WWW).send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
        client.sock.shutdown(socket.SHUT_WR)
        proxy.decide(proxy.held(), "allow")
        self.assertRegex(client.rest(), b"(?s)^HTTP/1.1 200 OK.*hello\n$")

    def test_pipelining_and_answers_with_no_body(self):
        proxy, server = self.start(), Server()
        head = server.get().replace("GET", "HEAD")
        client = proxy.dial(server).send(head + server.get() * 3)
        peer = server.accept()
        for answer in (
            "200 OK\r\nContent-Length: 5\r\n\r\n",
            "103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
            "304 Not Modified\r\nContent-Length: 5\r\n\r\n",
            "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n",
        ):
            peer.request()
            peer.send("HTTP/1.1 " + answer)
        self.assertEqual(client.head()[1]["content-length"], "5")
        answers = [client.answer()[::2] for _ in range(3)]
        self.assertEqual(answers, [(204, b""), (304, b""), (200, b"ok")])

    def test_http_1_0(self):
        proxy, server = self.start(), Server()
        client = proxy.dial(server).send("GET / HTTP/1.0\r\n\r\n")
        peer = server.accept()
        self.assertEqual(peer.head()[1]["host"], server.name)
        peer.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
        self.assertEqual(client.answer(), (200, {"connection": "close"}, b"ok"))

    def test_a_large_body_is_spooled_shown_and_sent(self):
        proxy, body = self.start(ask="show"), random.Random(1).randbytes(3 << 20)
        client = proxy.connect(WWW, 443, tls=True).send(
            f"PUT /put/large HTTP/1.1\r\nHost: {WWW}\r\nExpect: 100-continue\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        self.assertEqual(client.answer()[0], 100)
        client.send(body)
        exchange = proxy.held()
        self.assertTrue(exchange.shown[0][2].endswith(b"\r\n\r\n" + body))
        self.assertTrue(exchange.pieces == [body])
        self.assertEqual(os.listdir(proxy.spool), [])
        proxy.decide(exchange, "allow")
        self.assertEqual(client.answer()[0], 201)
        self.assertTrue((world.folder / "www/put/large").read_bytes() == body)

    def test_a_request_is_never_sent_twice(self):
        proxy, server = self.start(), Server()
        client = proxy.dial(server).send(server.get() * 2)
        peer = server.accept()
        peer.request()
        peer.reply().request()
        peer.close()
        self.assertEqual([client.answer()[0] for _ in "12"], [200, 502])
        proxy.stop()
        self.assertEqual(server.unread(), b"")

    def test_each_address_is_asked_about_and_pinned(self):
        proxy, server = self.start(), Server()
        world.names[server.name] = ["192.0.2.3", server.addr]
        client = proxy.dial(server).send(server.get())
        server.accept().serve()
        self.assertEqual(client.answer()[0], 200)
        self.assertEqual(proxy.ended().addresses, ["192.0.2.3", server.addr])

    def test_an_address_may_be_held(self):
        proxy = self.start(address="show")
        client = proxy.connect(WWW).send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
        self.assertRegex(proxy.held().shown[0][2], b"^GET / HTTP/1.1")
        proxy.decide(proxy.held(), "allow")
        self.assertEqual(client.answer()[2], b"hello\n")

    def test_literal_addresses(self):
        proxy = self.start()
        unnamed = proxy.curl(f"https://{world.SITE}/about")
        self.assertEqual(unnamed.split()[2:], [world.SITE.encode()])
        named = proxy.curl("--resolve", f"{WWW}:443:[2001:db8::2]", f"https://{WWW}/about")
        self.assertEqual(named.split()[2:], [WWW.encode()] * 2)
        exchange = proxy.ended(2)
        self.assertEqual(exchange.open["url"], "https://[2001:db8::2]/about")
        self.assertEqual((exchange.open["addr"], exchange.addresses), ("2001:db8::2", []))
        self.assertEqual(proxy.curl("https://six.example.test/"), b"hello\n")

    def test_failures_are_a_502_that_says_why(self):
        proxy = self.start()
        # The host's search list would complete the last.
        for host, why in (
            (world.new_host()[0], b"Connection refused"),
            ("nowhere.test", b"no address"),
            ("www", b"no address"),
        ):
            client = proxy.connect(socket.gethostbyname(host + "."))
            status, _, body = client.send(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n").answer()
            self.assertEqual(status, 502)
            self.assertIn(why, body)
        self.assertEqual(proxy.ended(3).end["outcome"], "failed")


class Answers(Case):
    def begin(self, proxy, request=None):
        server = Server()
        client = proxy.dial(server).send(request or server.get())
        peer = server.accept()
        peer.request()
        return client, peer

    def test_events_pass_as_they_come_and_are_counted(self):
        proxy = self.start()
        client, peer = self.begin(proxy)
        peer.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        client.head()
        for event in b'{"choices":[]}', b'{"usage":{"prompt_tokens":7,"completion_tokens":9}}':
            peer.send(b"data: " + event + b"\n\n")
            client.until(event + b"\n\n")
        peer.close()
        client.until(b"0\r\n\r\n")
        self.assertEqual(proxy.ended().end["tokens"], {"input": 7, "output": 9})

    def test_a_cut_answer_is_seen_to_be_cut(self):
        proxy = self.start()
        chunked = "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"
        for number, (request, rest, error) in enumerate(
            (
                (None, "Content-Length: 9\r\n\r\npart", EOFError),
                (None, chunked, EOFError),
                ("GET / HTTP/1.0\r\n\r\n", chunked, ConnectionResetError),
            ),
            1,
        ):
            client, peer = self.begin(proxy, request)
            peer.send("HTTP/1.1 200 OK\r\n" + rest).close()
            self.assertRaises(error, client.answer)
            exchange = proxy.ended(number)
            self.assertEqual((exchange.down, exchange.end["outcome"]), (b"part", "failed"))

    def test_bad_answers_are_a_502(self):
        proxy = self.start()
        for answer in (
            "nonsense\r\n\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
            "HTTP/1.1 200 OK\r\n" + f"X: {'x' * 1000}\r\n" * 60 + "\r\n",
        ):
            client, peer = self.begin(proxy)
            peer.send(answer)
            self.assertEqual(client.answer()[0], 502, answer[:60])

    def test_a_client_that_leaves_ends_the_answer(self):
        proxy = self.start()
        client, peer = self.begin(proxy)
        peer.send("HTTP/1.1 200 OK\r\n\r\nfirst")
        client.until(b"first\r\n")
        client.close()
        self.assertEqual(proxy.ended().end["outcome"], "cancelled")
        self.assertEqual(peer.rest(), b"")

    def test_a_slow_client_holds_the_server_back(self):
        proxy, size = self.start(), 96 << 20
        proxy.keep = False
        with open(world.folder / "www/sparse", "wb") as file:
            file.truncate(size)
        client = proxy.connect(WWW, 443, tls=True)
        client.send(f"GET /sparse HTTP/1.1\r\nHost: {WWW}\r\n\r\n").head()
        before = int(proxy.status()["VmRSS"][0])
        time.sleep(2)
        self.assertLess(int(proxy.status()["VmRSS"][0]) - before, 48 << 10)
        self.assertIsNone(proxy.exchange().end)
        left = size - len(client.pending)
        while left:
            left -= len(client.sock.recv(1 << 20)) or self.fail("it was cut")
        self.assertEqual(proxy.ended().end["outcome"], "complete")

    def test_dates_are_the_sandboxs_and_cookies_are_not_recorded(self):
        proxy, ahead = self.start(), 400 * 86400
        proxy.send("CLOCK", {"offset_ms": ahead * 1000})
        proxy.sync()
        began = int(time.time())
        client, peer = self.begin(proxy)
        peer.reply(
            fields=f'Date: {date(10**9)}\r\nExpires: {date(10**9 + 60)}\r\nAlt-Svc: h3=":443"\r\n'
            f"Set-Cookie: id=crumbs123; Expires={date(10**9 + 90)}; Path=/\r\n"
        )
        fields = client.answer()[1]
        now = seconds_of(fields["date"])
        self.assertTrue(began <= now - ahead <= time.time())
        self.assertEqual(fields["expires"], date(now + 60))
        self.assertEqual(fields["set-cookie"], f"id=crumbs123; Expires={date(now + 90)}; Path=/")
        self.assertNotIn("alt-svc", fields)
        recorded = dict(proxy.ended().head["headers"])["Set-Cookie"]
        self.assertEqual(recorded, fields["set-cookie"].replace("crumbs123", "redacted"))

    def test_a_pause_shows_in_no_date_or_wait(self):
        proxy = self.start(ask="show")
        client = proxy.connect(WWW).send(f"GET / HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
        exchange = proxy.held()
        proxy.send("PAUSE")
        proxy.sync()
        paused = time.time()
        time.sleep(1.1)
        proxy.decide(exchange, "allow")
        self.assertLessEqual(seconds_of(client.answer()[1]["date"]), paused)
        self.assertEqual(set(proxy.ended().waits), {0})
