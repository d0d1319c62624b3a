# SPDX-License-Identifier: GPL-2.0
"""DNS and certificates."""

import contextlib
import ipaddress
import socket
import ssl
import struct
import subprocess
import time

import world
from supervisor import Case
from world import Server

WWW = "www.example.test"


def query(name, qtype=1):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, qtype, 1)


def result(answer):
    return answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else None


def ask(packet, server="203.0.113.9"):
    family = socket.AF_INET6 if ":" in server else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.settimeout(world.PATIENCE)
        sock.bind(("::1" if ":" in server else "127.0.0.1", 0))
        sock.connect((server, 53))
        sock.send(packet)
        return result(sock.recv(512))


class Lookups(Case):
    def test_any_server_gives_the_same_address_and_nothing_goes_out(self):
        proxy, name = self.start(), "unheard.example.test"
        code, addr = ask(query(name))
        self.assertEqual(code, 0)
        self.assertIn(ipaddress.ip_address(addr), ipaddress.ip_network("198.18.0.0/15"))
        self.assertEqual(ask(query(name.upper()), "2001:db8:9::9"), (0, addr))
        self.assertEqual(ask(query(name, 28)), (0, None))
        self.assertEqual(ask(query("a b.test")), (5, None))
        framed = struct.pack(">H", len(query(name))) + query(name)
        client = proxy.connect("203.0.113.9", 53).send(framed * 2)
        for _ in range(2):
            self.assertEqual(result(client.take(int.from_bytes(client.take(2)))), (0, addr))
        world.wait_for(lambda: len(proxy.lookups) == 6)
        seen = [(lookup["name"], lookup["qtype"], lookup.get("addr")) for lookup in proxy.lookups]
        self.assertEqual(seen[1:4], [(name, 1, addr), (name, 28, None), ("a?b.test", 1, None)])
        self.assertNotIn(name, world.asked)

    def test_what_is_no_query_is_reported(self):
        proxy, cut = self.start(), query(WWW)[:-1]
        self.assertEqual(ask(cut), (1, None))
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.sendto(b"short", ("203.0.113.9", 53))
        client = proxy.connect("203.0.113.9", 53).send(struct.pack(">H", len(cut)) + cut)
        self.assertEqual(result(client.take(14)[2:]), (1, None))
        refusals = [proxy.refusal() for _ in range(3)]
        self.assertEqual({(r["reason"], r["port"]) for r in refusals}, {("malformed", 53)})
        self.assertEqual(sorted(r["connection"] for r in refusals), [0, 0, 2])

    def test_searches_that_their_clients_left_are_limited(self):
        proxy = self.start()
        for number in range(1, 2048):
            host = f"n{number}.{world.UNANSWERED}"
            client = proxy.connect(host).send(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n")
            world.wait_for(lambda n=number: proxy.exchange(n).decided)
            proxy.sync()
            client.close()
            if "too many names" in proxy.ended(number).end.get("error", ""):
                break
        self.assertTrue(512 < number < 2047, number)

    def test_addresses_never_change_between_versions(self):
        self.start()
        self.assertEqual(ask(query(WWW)), (0, "198.19.15.138"))

    def test_names_get_addresses_of_their_own_until_the_table_is_full(self):
        proxy = self.start()
        proxy.keep = False
        queries = [query(f"n{number}.test") for number in range(32769)] + [query("n0.test")]
        client = proxy.connect("203.0.113.9", 53)
        world.spawn(client.send, b"".join(struct.pack(">H", len(q)) + q for q in queries))
        with client.sock.makefile("rb") as file:
            results = [result(file.read(int.from_bytes(file.read(2)))) for _ in queries]
        self.assertEqual(len(set(results[:-2])), 32768)
        self.assertEqual(results[-2:], [(2, None), results[0]])

    def test_an_address_that_was_never_given_is_refused(self):
        proxy = self.start()
        with self.assertRaises(ConnectionResetError):
            proxy.connect("198.18.7.7").rest()
        self.assertEqual(proxy.refusal()["reason"], "unassigned")


class Certificates(Case):
    def test_they_satisfy_a_strict_verifier_at_any_date(self):
        proxy, long_name = self.start(), "x" * 63 + ".example.test"
        text = subprocess.check_output(["openssl", "x509", "-text", "-in", proxy.ca], text=True)
        self.assertNotRegex(text.split("-----")[0].lower(), "pbox|sandbox|proxy|eval")
        for when, host in (
            (60, WWW),
            (int(time.time()), long_name),
            (7258118400, WWW),
            (10**9, "2001:db8::7"),
        ):
            proxy.send("CLOCK", {"offset_ms": int((when - time.time()) * 1000)})
            proxy.sync()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            context.set_alpn_protocols(["h2", "http/1.1"])
            with context.wrap_socket(proxy.connect(host, 443).sock, server_hostname=host) as sock:
                leaf = ssl.DER_cert_to_PEM_cert(sock.getpeercert(True))
                self.assertEqual(sock.selected_alpn_protocol(), "http/1.1")
            check = "-verify_ip" if ":" in host else "-verify_hostname"
            command = f"openssl verify -x509_strict -purpose sslserver -attime {when}"
            arguments = [*command.split(), check, host, "-trusted", proxy.ca]
            subprocess.check_output(arguments, input=leaf.encode())

    def test_the_hosts_roots_are_trusted_by_the_real_clock(self):
        proxy, server = self.start(roots=None), Server(443, "host")
        proxy.send("CLOCK", {"offset_ms": 3600 * 1000})
        client = proxy.dial(server).send(server.get())
        server.accept().serve()
        self.assertEqual(client.answer()[0], 200)

    def test_an_unverified_server_gets_nothing(self):
        proxy = self.start()
        upgrade = (
            "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
        )
        for fields in "", upgrade:
            stranger, misnamed = Server(443, "stranger"), Server(443, "site")
            misnamed.name = "a." + misnamed.name
            world.names[misnamed.name] = [misnamed.addr]
            for server, why in (stranger, b"self-signed"), (misnamed, b"match"):
                client = proxy.dial(server).send(server.get("/", fields))
                status, _, body = self.refused_by(server, client)
                self.assertEqual(status, 502)
                self.assertIn(why, body)

    def refused_by(self, server, client):
        with contextlib.suppress(ssl.SSLError, ConnectionError):
            self.assertEqual(server.accept().rest(), b"")
        return client.answer()
