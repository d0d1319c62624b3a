# SPDX-License-Identifier: GPL-2.0
"""What each configuration becomes, and what is refused."""

import math
import os
from pathlib import Path

import tomllib
from inspect_ai.util import REGISTRY, ComposeConfig

from inspect_pbox.background import command_line
from inspect_pbox.config import DEFAULT_IMAGE, Config
from inspect_pbox.document import ConfigError
from inspect_pbox.images import Image
from inspect_pbox.options import overlay
from inspect_pbox.plan import Build, Healthcheck, ImageSource
from inspect_pbox.variables import Variables
from support import HERE, InFolder, Provider


class Kinds(InFolder):
    def test_the_entry_point_registers_the_provider(self):
        project = tomllib.loads((HERE.parent / "pyproject.toml").read_text())["project"]
        self.assertEqual(
            project["entry-points"]["inspect_ai"], {"inspect_pbox": Provider.__module__}
        )
        self.assertIs(REGISTRY["pbox"], Provider)

    def test_files_are_found_in_order(self):
        self.assertEqual(Config(None, {}).images(), [ImageSource(DEFAULT_IMAGE)])
        dockerfile = Path(self.write("Dockerfile", ""))
        self.assertEqual(Config(None, {}).images()[0].build, Build(self.folder, dockerfile))
        self.assertIn("--net=off", Config(None, {}).plan().services[0].options)
        self.write("docker-compose.yml", "services: {default: {image: composed}}")
        self.assertEqual(Config(None, {}).images(), [ImageSource("composed")])
        self.write("pbox.yaml", "image: own")
        self.assertEqual(Config(None, {}).images(), [ImageSource("own")])

    def test_an_image_is_told_from_the_folder_that_inspect_puts_before_it(self):
        given = f"{self.folder}/team/tools:3"
        self.assertEqual(Config(given, {}).images(), [ImageSource("team/tools:3")])
        os.chdir("/")
        self.assertEqual(Config(given, {}).images(), [ImageSource("team/tools:3")])

    def test_a_missing_file_is_no_image(self):
        for name in ("compose.yaml", "web.Dockerfile", "/elsewhere/thing"):
            with self.subTest(name), self.assertRaisesRegex(ConfigError, "there is no file"):
                Config(name, {})

    def test_a_compose_object(self):
        fields = {"services": {"a": {"image": "i", "cpus": 1.5, "x-default": True}}}
        plan = Config(ComposeConfig.model_validate(fields), {}).plan()
        self.assertEqual(plan.default, "a")
        self.assertIn("--cpus=1.5", plan.services[0].options)

    def test_a_pbox_file(self):
        for text, more, external in (
            ("memory: 1G", ["--hold-timeout=0"], True),
            ("net: off", ["--hold-timeout=0"], False),
            ("hold-timeout: 1m", [], False),
            ("pause-on-hold: true", [], False),
            ("net: record\npause-on-hold: false", ["--hold-timeout=0"], True),
            ("tier: 0", [], False),
        ):
            with self.subTest(text):
                path = self.write("box.yaml", text)
                (service,) = Config(path, {}).plan().services
                self.assertEqual(service.options, [f"--config={path}", *more])
                self.assertEqual(service.external, external)
        with self.assertRaisesRegex(ConfigError, "evidence: the provider sets this"):
            Config(self.write("box.yaml", "evidence: here"), {}).plan()


