# SPDX-License-Identifier: GPL-2.0
"""What lies outside the sandbox: a name server, nginx, and servers that follow a test's script.

It is the runner's own network namespace, in which 192.0.2.0/24 and 2001:db8::/64 are local.
"""

import contextlib
import ctypes
import itertools
import os
import select
import socket
import ssl
import struct
import subprocess
import tempfile
import threading
import time
from pathlib import Path

CLONE_NEWNET = 0x40000000
PATIENCE = 60
SITE = "192.0.2.2"
UNANSWERED = "unanswered.test"
NGINX = """
daemon off; master_process off; user root; pid {0}/nginx.pid; error_log {0}/error.log;
events {{}}
http {{
    large_client_header_buffers 4 64k;
    access_log off; client_body_temp_path {0}/bodies; client_max_body_size 0;
    ssl_certificate {0}/site.pem; ssl_certificate_key {0}/site.key; root {0}/www;
    server {{
        listen 192.0.2.2:80; listen 192.0.2.2:443 ssl http2; listen [2001:db8::2]:443 ssl http2;
        location = /about {{ return 200 "$server_protocol $connection $host $ssl_server_name"; }}
        location = /echo {{ return 200 "$request_method $content_length $http_x_a $http_cookie"; }}
        location /small/ {{ client_max_body_size 1k; }}
        location /put/ {{ dav_methods PUT; create_full_put_path on; }}
    }}
    server {{
        listen 192.0.2.4:80; listen 192.0.2.4:443 ssl http2;
        keepalive_timeout 100ms; return 200 "$connection";
    }}
    server {{
        listen 192.0.2.5:80; listen 192.0.2.5:443 ssl http2;
        keepalive_requests 2;
    }}
}}
"""

libc = ctypes.CDLL(None, use_errno=True)
namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
folder = Path(tempfile.mkdtemp(prefix="pbox-proxy-test."))
names = {
    "www.example.test": [SITE],
    "six.example.test": ["2001:db8::2"],
    "brief.example.test": ["192.0.2.4"],
    "twice.example.test": ["192.0.2.5"],
}
asked = []
numbers = itertools.count(60)


def check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def route_locally(*ranges):
    script = "link set lo up\n" + "".join(f"route add local {r} dev lo\n" for r in ranges)
    subprocess.run(["ip", "-batch", "-"], input=script.encode(), check=True)


def enter_sandbox():
    """Moves this thread to a new namespace, in which every address is local."""
    check(libc.unshare(CLONE_NEWNET))
    route_locally("0.0.0.0/0", "::/0")


@contextlib.contextmanager
def outside():
    inside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    check(libc.setns(namespace, CLONE_NEWNET))
    try:
        yield
    finally:
        check(libc.setns(inside, CLONE_NEWNET))
        os.close(inside)


def spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def wait_for(condition):
    limit, nap = time.monotonic() + PATIENCE, 0.0005
    while not (result := condition()):
        assert time.monotonic() < limit, "it never happened"
        time.sleep(nap)
        nap = min(2 * nap, 0.05)
    return result


def connections_to(addr):
    with outside():
        return subprocess.check_output(["ss", "-Htn", "state", "established", "dst", addr])


def serve_names(sock):
    while True:
        query, peer = sock.recvfrom(512)
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
            at += 1 + query[at]
        name, qtype = ".".join(labels), query[at + 2]
        asked.append(name)
        if name.endswith(UNANSWERED):
            continue
        family = socket.AF_INET if qtype == 1 else socket.AF_INET6
        texts = [text for text in names.get(name, []) if (":" in text) != (qtype == 1)]
        found = [socket.inet_pton(family, text) for text in texts]
        head = struct.pack(">5H", 0x8180 if name in names else 0x8183, 1, len(found), 0, 0)
        records = [struct.pack(">3HIH", 0xC00C, qtype, 1, 60, len(a)) + a for a in found]
        sock.sendto(query[:2] + head + query[12 : at + 5] + b"".join(records), peer)


def make_certificate(name, alternatives):
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 "
        f"-subj /CN={name} -addext subjectAltName={alternatives} -keyout {name}.key -out {name}.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def replace_file(path, text):
    own = folder / Path(path).name
    own.write_text(text)
    subprocess.run(["mount", "--bind", own, path], check=True)


