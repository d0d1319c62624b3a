# SPDX-License-Identifier: GPL-2.0
"""Images, with the real Podman in a store of the test's own.  Nothing is pulled."""

import os
import shutil
import subprocess
from pathlib import Path

from inspect_pbox.images import ImageError, Images
from inspect_pbox.plan import Build, ImageSource
from support import WithPbox

PODMAN = """\
    #!/bin/sh
    [ "$1" != pull ] || {{ echo "$*" >>{0}/pulls; echo 'no registry here' >&2; exit 125; }}
    exec {1} --root {0}/podman --runroot {0}/run --tmpdir {0}/tmp --storage-driver vfs \\
        --events-backend none --cgroup-manager cgroupfs "$@"
"""


class Sources(WithPbox):
    def setUp(self):
        super().setUp()
        os.chmod(
            self.write("bin/podman", PODMAN.format(self.folder, shutil.which("podman"))), 0o755
        )
        os.environ["PATH"] = f"{self.folder}/bin:{os.environ['PATH']}"

    def dockerfile(self, word):
        self.write("c/file", "")
        return Path(self.write("c/Dockerfile", f'FROM scratch\nCOPY file /\nCMD ["{word}"]'))

    async def test_the_store_comes_first(self):
        digest = self.import_image("localhost/mine:latest")
        for name in ("mine", "mine:latest", "localhost/mine", digest, digest[7:19]):
            self.assertEqual((await Images().get(ImageSource(name))).digest, digest)
        self.assertFalse(Path("podman").exists())

    async def test_a_build_is_made_once_a_run(self):
        source = ImageSource(build=Build(self.folder / "c", self.dockerfile("first")))
        images = Images()
        self.assertEqual((await images.get(source)).command, ["first"])
        self.dockerfile("second")
        self.assertEqual((await images.get(source)).command, ["first"])
        self.assertEqual((await Images().get(source)).command, ["second"])

    async def test_podmans_newer_image_replaces_its_import(self):
        for word in ("first", "second"):
            subprocess.check_output(
                ["podman", "build", "-qt", "theirs", self.dockerfile(word).parent]
            )
            self.assertEqual((await Images().get(ImageSource("theirs"))).command, [word])

    async def test_failures(self):
        broken = Path(self.write("c/Dockerfile", "FROM scratch\nCOPY absent /"))
        for source, wanted in {
            ImageSource(build=Build(broken.parent, broken)): "(?s)cannot build .*absent",
            ImageSource("--all"): "neither a file nor an image",
            ImageSource("local", pull="never"): "not to be pulled",
            ImageSource("team/tool:1"): "no registry here",
            ImageSource("registry.invalid/tool"): "no registry here",
        }.items():
            with self.subTest(wanted), self.assertRaisesRegex(ImageError, wanted):
                await Images().get(source)
        self.assertEqual(
            Path("pulls").read_text().split()[2::3],
            ["docker://docker.io/team/tool:1", "docker://registry.invalid/tool"],
        )