class Substitution(InFolder):
    def test_forms(self):
        variables = Variables(self.folder, {"a b": "$x", "empty": ""})
        for text, wanted in {
            "<$@A_B> ${@A_B}": "<$x> $x",
            "$$HOME $ 5$": "$HOME $ 5$",
            "${@EMPTY:-d}|${@EMPTY-d}|${@NONE-d}": "d||d",
            "${@EMPTY:+d}|${@EMPTY+d}|${@NONE+d}": "|d|",
            "${@NONE:-${@NONE:-{deep}}}!": "{deep}!",
            "${@EMPTY?why}${@NONE}": "",
        }.items():
            with self.subTest(text):
                self.assertEqual(
                    variables.substitute(text.replace("@", "SAMPLE_METADATA_")), wanted
                )
        for text in ("${SAMPLE_METADATA_EMPTY:?why}", "${open", "${a/b/c}", "${}"):
            with self.subTest(text), self.assertRaises(ValueError):
                variables.substitute(text)

    def test_precedence(self):
        self.write(".env", "SAMPLE_METADATA_A=file\nSAMPLE_METADATA_B=file\nSAMPLE_METADATA_C=file")
        os.environ.update(SAMPLE_METADATA_A="process", SAMPLE_METADATA_B="process")
        get = Variables(self.folder, {"a": 1}).get
        self.assertEqual([get(f"SAMPLE_METADATA_{n}") for n in "ABC"], ["1", "process", "file"])

    def test_images_need_only_their_own_variables(self):
        path = self.write(
            "compose.yaml",
            """
            services:
              default:
                image: ${SAMPLE_METADATA_IMAGE:-plain}
                mem_limit: ${SAMPLE_METADATA_MEMORY:?}
            """,
        )
        config = Config(path, {"image": "chosen", "memory": "1g"})
        self.assertIn("--memory=1073741824", config.plan().services[0].options)
        self.assertEqual(config.image_variables(), {"SAMPLE_METADATA_IMAGE": "chosen"})
        self.assertEqual(Config(path, {}).images(), [ImageSource("plain")])


