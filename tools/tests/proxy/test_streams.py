# SPDX-License-Identifier: GPL-2.0
"""TCP that is not HTTP."""

import contextlib
import random
import socket

import world
from supervisor import Case
from world import Server


class Streams(Case):
    def test_each_piece_is_asked_about(self):
        proxy = self.start(ask="show")
        for number, server in enumerate((Server(80), Server(443, "site")), 1):
            client = proxy.dial(server).send("\0one")
            url = f"{'tls' if server.certificate else 'tcp'}://{server.name}:{server.port}"
            exchange = proxy.held(number)
            self.assertEqual(exchange.shown, [("STREAM", url, b"\0one")])
            self.assertTrue(server.untouched())
            proxy.decide(exchange, "allow")
            peer = server.accept()
            self.assertEqual(peer.take(4), b"\0one")
            peer.send("reply")
            self.assertEqual(client.take(5), b"reply")
            client.send("two")
            proxy.decide(proxy.held(number, holds=2), "deny")
            for end in client, peer:
                try:
                    self.assertEqual(end.rest(), b"")
                    self.assertTrue(server.certificate, "TCP ended with no reset")
                except ConnectionResetError:
                    pass
            self.assertEqual(proxy.ended(number).end["outcome"], "denied")
            self.assertEqual((exchange.pieces, exchange.down), ([b"\0one", b"two"], b"reply"))

    def test_the_address_is_asked_about_for_each_piece(self):
        proxy, server = self.start(), Server(80)
        client = proxy.dial(server).send("\0one")
        peer = server.accept()
        self.assertEqual(peer.take(4), b"\0one")
        proxy.address = "deny"
        client.send("two")
        exchange = proxy.ended()
        self.assertEqual(exchange.end["outcome"], "denied")
        self.assertEqual(exchange.addresses, [server.addr] * 2)
        self.assertRaises(ConnectionResetError, peer.rest)

    def test_the_server_may_speak_first(self):
        proxy = self.start()
        for number, server in enumerate((Server(7000), Server(7000, "site")), 1):
            with proxy.paused():
                client = proxy.dial(server)
            peer = server.accept().send("220 ready\n")
            client.until(b"ready\n")
            client.send("GET / HTTP/1.1\r\n")
            self.assertEqual(peer.until(b"\n"), b"GET / HTTP/1.1\r\n")
            peer.send("bye").close()
            self.assertEqual(client.rest(), b"bye")
            client.close()
            exchange = proxy.ended(number)
            self.assertEqual((exchange.pieces[0], exchange.end["outcome"]), (b"", "complete"))

    def test_a_slow_client_may_still_speak_tls_and_http(self):
        for action in "show", "allow":
            proxy, server = self.start(ask=action), Server(7000)
            sock = proxy.dial(server).sock
            early = proxy.held() if action == "show" else server.accept()
            proxy.ask = "show"
            client = world.Peer(proxy.context().wrap_socket(sock, server_hostname=server.name))
            client.send(server.get())
            request = world.wait_for(
                lambda p=proxy: [e for e in list(p.exchanges.values()) if e.open["method"] == "GET"]
            )[0]
            self.assertEqual(request.open["url"], f"https://{server.name}:7000/")
            self.assertEqual(proxy.ended().end["outcome"], "cancelled")
            if action == "allow":
                self.assertEqual(early.rest(), b"")

    def test_each_direction_ends_by_itself(self):
        proxy, server, data = self.start(), Server(80), b"\0" + random.Random(2).randbytes(4 << 20)
        client = proxy.dial(server)
        world.spawn(lambda: client.send(data).sock.shutdown(socket.SHUT_WR))
        peer = server.accept()
        self.assertTrue(peer.rest() == data)
        world.spawn(lambda: peer.send(data).close())
        self.assertTrue(client.rest() == data)
        exchange = proxy.ended()
        self.assertTrue(b"".join(exchange.pieces) == data == exchange.down)
        self.assertEqual(exchange.end["outcome"], "complete")

        client = proxy.dial(server).send("\0")
        peer = server.accept()
        peer.sock.shutdown(socket.SHUT_WR)
        self.assertEqual(client.rest(), b"")
        client.send("more").close()
        self.assertEqual(peer.rest(), b"\0more")

    def test_a_flood_leaves_turns_for_others(self):
        proxy, server = self.start(), Server(7000)
        client = proxy.dial(server).send("\0")
        peer = server.accept()
        # With the Supervisor the slowest, neither socket ever makes the proxy wait.
        proxy.keep, proxy.delay = False, 0.01

        def repeat(step):
            with contextlib.suppress(OSError):
                while step():
                    pass

        world.spawn(repeat, lambda: peer.send(bytes(1 << 20)))
        world.spawn(repeat, lambda: client.sock.recv(1 << 20))
        world.wait_for(lambda: len(proxy.exchange().waits) > 50)
        self.assertEqual(proxy.curl("-m", str(world.PATIENCE), f"http://{world.SITE}/"), b"hello\n")
        proxy.delay = 0

    def test_bytes_outlive_their_sender(self):
        proxy, server = self.start(ask="show"), Server(80)
        proxy.dial(server).send("word\n").close()
        proxy.decide(proxy.held(), "allow")
        self.assertEqual(server.accept().rest(), b"word\n")

    def test_a_silent_client_that_leaves_cancels_its_hold(self):
        proxy, server = self.start(ask="show"), Server(7000)
        client = proxy.dial(server)
        self.assertEqual(proxy.held().shown[0][2], b"")
        client.close()
        self.assertEqual(proxy.ended().end["outcome"], "cancelled")

    def test_a_server_that_is_not_there_is_a_reset(self):
        proxy = self.start()
        client = proxy.connect(world.new_host()[0]).send("\0")
        self.assertRaises(ConnectionResetError, client.rest)
        self.assertIn("Connection refused", proxy.ended().end["error"])
