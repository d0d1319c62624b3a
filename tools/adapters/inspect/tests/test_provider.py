# SPDX-License-Identifier: GPL-2.0
"""Commands, files and cleaning up, with the real pbox at Tier 0."""

import asyncio
import contextlib
import io
import os
import signal
from pathlib import Path

from inspect_ai.log import transcript
from inspect_ai.util import OutputLimitExceededError, SandboxUnavailableError

from inspect_pbox.pbox import PboxError
from support import Provider, WithPbox


class OneSandbox(WithPbox):
    async def asyncSetUp(self):
        self.config = self.write("pbox.yaml", f"tier: 0\ncwd: {self.folder}\nenv: {{A: file}}")
        self.boxes = await self.start(self.config)
        self.box = self.boxes["default"]

    async def shell(self, line, **options):
        result = await self.box.exec(["sh", "-c", line], **options)
        return result.success, result.returncode, result.stdout, result.stderr

    async def expect_unavailable(self):
        for call in (
            self.box.exec(["true"]),
            self.box.read_file("f"),
            self.box.write_file("f", ""),
        ):
            with self.assertRaises(SandboxUnavailableError):
                await call
        with self.assertRaises(ConnectionError):
            await self.box.connection()

    async def test_exec(self):
        os.mkdir("sub")
        self.assertEqual(
            await self.shell("cat; echo $A $B $PWD >&2", input="é", env={"B": "-b"}, cwd="sub"),
            (True, 0, "é", f"file -b {self.folder}/sub\n"),
        )
        self.assertEqual(await self.shell(r"printf '\377'"), (True, 0, "\ufffd", ""))
        self.assertEqual((await self.shell("id -un", user="nobody", cwd="/"))[2], "nobody\n")

    async def test_a_commands_status_is_never_taken_for_pboxs(self):
        for status in (124, 125, 126, 127, 137):
            self.assertEqual(
                await self.shell(f"exit {status}", timeout=600), (False, status, "", "")
            )
        self.assertEqual(await self.shell("kill $$"), (False, 143, "", ""))

    async def test_commands_that_cannot_run(self):
        self.assertEqual((await self.box.exec(["--no-such"])).returncode, 127)
        with self.assertRaises(PermissionError):
            await self.box.exec(["/etc/passwd"])
        for line, options, wanted in (
            ("true", {"user": "no-such"}, "no-such"),
            ("true", {"cwd": "/no-such"}, "no-such"),
            ("#" * 200_000, {}, "too long"),
        ):
            _, status, _, stderr = await self.shell(line, **options)
            self.assertEqual(status, 126)
            self.assertIn(wanted, stderr)

    async def test_a_time_out_keeps_the_output(self):
        with self.assertRaises(TimeoutError) as caught:
            await self.shell("echo so far; sleep 600", timeout=1)
        self.assertEqual(caught.exception.truncated_output, "so far\n")

    async def test_only_inspect_interrupts_a_command(self):
        running = asyncio.create_task(self.shell("touch began; sleep 600"))
        await self.until(Path("began").exists)
        (client,) = Path("/proc/thread-self/children").read_text().split()
        self.assertNotEqual(os.getpgid(int(client)), os.getpgid(0))
        running.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await running
        self.assertEqual(self.pbox("status", self.box.session)[0]["running"], [])

    async def test_long_output_keeps_its_end(self):
        result = await self.box.exec(["cat"], input=b"x" * (3 << 20) + b"end")
        self.assertEqual((len(result.stdout), result.stdout[-4:]), (1 << 20, "xend"))

    async def test_files(self):
        await self.box.write_file("-a/b:c", "é\r\n")
        self.assertEqual(await self.box.read_file(f"{self.folder}/-a/b:c"), "é\r\n")
        await self.box.write_file("most", b"\xff" * (4 << 20))
        self.assertEqual(await self.box.read_file("most", text=False), b"\xff" * (4 << 20))
        await self.box.write_file("more", bytes((4 << 20) + 1))
        for name, error in {
            "most": UnicodeDecodeError,
            "more": OutputLimitExceededError,
            "none": FileNotFoundError,
            "most/none": FileNotFoundError,
            "-a": IsADirectoryError,
            "": IsADirectoryError,
        }.items():
            with self.subTest(name), self.assertRaises(error):
                await self.box.read_file(name)
        with self.assertRaises(IsADirectoryError) as caught:
            await self.box.write_file("-a", bytes(1 << 20))
        self.assertEqual(caught.exception.filename, "-a")

    async def test_a_session_that_ends_is_unavailable(self):
        (session,) = self.pbox("ls")
        running = asyncio.create_task(self.shell("touch began; sleep 600"))
        await self.until(Path("began").exists)
        self.pbox("stop", session["id"])
        with self.assertRaises(SandboxUnavailableError):
            await running
        await self.expect_unavailable()
        self.pbox("rm", session["id"])
        await self.expect_unavailable()
        self.pbox("create", "--tier=0", f"--name={session['name']}")
        await self.expect_unavailable()

    async def test_a_dead_supervisor_is_reported_and_cleared(self):
        os.kill(self.pbox("ls")[0]["pid"], signal.SIGKILL)
        await self.until(lambda: self.pbox("ls")[0]["state"] == "dead")
        await self.expect_unavailable()
        with self.assertLogs("inspect_pbox") as logs:
            await Provider.sample_cleanup("", self.config, self.boxes, False)
        self.assertIn("seal", logs.output[0])
        self.assertEqual(self.pbox("ls"), [])

    async def test_the_log_leads_to_sealed_evidence(self):
        self.assertEqual(self.pbox("ls")[0]["labels"]["inspect.sample"], "7")
        await Provider.sample_cleanup("", self.config, self.boxes, True)
        self.assertEqual(self.pbox("ls"), [])
        source, note = transcript().notes[-1]
        self.assertEqual((source, note["session"]), ("pbox", self.box.session))
        self.pbox("verify", note["evidence"])

    async def test_the_end_of_the_run_removes_what_is_left(self):
        await Provider.task_cleanup("shutdown", self.config, True)
        self.assertEqual(self.pbox("ls"), [])

    async def test_kept_sandboxes_are_removed_from_the_command_line(self):
        second = (await self.start(self.config))["default"]
        self.pbox("create", "--tier=0", "--name=bystander")
        await Provider.task_cleanup("shutdown", self.config, False)
        self.assertIn(f"pbox shell {second.session}", self.printed.getvalue())
        with self.assertRaisesRegex(PboxError, "no sandbox 'bystander'"):
            await Provider.cli_cleanup("bystander")
        with contextlib.redirect_stdout(io.StringIO()):
            await Provider.cli_cleanup(second.session)
            self.assertEqual(self.pbox("ls")[0]["id"], self.box.session)
            self.assertEqual(len(self.pbox("ls")), 2)
            await Provider.cli_cleanup(None)
        self.assertEqual([session["name"] for session in self.pbox("ls")], ["bystander"])
