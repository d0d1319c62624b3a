# SPDX-License-Identifier: GPL-2.0
"""Starting a compose file's services.  At Tier 0 they share the test's folder."""

import asyncio
import os
import socket
from pathlib import Path

from inspect_pbox.sandbox import ServiceError
from support import Provider, WithPbox


class Services(WithPbox):
    async def asyncSetUp(self):
        self.digest = self.import_image("base")

    async def up(self, **services):
        lines = [
            f"  {name}: {{image: base, working_dir: {self.folder}, {keys}}}"
            for name, keys in services.items()
        ]
        return await self.start(self.write("compose.yaml", "\n".join(["services:", *lines])))

    async def test_order(self):
        boxes = await self.up(
            web="command: sh -c 'cat ready done >seen; sleep 600',"
            " healthcheck: {test: test -s seen, start_interval: 20ms},"
            " depends_on: {db: {condition: service_healthy},"
            " job: {condition: service_completed_successfully}}",
            db="command: sh -c 'until rm probed; do sleep 0.02; done; echo db >ready; sleep 600',"
            " healthcheck: {test: touch probed; test -s ready, start_interval: 20ms}",
            job="command: sh -c 'sleep 0.3; echo job >done'",
            main="x-default: true",
        )
        self.assertEqual((next(iter(boxes)), len(boxes)), ("main", 4))
        self.assertEqual(await boxes["main"].read_file("seen"), "db\njob\n")
        await Provider.sample_cleanup("", None, boxes, False)
        self.assertEqual(self.pbox("ls"), [])

    async def test_each_sample_has_its_own_network(self):
        for _ in range(2):
            await self.up(default="", peer="")
        networks = [word for words in self.asked() for word in words if "--network=" in word]
        self.assertEqual([networks.index(each) for each in networks], [0, 0, 2, 2])
        self.assertLessEqual({"--alias=peer", f"--image={self.digest}"}, set(self.asked()[1]))

    async def test_a_closed_network_is_told_once(self):
        with self.assertLogs("inspect_pbox") as logs:
            await self.up(default="")
            await self.up(default="")
        self.assertEqual(len(logs.output), 1)
        self.assertIn("will be rejected", logs.output[0])

    async def test_the_operators_options_win(self):
        os.environ["INSPECT_PBOX_OPTIONS"] = "--hold-timeout=1m"
        with self.assertNoLogs("inspect_pbox"):
            await self.up(default="")
        timeouts = [word for word in self.asked()[0] if "--hold-timeout" in word]
        self.assertEqual(timeouts[-1], "--hold-timeout=1m")

    async def test_a_failure_says_why_and_leaves_nothing(self):
        never = "healthcheck: {test: 'false', start_interval: 20ms}"
        for keys, wanted in {
            "healthcheck: {test: echo ill; false, interval: 10ms}": "is not healthy: .* 1: 'ill",
            f"command: sh -c 'echo broke; exit 3', {never}": "failed: exit status 3: 'broke",
            f"command: no-such, restart: always, {never}": "failed: cannot run 'no-such'",
            "user: no-such": "failed: --user: no 'no-such'",
            "user: no-such, command: sleep 600": "failed: --user: no 'no-such'",
            "x-pbox: {colour: red}": "cannot be made: .*colour",
        }.items():
            with self.subTest(keys), self.assertRaisesRegex(ServiceError, f"'bad' {wanted}"):
                await self.up(default="", bad=keys)
            self.assertEqual(self.pbox("ls"), [])

    async def test_an_interrupted_start_leaves_nothing(self):
        starting = asyncio.create_task(self.up(default="healthcheck: {test: touch began; false}"))
        await self.until(Path("began").exists)
        starting.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await starting
        self.assertEqual(self.pbox("ls"), [])

    async def test_restarts(self):
        with self.assertRaisesRegex(ServiceError, "'job' failed: exit status 1"):
            await self.up(
                default="depends_on: {job: {condition: service_completed_successfully}}",
                job="command: sh -c 'printf x >>limited; false', restart: on-failure:2",
            )
        self.assertEqual(Path("limited").read_text(), "xxx")
        runs = Path(self.write("runs", ""))
        await self.up(default="command: sh -c 'printf x >>runs', restart: always")
        await self.until(lambda: len(runs.read_text()) > 1)

    async def test_a_terminal_with_open_input(self):
        status = Path(self.write("status", ""))
        self.write("script", "test -t 0 && timeout --foreground 0.3 cat; echo $? >status")
        await self.up(default="command: sh script, tty: true, stdin_open: true")
        await self.until(status.read_text)
        self.assertEqual(status.read_text(), "124\n")

    async def test_files_folders_and_ports(self):
        self.write("source", "text")
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        port = server.getsockname()[1]
        boxes = await self.up(
            default=f"volumes: ['./source:{self.folder}/a/copy:ro', {self.folder}/b/c],"
            f" ports: [{port}]"
        )
        self.assertEqual(Path("a/copy").read_text(), "text")
        self.assertEqual(os.listdir("b/c"), [])
        fields = (await boxes["default"].connection(user="u")).fields
        self.assertIn(f"pbox shell --user=u {boxes['default'].session}", fields["command"])
        host_port = fields["ports"][0]["mappings"][0]["host_port"]
        with (
            socket.create_connection(("127.0.0.1", host_port)) as client,
            server.accept()[0] as end,
        ):
            client.send(b"!")
            self.assertEqual(end.recv(1), b"!")
