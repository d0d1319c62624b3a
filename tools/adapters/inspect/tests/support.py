# SPDX-License-Identifier: GPL-2.0
"""Fixtures: a folder of the test's own, and the real pbox with a state folder in it."""

import asyncio
import contextlib
import io
import json
import logging
import os
import subprocess
import tarfile
import tempfile
import textwrap
import unittest
from pathlib import Path
from unittest import mock

from inspect_pbox.provider import PboxSandboxEnvironment as Provider

HERE = Path(__file__).resolve().parent
PBOX = HERE.parents[2] / "pbox/pbox"

logging.getLogger("inspect_pbox").addHandler(logging.NullHandler())
logging.getLogger("asyncio").setLevel(logging.ERROR)


class InFolder(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp"))).resolve()
        self.enterContext(contextlib.chdir(self.folder))
        self.enterContext(mock.patch.dict(os.environ))
        self.printed = self.enterContext(contextlib.redirect_stderr(io.StringIO()))
        os.environ.pop("INSPECT_PBOX_OPTIONS", None)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return str(path)


class WithPbox(InFolder):
    def setUp(self):
        super().setUp()
        os.environ.update(
            PATH=f"{HERE}/standin/bin:{os.environ['PATH']}",
            PBOX_REAL=str(PBOX),
            PBOX_ASKED=self.write("asked", ""),
            PBOX_STATE=str(self.folder / "state"),
        )

    async def asyncTearDown(self):
        await Provider.task_cleanup("shutdown", None, True)
        for session in self.pbox("ls"):
            self.pbox("rm", "--force", session["id"])

    def pbox(self, *words):
        output = subprocess.check_output([PBOX, *words, "--json"])
        return [json.loads(line) for line in output.splitlines()]

    def import_image(self, name):
        with tarfile.open("root.tar", "w") as archive:
            archive.add(self.write("etc/name", name), "etc/name")
        return self.pbox("image", "import", "root.tar", name)[0]["digest"]

    def asked(self):
        return [line.split() for line in Path("asked").read_text().splitlines()]

    async def start(self, config, **metadata):
        """As Inspect starts a task and a sample."""
        with mock.patch.dict(os.environ, await Provider.task_init_environment(config, metadata)):
            await Provider.task_init("startup", config)
        return await Provider.sample_init("a task", config, {**metadata, "__sample_id__": 7})

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)
