# SPDX-License-Identifier: GPL-2.0
"""The proxy as a process: its start, its jail and its end."""

import ctypes
import os
import socket
import struct
import subprocess
from pathlib import Path

import world
from supervisor import PROGRAM, Case

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
PTRACE_SECCOMP_GET_FILTER = 0x420C
X86_64, ALLOW = 0xC000003E, 0x7FFF0000
CALLS = {
    "read": 0, "open": 2, "mmap": 9, "socket": 41, "connect": 42, "bind": 49, "socketpair": 53,
    "clone": 56, "execve": 59, "kill": 62, "fcntl": 72, "chdir": 80, "ptrace": 101, "prctl": 157,
    "openat": 257, "linkat": 265, "unshare": 272, "io_uring_setup": 425,
}  # fmt: skip


def filter_of(pid):
    def ptrace(request, data=None):
        return world.libc.ptrace(request, pid, None, data)

    program = ctypes.create_string_buffer(8 * 4096)
    world.check(ptrace(PTRACE_SEIZE) or ptrace(PTRACE_INTERRUPT))
    os.waitpid(pid, 0)
    count = ptrace(PTRACE_SECCOMP_GET_FILTER, program)
    world.check(ptrace(PTRACE_DETACH) or count <= 0)
    return list(struct.iter_unpack("=HBBI", program.raw[: 8 * count]))


def allows(program, call, *args):
    """Runs the classic BPF that libseccomp makes."""
    data = struct.pack("=II7Q", CALLS[call], X86_64, 0, *args, *[0] * (6 - len(args)))
    at = value = 0
    while True:
        code, if_true, if_false, constant = program[at]
        at += 1
        if code == 0x06:
            return constant == ALLOW
        if code == 0x20:
            (value,) = struct.unpack_from("=I", data, constant)
        elif code == 0x54:
            value &= constant
        else:
            holds = {0x15: value == constant, 0x25: value > constant, 0x35: value >= constant}
            at += if_true if holds[code] else if_false


class Jail(Case):
    def test_it_has_nothing(self):
        proxy = self.start()
        status, own = proxy.status(), Path(f"/proc/{proxy.process.pid}")
        self.assertEqual(status["Uid"] + status["Gid"] + status["Groups"], ["65534"] * 8)
        self.assertEqual({int(v[0], 16) for n, v in status.items() if n.startswith("Cap")}, {0})
        for name, value in ("NoNewPrivs", "1"), ("Seccomp", "2"), ("Threads", "1"):
            self.assertEqual(status[name], [value])
        for name in "root", "cwd":
            self.assertTrue((own / name).samefile(proxy.spool))
        # The files of a process that cannot be dumped are root's.
        self.assertEqual((own / "mem").stat().st_uid, 0)
        self.assertRegex((own / "limits").read_text(), r"Max processes +0 +0 ")
        self.assertEqual(proxy.open_files(), {"/dev/null"})

    def test_its_filter(self):
        tcp = ("socket", socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        for recordings in None, []:
            program = filter_of(self.start(recordings=recordings).process.pid)
            self.assertTrue(allows(program, "read"))
            self.assertEqual(allows(program, *tcp), recordings is None)
            self.assertEqual(allows(program, "connect"), recordings is None)
            for call in (
                ("socket", socket.AF_UNIX, socket.SOCK_STREAM),
                ("socket", socket.AF_NETLINK, socket.SOCK_RAW),
                ("openat", 0, 0, os.O_RDONLY),
                ("mmap", 0, 4096, 7),
                ("fcntl", 3, 8),
                *zip(("open", "bind", "socketpair", "clone", "execve", "kill"), strict=True),
                *zip(("chdir", "ptrace", "prctl", "linkat", "unshare"), strict=True),
                ("io_uring_setup",),
            ):
                self.assertFalse(allows(program, *call), call)

    def test_bad_settings_are_reported(self):
        self.assertIn("site.key has no certificate", self.start(roots="site.key").error)
        self.assertIn("KEY", self.start(secrets=[("KEY", "p" * 20, "a.test", b"short")]).error)

    def test_it_is_no_command(self):
        result = subprocess.run([PROGRAM], capture_output=True, check=False)
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"part of pbox", result.stderr)

    def test_it_dies_with_its_parent(self):
        started = []
        world.spawn(lambda: started.append(self.start())).join()
        self.assertEqual(started[0].process.wait(world.PATIENCE), -9)
        started[0].reader.join()
        started[0].channel.close()

    def test_it_ends_its_exchanges_when_the_channel_closes(self):
        proxy, server = self.start(ask="show"), world.Server()
        client = proxy.dial(server).send(server.get())
        proxy.held()
        proxy.stop()
        self.assertEqual((proxy.ended().end["outcome"], client.rest()), ("cancelled", b""))
        self.assertTrue(server.untouched())