class Compose(InFolder):
    def plan(self, keys, others="", top=""):
        text = f"services: {{default: {{image: i, {keys}}}, {others}}}\n{top}"
        return Config(self.write("compose.yaml", text), {}).plan()

    def service(self, keys, top=""):
        return self.plan(keys, top=top).services[0]

    def test_options(self):
        os.environ["OUTER"] = "out"
        self.write("data/vars", "A=file\nB='b c'")
        for keys, wanted in {
            "init: true, expose: [80], stop_grace_period: 1s, privileged: false, x-a: b": [],
            "network_mode: none": ["--net=off"],
            "mem_limit: 0.5gb, memswap_limit: 512m": ["--memory=536870912"],
            "cpus: 0.5, pids_limit: 99, shm_size: 2k": [
                "--cpus=0.5",
                "--pids=99",
                "--shm-size=2048",
            ],
            "deploy: {resources: {limits: {memory: 1M, cpus: '0'}}}": ["--memory=1048576"],
            "cap_add: [SYS_PTRACE], runtime: runc": ["--cap-add=SYS_PTRACE", "--runtime=runc"],
            "user: 10:20, working_dir: /w": ["--user=10:20", "--cwd=/w"],
            "labels: [a=b]": ["--label=a=b"],
            "environment: {A: no, B: 1.10, OUTER: , UNSET: }": [
                *("--env=A=no", "--env=B=1.10", "--env=OUTER=out")
            ],
            "env_file: data/vars, environment: [A==]": ["--env=A==", "--env=B=b c"],
            "env_file: [{path: none, required: false}]": [],
            "volumes: ['./data:/a', './data:/a/b:ro']": [
                *(f"--share={self.folder}/data:/a:rw", f"--share={self.folder}/data:/a/b")
            ],
            "x-pbox: {net: off, allow: [a, b], env: {A: b}}": [
                *("--net=off", "--allow=a", "--allow=b", "--env=A=b")
            ],
            "x-pbox: {net: record, deny: '*.b', secret: {K: f@a}, upstream-ca: c.pem}": [
                *("--net=record", "--deny=*.b", "--secret=K=f@a", "--upstream-ca=c.pem")
            ],
            "x-pbox: {pause-on-hold: false}": [],
        }.items():
            with self.subTest(keys):
                self.assertEqual(self.service(keys).options, ["--hold-timeout=0", *wanted])

    def test_a_service_that_pauses_waits(self):
        service = self.service("x-pbox: {pause-on-hold: true}")
        self.assertEqual((service.options, service.external), (["--pause-on-hold"], False))

    def test_the_operators_options_apply_where_they_can(self):
        given = ["--allow", "a.test", "--pids", "9", "--secret=K=f@a.test", "--pause-on-hold"]
        off = ["--hold-timeout=0", "--net=off"]
        for keys, more, wanted in (
            ("", [], given),
            ("network_mode: none", [], [*off, "--pids", "9"]),
            ("x-pbox: {net: off}", [], [*off, "--pids", "9"]),
            ("network_mode: none", ["--net=record"], ["--net=off", *given, "--net=record"]),
            ("network_mode: none, x-pbox: {net: hold}", [], ["--net=off", "--net=hold", *given]),
        ):
            with self.subTest(keys):
                service = self.service(keys)
                self.assertEqual(overlay(service.options, service.offline, given + more), wanted)

    def test_refusals_name_the_key(self):
        self.write("data/file", "")
        os.mkfifo("fifo")
        for keys, wanted in {
            "hostname: h, cap_drop: [ALL]": "default: pbox cannot honour 'hostname', 'cap_drop'",
            "privileged: true": "cannot honour 'privileged'",
            "read_only: yes": "cannot honour 'read_only'",
            "image: j": "a key is repeated",
            "network_mode: host": "network_mode: pbox cannot honour 'host'",
            "network_mode: none, networks: [default]": "not both",
            "networks: [a, b]": "networks: pbox cannot honour more than one",
            "networks: [a]": "networks.a: the file's networks do not",
            "networks: {default: {ipv4_address: x}}": "cannot honour 'ipv4_address'",
            "platform: linux/arm64": "platform: pbox cannot honour",
            "runtime: nvidia": "runtime: pbox cannot honour",
            "deploy: {resources: {reservations: {}}}": "resources: .* 'reservations'",
            "mem_limit: lots": "mem_limit: 'lots' is not a size",
            "mem_limit: 1g, memswap_limit: 2g": "memswap_limit: a sandbox has no swap",
            "cpus: 1, deploy: {resources: {limits: {cpus: 2}}}": "cpus: it differs",
            "build: {ssh: [default]}": "build: pbox cannot honour 'ssh'",
            "ports: ['53:53/udp']": "ports.0: pbox cannot honour",
            "ports: ['192.0.2.1:80:80']": "ports.0: pbox cannot honour",
            "volumes: ['./data/file:/f']": "add :ro",
            "volumes: ['./fifo:/f:ro']": "neither a folder nor a plain file",
            "volumes: ['./data:/d:z']": "volumes.0: pbox cannot honour",
            "volumes: ['./data:/d', './data/file:/d/f:ro']": "volumes.1: .* within '/d'",
            "volumes: ['./data:/d', /d/hidden]": "volumes.1: .* within '/d'",
            "volumes: [{type: tmpfs, target: /t}]": "cannot honour 'tmpfs'",
            "volumes: ['v:/a']": "do not have 'v'",
            "env_file: none": "env_file: there is no file",
            "healthcheck: {interval: 1s}": "healthcheck.test: give a line",
            "healthcheck: {test: x, timeout: 5}": "timeout: '5' is not a duration",
            "depends_on: [ghost]": "there is no service 'ghost'",
            "depends_on: [default]": "cycle",
            "depends_on: {default: {condition: service_healthy}}": "needs a healthcheck",
            'command: "\'"': "command: No closing quotation",
            'user: "\\0"': "user: a value cannot have a NUL",
            "user: [a]": "user: give one value",
            "x-pbox: {name: n}": "x-pbox.name: the provider sets this",
        }.items():
            with self.subTest(keys), self.assertRaisesRegex(ConfigError, wanted):
                self.plan(keys)

    def test_refused_files(self):
        one = "services: {default: {image: i, volumes: ['v:/a']}}\n"
        for text, wanted in {
            "": "name one 'default'",
            "services: {web: {image: i}}": "name one 'default'",
            "services: {default: }": "give an image or a build",
            "services: {'-x': {image: i}}": "not a service's name",
            "services: [a]": "services: give lines of KEY: VALUE",
            one + "x-pbox: {net: off}": "x-pbox: it belongs in a service",
            one + "secrets: {}": "cannot honour 'secrets'",
            one + "volumes: {v: {external: true}}": "volumes.v: pbox cannot honour 'external'",
            one + "networks: {default: {ipam: {}}}": "default: pbox cannot honour 'ipam'",
            one.replace("'v:/a'", "'v:/a', 'v:/b'") + "volumes: {v: }": "mounted twice",
            "[" * 5000: "cannot read",
            "#" * (1 << 20) + "\n": "larger than",
        }.items():
            with self.subTest(text[:80]), self.assertRaisesRegex(ConfigError, wanted):
                Config(self.write("compose.yaml", text), {}).plan()

    def test_anchors(self):
        text = "x-a: &a {image: i, user: u}\nservices: {default: {<<: *a, user: v}}"
        self.assertIn("--user=v", Config(self.write("c.yaml", text), {}).plan().services[0].options)

    def test_builds(self):
        build = "build: {context: c, dockerfile: D, args: [A=b], target: t, network: none}"
        options = ("--build-arg=A=b", "--target=t", "--network=none")
        wanted = Build(self.folder / "c", self.folder / "c/D", options)
        self.assertEqual(self.service(build).image, ImageSource("i", wanted))
        self.assertEqual(self.service("x-local: true").image.pull, "never")

    def test_files_folders_and_ports(self):
        file = Path(self.write("f", ""))
        service = self.service(
            "working_dir: /w, volumes: [/a, 'v:/b', {type: bind, source: f, target: /f, read_only:"
            " true}], ports: [22:22, 80, '127.0.0.1::81', {target: 82, published: 8082}]",
            top="volumes: {v: }",
        )
        self.assertEqual(service.folders, ["/w", "/a", "/b"])
        self.assertEqual(service.files, {"/f": file})
        self.assertEqual(service.ports, [(22, 22), (0, 80), (0, 81), (8082, 82)])

    def test_command_lines(self):
        image = Image("", ["enter"], ["usual"])
        for keys, wanted in {
            "": ["enter", "usual"],
            "command: sh -c 'a $$b'": ["enter", "sh", "-c", "a $b"],
            "command: []": ["enter"],
            "entrypoint: other": ["other"],
            "entrypoint: '', command: [a b]": ["a b"],
            "entrypoint: [], command: sleep infinity": None,
        }.items():
            with self.subTest(keys):
                self.assertEqual(command_line(self.service(keys).program, image), wanted)

    def test_restart(self):
        for policy, wanted in {
            "no": (0, False),
            "on-failure:2": (2, False),
            "on-failure": (math.inf, False),
            "always": (math.inf, True),
        }.items():
            program = self.service(f"restart: {policy}").program
            self.assertEqual((program.restarts, program.restart_on_success), wanted)

    def test_healthchecks(self):
        for keys, wanted in {
            "test: a b": Healthcheck(["/bin/sh", "-c", "a b"], 30, 30, 3, 0, 1),
            "test: [CMD, a], interval: 1m30s, timeout: 500ms, retries: 9, start_period: 1h": (
                Healthcheck(["a"], 90, 0.5, 9, 3600, 1)
            ),
            "test: [NONE]": None,
            "test: a, disable: true": None,
        }.items():
            self.assertEqual(self.service(f"healthcheck: {{{keys}}}").healthcheck, wanted)

    def test_networks(self):
        plan = self.plan(
            "networks: [inner]",
            "db: {image: i, networks: {inner: {aliases: [sql]}}}, alone: {image: i},"
            "off: {image: i, network_mode: none}",
            "networks: {inner: {internal: true}}",
        )
        found = {
            each.name: (each.network, each.aliases, "--net=off" in each.options, each.external)
            for each in plan.services
        }
        wanted = {
            "default": ("inner", ["default"], True, False),
            "db": ("inner", ["db", "sql"], True, False),
            "alone": (None, [], False, True),
            "off": (None, [], True, False),
        }
        self.assertEqual(found, wanted)
