# SPDX-License-Identifier: GPL-2.0
"""From a compose file to a plan.  A key is either honoured or refused."""

import math
import re
import shlex
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dotenv import dotenv_values

from . import options, volumes
from .document import Node
from .plan import Build, Healthcheck, ImageSource, Plan, Program, Service

SERVICES_MAX = 64
SERVICE_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
PORT = r"(?:(?:(?:127\.0\.0\.1|0\.0\.0\.0):)?(\d{0,5}):)?(\d{1,5})(?:/tcp)?"
CONDITIONS = ("service_started", "service_healthy", "service_completed_successfully")

KEYS = {
    *("image", "build", "pull_policy", "platform"),
    *("command", "entrypoint", "tty", "stdin_open", "restart", "healthcheck", "depends_on"),
    *("user", "working_dir", "environment", "env_file", "labels", "volumes"),
    *("network_mode", "networks", "ports"),
    *("mem_limit", "memswap_limit", "cpus", "pids_limit", "deploy", "shm_size"),
    *("cap_add", "runtime", "privileged", "read_only"),
    # Every sandbox meets these: it has an init, is open to its network, and stops at once.
    *("init", "expose", "stop_grace_period"),
}


def images(top: Node, folder: Path) -> list[ImageSource]:
    return [_image(node, folder) for _, node in top["services"].items()]


def plan(top: Node, folder: Path) -> Plan:
    top.only({"services", "networks", "volumes", "version", "name"})
    if top["x-pbox"]:
        raise top["x-pbox"].error("it belongs in a service")
    nodes = dict(top["services"].items())
    if len(nodes) > SERVICES_MAX:
        raise top["services"].error(f"there are more than {SERVICES_MAX}")
    services = {name: _service(name, node, top, folder) for name, node in nodes.items()}
    volumes.add_all(top, services)

    networks = [service.network for service in services.values()]
    for service in services.values():
        if networks.count(service.network) == 1 and service.aliases == [service.name]:
            service.network, service.aliases = None, []

    marked = [name for name, node in nodes.items() if node["x-default"].flag()]
    default = marked[-1] if marked else "default"
    if default not in services:
        raise top["services"].error("name one 'default', or give one 'x-default: true'")
    return Plan(default, _stages(top["services"], services))


def _stages(node: Node, services: dict[str, Service]) -> list[list[Service]]:
    for service in services.values():
        for name, condition in service.depends_on.items():
            place = node[service.name]["depends_on"]
            if name not in services:
                raise place.error(f"there is no service {name!r}")
            if condition == "service_healthy" and not services[name].healthcheck:
                raise place.error(f"{name!r} needs a healthcheck here; an image's is not used")

    sorter = TopologicalSorter({name: service.depends_on for name, service in services.items()})
    try:
        sorter.prepare()
    except CycleError as error:
        raise node.error(f"depends_on has a cycle: {', '.join(error.args[1])}") from None
    stages = []
    while ready := sorter.get_ready():
        stages.append([services[name] for name in ready])
        sorter.done(*ready)
    return stages


def _service(name: str, node: Node, top: Node, folder: Path) -> Service:
    if not re.fullmatch(SERVICE_NAME, name):
        raise top["services"].error(f"{name!r} is not a service's name")
    node.only(KEYS)
    for key in ("privileged", "read_only"):
        if node[key].flag():
            raise node.error(f"pbox cannot honour {key!r}")

    service = Service(
        name,
        folder,
        _image(node, folder),
        [*_limits(node), *_process(node, folder)],
        folders=[cwd] if (cwd := node["working_dir"].text("")) else [],
        ports=[_port(item) for item in node["ports"]],
        program=_program(node),
        healthcheck=_healthcheck(node["healthcheck"]),
        depends_on=_dependencies(node["depends_on"]),
    )
    own = node["x-pbox"]
    if not options.waits(own):
        service.options.insert(0, options.NO_WAITING)
    has_way_out = _join_network(service, node, top["networks"])
    if not has_way_out:
        service.options.append("--net=off")
    service.external = has_way_out and not options.decide_sends(own)
    service.offline = own["net"].text("" if has_way_out else "off") == "off"
    options.check(own, "image", "config")
    service.options += options.to_flags(own)
    return service


def _image(node: Node, folder: Path) -> ImageSource:
    node["platform"].choice("linux/amd64", "linux/x86_64", "amd64", "linux")
    name, build = node["image"].text(""), node["build"]
    if build:
        node["pull_policy"].choice("build", "never", "missing", "if_not_present")
        return ImageSource(name, _build(build, folder))
    if not name:
        raise node.error("give an image or a build")
    pull = node["pull_policy"].choice("missing", "if_not_present", "always", "never")
    if node["x-local"].flag():
        pull = "never"
    return ImageSource(name, pull="missing" if pull == "if_not_present" else pull)


def _build(node: Node, folder: Path) -> Build:
    if not node.is_mapping:
        context = folder / node.text()
        return Build(context, context / "Dockerfile")
    node.only({"context", "dockerfile", "args", "target", "network"})
    context = folder / node["context"].text(".")
    flags = [f"--build-arg={name}={value}" for name, value in node["args"].pairs().items()]
    if node["target"]:
        flags.append(f"--target={node['target'].text()}")
    if (network := node["network"].choice("default", "host", "none")) != "default":
        flags.append(f"--network={network}")
    return Build(context, context / node["dockerfile"].text("Dockerfile"), tuple(flags))