@contextlib.contextmanager
def made():
    route_locally("192.0.2.0/24")
    subprocess.run(["ip", "address", "add", "2001:db8::2/128", "dev", "lo"], check=True)
    make_certificate("site", f"DNS:*.example.test,IP:{SITE}")
    make_certificate("host", "DNS:*.example.test")
    make_certificate("stranger", "DNS:*.example.test")
    # Inside, this address is the proxy's.
    replace_file("/etc/resolv.conf", "nameserver 192.0.2.53\nsearch example.test\n")
    replace_file("/etc/hosts", "127.0.0.1 localhost\n")
    bundle = Path("/etc/ssl/certs/ca-certificates.crt")
    replace_file(bundle, bundle.read_text() + (folder / "host.pem").read_text())
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("192.0.2.53", 53))
    spawn(serve_names, resolver)

    (folder / "www").mkdir()
    (folder / "www/index.html").write_text("hello\n")
    (folder / "nginx.conf").write_text(NGINX.format(folder))
    nginx = subprocess.Popen(["nginx", "-e", folder / "error.log", "-c", folder / "nginx.conf"])
    try:
        wait_for((folder / "nginx.pid").exists)
        yield
    finally:
        nginx.terminate()
        nginx.wait()
        subprocess.run(["rm", "-rf", folder], check=True)


def server_context(certificate="site"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{certificate}.pem", folder / f"{certificate}.key")
    return context


def new_host():
    """A name, and its address, that no other test uses."""
    number = next(numbers)
    name, addr = f"h{number}.example.test", f"192.0.2.{number}"
    names[name] = [addr]
    return name, addr


class Peer:
    """One end of a connection."""

    def __init__(self, sock):
        sock.settimeout(PATIENCE)
        self.sock, self.pending = sock, b""

    def send(self, data):
        self.sock.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def more(self):
        data = self.sock.recv(1 << 20)
        self.pending += data
        return data

    def take(self, count):
        while len(self.pending) < count:
            if not self.more():
                raise EOFError(self.pending[:200])
        data, self.pending = self.pending[:count], self.pending[count:]
        return data

    def until(self, end):
        while end not in self.pending:
            if not self.more():
                raise EOFError(self.pending[:200])
        return self.take(self.pending.index(end) + len(end))

    def rest(self):
        while self.more():
            pass
        return self.take(len(self.pending))

    def head(self):
        """The first line, the fields by their names in lower case, and all of it as it came."""
        raw = self.until(b"\r\n\r\n")
        first, *lines = raw.decode("latin-1").split("\r\n")[:-2]
        pairs = (line.split(":", 1) for line in lines)
        return first, {name.lower(): value.strip() for name, value in pairs}, raw

    def request(self):
        _, fields, raw = self.head()
        return raw + self.take(int(fields.get("content-length", 0)))

    def answer(self):
        first, fields, _ = self.head()
        status, body = int(first.split()[1]), b""
        if status in (100, 101, 204, 304):
            return status, fields, body
        if "transfer-encoding" not in fields:
            length = fields.get("content-length")
            return status, fields, self.take(int(length)) if length else self.rest()
        while size := int(self.until(b"\r\n"), 16):
            body += self.take(size + 2)[:-2]
        self.take(2)
        return status, fields, body

    def reply(self, body=b"ok", fields="", status="200 OK"):
        head = f"HTTP/1.1 {status}\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
        return self.send(head.encode("latin-1") + body)

    def serve(self):
        self.request()
        return self.reply()

    def close(self):
        self.sock.close()


class Server:
    """A listener on a host of its own, whose connections the test takes one by one."""

    def __init__(self, port=80, certificate=None):
        self.name, self.addr = new_host()
        self.port, self.certificate = port, certificate
        with outside():
            self.listener = socket.create_server((self.addr, port))

    def accept(self):
        self.listener.settimeout(PATIENCE)
        sock, _ = self.listener.accept()
        sock.settimeout(PATIENCE)
        if self.certificate:
            sock = server_context(self.certificate).wrap_socket(sock, server_side=True)
        return Peer(sock)

    def untouched(self):
        waiting = select.poll()
        waiting.register(self.listener)
        return not waiting.poll(0)

    def unread(self):
        return b"" if self.untouched() else self.accept().rest()

    def get(self, target="/", fields=""):
        return f"GET {target} HTTP/1.1\r\nHost: {self.name}\r\n{fields}\r\n"
