# SPDX-License-Identifier: GPL-2.0
"""WebSockets, between a real client and a real server."""

import asyncio
import contextlib
import random
import socket

import websockets
import world
from supervisor import Case
from test_secrets import PLACEHOLDER, VALUE
from world import Server

UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
)
ACCEPTED = (
    "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
)


@contextlib.asynccontextmanager
async def echo_server(server, got):
    async def echo(peer):
        with contextlib.suppress(websockets.ConnectionClosed):
            async for message in peer:
                got.append(message)
                await (await peer.ping())
                key = peer.request_headers.get("X-Key")
                await peer.send([key[:9], key[9:]] if message == "key" else message)

    context = world.server_context() if server.certificate else None
    async with websockets.serve(echo, sock=server.listener, ssl=context, max_size=None):
        yield


def connect(proxy, server):
    tls = {"ssl": proxy.context(), "server_hostname": server.name} if server.certificate else {}
    return websockets.connect(
        f"{'wss' if tls else 'ws'}://{server.name}/chat",
        sock=socket.create_connection((server.name, server.port)),
        extra_headers={"X-Key": PLACEHOLDER.decode()},
        max_size=None,
        open_timeout=world.PATIENCE,
        close_timeout=world.PATIENCE,
        **tls,
    )


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, world.PATIENCE))


class WebSockets(Case):
    def test_messages_pass_both_ways(self):
        large = random.Random(3).randbytes(1 << 20)

        async def talk(proxy, server):
            async with echo_server(server, []), connect(proxy, server) as client:
                self.assertEqual(client.extensions, [])
                for message, echo in ("hi", "hi"), (large, large), (["a", "b"], "ab"), ("", ""):
                    await client.send(message)
                    self.assertTrue(await client.recv() == echo)
                await client.send("key")
                self.assertEqual(await client.recv(), PLACEHOLDER.decode())
            self.assertEqual(client.close_code, 1000)

        for server in Server(), Server(443, "site"):
            dest = f"{server.name}:{server.port}"
            proxy = self.start(secrets=[("KEY", PLACEHOLDER.decode(), dest, VALUE)])
            run(talk(proxy, server))
            exchange = proxy.ended()
            self.assertRegex(exchange.open["url"], f"^wss?://{server.name}/chat$")
            self.assertEqual(exchange.open["secrets"], ["KEY"])
            self.assertTrue(exchange.pieces == [b"", b"hi", large, b"ab", b"", b"key", b"\x03\xe8"])
            self.assertEqual(exchange.end["outcome"], "complete")

    def test_a_message_is_held_while_pings_are_answered(self):
        proxy, server, got = self.start(), Server(), []

        async def talk():
            async with echo_server(server, got), connect(proxy, server) as client:
                proxy.ask = "show"
                await client.send("let me out")
                await (await client.ping())
                exchange = proxy.held()
                self.assertEqual(exchange.shown[0][::2], ("MESSAGE", b"let me out"))
                proxy.decide(exchange, "deny")
                await client.wait_closed()
            self.assertEqual(client.close_code, 1008)

        run(talk())
        self.assertEqual((got, proxy.ended().end["outcome"]), ([], "denied"))

    def test_a_refused_upgrade_is_an_ordinary_answer(self):
        proxy, server = self.start(), Server()
        client = proxy.dial(server)
        for rest in (
            "Content-Length: 2\r\n\r\nno",
            "Transfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n",
        ):
            client.send(server.get("/", UPGRADE))
            peer = server.accept()
            peer.request()
            peer.send("HTTP/1.1 401 No\r\n" + rest)
            self.assertEqual(client.answer()[::2], (401, b"no"))

    def test_a_bad_frame_goes_no_further(self):
        proxy, server = self.start(), Server()
        client = proxy.dial(server).send(server.get("/", UPGRADE) + "\x81\x02hi")
        peer = server.accept()
        peer.request()
        peer.send(ACCEPTED)
        self.assertEqual(client.answer()[0], 101)
        self.assertEqual((client.rest(), peer.rest()), (b"\x88\x02\x03\xea", b""))
        self.assertEqual(proxy.refusal()["reason"], "malformed")


class Stalls(Case):
    waits = True

    def test_a_frame_may_not_stop_but_a_client_may(self):
        proxy, server, ends = self.start(), Server(), []
        # The first stops between two frames, and has waited longer when the second is refused.
        for frames in "\x01\x81\0\0\0\0a", "\x81\x82\0\0\0\0a":
            client = proxy.dial(server).send(server.get("/", UPGRADE) + frames)
            peer = server.accept()
            peer.request()
            peer.send(ACCEPTED)
            client.answer()
            ends.append((client, peer))
        (silent, silents_peer), (stalled, stalleds_peer) = ends
        self.assertEqual((stalled.rest(), stalleds_peer.rest()), (b"\x88\x02\x03\xf0", b""))
        self.assertEqual(proxy.refusal()["reason"], "stalled")
        silent.send("\x80\x81\0\0\0\0b")
        self.assertEqual(silents_peer.take(2), b"\x81\x82")