def _limits(node: Node) -> list[str]:
    node["deploy"].only({"resources"})
    node["deploy"]["resources"].only({"limits"})
    limits = node["deploy"]["resources"]["limits"]
    limits.only({"memory", "cpus", "pids"})

    values: dict[str, float] = {}
    for option, key, read in (
        ("memory", "mem_limit", Node.size),
        ("cpus", "cpus", Node.number),
        ("pids", "pids_limit", Node.integer),
    ):
        given = {read(each) for each in (node[key], limits[option]) if each}
        if len(given) > 1:
            raise node[key].error(f"it differs from deploy.resources.limits.{option}")
        if given:
            values[option] = given.pop()
    if node["memswap_limit"] and node["memswap_limit"].size() != values.get("memory"):
        raise node["memswap_limit"].error("a sandbox has no swap; make it the same as mem_limit")
    if values.get("cpus") == 0:
        del values["cpus"]
    if node["shm_size"]:
        values["shm-size"] = node["shm_size"].size()
    return [f"--{option}={value}" for option, value in values.items()]


def _process(node: Node, folder: Path) -> list[str]:
    flags = [f"--cap-add={item.text()}" for item in node["cap_add"]]
    if node["runtime"]:
        flags.append(f"--runtime={node['runtime'].choice('crun', 'runc')}")
    for option, key in (("user", "user"), ("cwd", "working_dir")):
        if value := node[key].text(""):
            flags.append(f"--{option}={value}")
    flags += [f"--label={name}={value}" for name, value in node["labels"].pairs().items()]

    environment: dict[str, str] = {}
    for item in node["env_file"]:
        environment |= _env_file(item, folder)
    environment |= node["environment"].pairs()
    return flags + [f"--env={name}={value}" for name, value in environment.items()]


def _env_file(node: Node, folder: Path) -> dict[str, str]:
    required, name = True, node
    if node.is_mapping:
        node.only({"path", "required"})
        required, name = node["required"].flag(True), node["path"]
    path = folder / name.text()
    if required and not path.is_file():
        raise node.error(f"there is no file {path}")
    return {name: value for name, value in dotenv_values(path).items() if value is not None}


def _words(node: Node) -> list[str] | None:
    if not node:
        return None
    if isinstance(node.value, list):
        return [item.text() for item in node]
    text = node.text()
    try:
        return shlex.split(text)
    except ValueError as error:
        raise node.error(str(error)) from None


def _program(node: Node) -> Program:
    program = Program(
        _words(node["entrypoint"]),
        _words(node["command"]),
        tty=node["tty"].flag(),
        stdin_open=node["stdin_open"].flag(),
    )
    if limited := re.fullmatch(r"on-failure:(\d{1,9})", node["restart"].text("")):
        program.restarts = int(limited[1]) or math.inf
    elif (policy := node["restart"].choice("no", "on-failure", "always", "unless-stopped")) != "no":
        program.restarts = math.inf
        program.restart_on_success = policy != "on-failure"
    return program


def _healthcheck(node: Node) -> Healthcheck | None:
    node.only(
        {"test", "interval", "timeout", "retries", "start_period", "start_interval", "disable"}
    )
    if not node or node["disable"].flag():
        return None
    test = node["test"]
    words = [item.text() for item in test]
    match words if isinstance(test.value, list) else ["CMD-SHELL", *words]:
        case ["NONE"]:
            return None
        case ["CMD", *argv] if argv:
            pass
        case ["CMD-SHELL", line]:
            argv = ["/bin/sh", "-c", line]
        case _:
            raise test.error("give a line, [CMD, ...] or [CMD-SHELL, LINE]; an image's is not used")
    return Healthcheck(
        argv,
        interval=node["interval"].seconds(30),
        timeout=node["timeout"].seconds(30),
        retries=(node["retries"].integer() if node["retries"] else 0) or 3,
        start_period=node["start_period"].seconds(0),
        start_interval=node["start_interval"].seconds(1),
    )


def _dependencies(node: Node) -> dict[str, str]:
    conditions = {}
    for name, details in node.named().items():
        details.only({"condition", "required"})
        details["required"].choice("true")
        conditions[name] = details["condition"].choice(*CONDITIONS)
    return conditions


def _port(node: Node) -> tuple[int, int]:
    if node.is_mapping:
        node.only({"target", "published", "host_ip", "protocol"})
        parts = (node["host_ip"].text("127.0.0.1"), node["published"].text(""))
        text = f"{':'.join(parts)}:{node['target'].text()}/{node['protocol'].text('tcp')}"
    else:
        text = node.text()
    found = re.fullmatch(PORT, text)
    if not found:
        raise node.error(f"pbox cannot honour {text!r}, only single TCP ports on 127.0.0.1")
    return int(found[1] or 0), int(found[2])


def _join_network(service: Service, node: Node, declared: Node) -> bool:
    """Returns whether the service has a way out."""
    joined = node["networks"].named()
    if node["network_mode"]:
        if joined:
            raise node.error("give network_mode or networks, not both")
        return node["network_mode"].choice("none", "bridge") != "none"
    if len(joined) > 1:
        raise node["networks"].error("pbox cannot honour more than one network for a service")

    service.network, service.aliases = "default", [service.name]
    for name, details in joined.items():
        details.only({"aliases"})
        if name != "default" and name not in declared.named():
            raise details.error("the file's networks do not have it")
        service.network = name
        service.aliases += [item.text() for item in details["aliases"]]
    network = declared[service.network]
    network.only({"internal", "driver"})
    network["driver"].choice("bridge")
    return not network["internal"].flag()
