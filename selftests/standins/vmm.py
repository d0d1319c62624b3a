#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Stands in for Firecracker or Cloud Hypervisor, and holds each request to a description.

    vmm.py make KIND PROGRAM [SETTING=VALUE...]   writes a program for --vmm, in one file
    vmm.py check KIND METHOD PATH [BODY]          judges one request
    vmm.py compare KIND                           holds KIND.json to the published description
    vmm.py guest STATE                            boots the guest of one program with boot=1

KIND is firecracker or cloud-hypervisor.  The description is KIND.json, beside this file; or the
published KIND.yaml, if PBOX_VMM_DESCRIPTIONS names its folder.  A field that the description
does not have is refused.  The settings:

    boot=1          "vmm.py guest" boots the guest in QEMU; without it, the guest says "hello"
    root=DIR        where /vm is
    reply=TEXT      the answer to each request, after which it hangs up
    ack=TEXT        the answer to CONNECT
    link=NAME       that socket is a symlink to run/elsewhere, where it listens
    console=TEXT    what the guest prints at its start, after flood=N bytes of other lines
    errors=TEXT     what the VMM prints then
    then=ACT        next: hang, kill, or an exit status
    late=1          those three wait for a byte from the host, and the connection ends first
"""

import ctypes
import fcntl
import json
import os
import random
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

BANNERS = {"firecracker": "Firecracker v0-standin", "cloud-hypervisor": "cloud-hypervisor standin"}
KVM_CREATE_VM = 0xAE01
KVM_CREATE_VCPU = 0xAE41
VHOST_VSOCK_SET_GUEST_CID = 0x4008AF60
SO_VM_SOCKETS_CONNECT_TIMEOUT = 6
REFUSED_CONNECTS = 2


def resolve(node, document):
    if isinstance(node, list):
        return [resolve(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = document
        for step in node["$ref"].split("/")[1:]:
            target = target[step]
        return resolve(target, document)
    return {key: resolve(value, document) for key, value in node.items()}


def published(kind):
    """Swagger 2 or OpenAPI 3, in the form of KIND.json: each request, and its body's schema."""
    import yaml

    path = Path(os.environ["PBOX_VMM_DESCRIPTIONS"], f"{kind}.yaml")
    document = yaml.safe_load(path.read_text())
    base = document.get("basePath") or re.sub("^http://[^/]*", "", document["servers"][0]["url"])
    requests = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            places = [p for p in operation.get("parameters", []) if p["in"] == "body"]
            if "requestBody" in operation:
                places = [operation["requestBody"]["content"]["application/json"]]
            schema = resolve(places[0]["schema"], document) if places else None
            requests[f"{method.upper()} {base.rstrip('/')}{path}"] = schema
    return requests


def stated(kind):
    return json.loads(Path(__file__).with_name(f"{kind}.json").read_text())


def description(kind):
    return published(kind) if os.environ.get("PBOX_VMM_DESCRIPTIONS") else stated(kind)


def differences(ours, theirs, where):
    if ours is None or theirs is None:
        if ours is not theirs:
            yield f"{where}: only one has this"
        return
    for fact in ("type", "minimum", "maximum"):
        if ours.get(fact) != theirs.get(fact):
            yield f"{where}: {fact}"
    if set(ours.get("required", [])) != set(theirs.get("required", [])):
        yield f"{where}: required"
    if ("enum" in ours) != ("enum" in theirs) or set(ours.get("enum", [])) - set(
        theirs.get("enum", [])
    ):
        yield f"{where}: enum"
    yield from differences(ours.get("items"), theirs.get("items"), f"{where}[]")
    for name, field in ours.get("properties", {}).items():
        yield from differences(field, theirs["properties"].get(name), f"{where} .{name}")


def closed(schema):
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    if "properties" in schema:
        schema["properties"] = {name: closed(field) for name, field in schema["properties"].items()}
        schema["additionalProperties"] = False
    return schema


def judge(requests, method, path, text):
    """Returns the body, or raises ValueError."""
    import jsonschema

    for request, schema in requests.items():
        match = re.fullmatch(
            re.sub(r"{(\w+)}", r"(?P<\1>\\w+)", request.replace(".", r"\.")), f"{method} {path}"
        )
        if not match:
            continue
        if schema is None:
            if text:
                raise ValueError("it takes no body")
            return None
        body = json.loads(text)
        for error in jsonschema.Draft4Validator(closed(schema)).iter_errors(body):
            raise ValueError(error.message)
        if any(body.get(name) != value for name, value in match.groupdict().items()):
            raise ValueError("the path and the body name different things")
        return body
    raise ValueError("no such request")


def firecracker_machine(bodies):
    source, size, vsock = bodies["/boot-source"], bodies["/machine-config"], bodies["/vsock"]
    return {
        "kernel": source["kernel_image_path"],
        "initramfs": source["initrd_path"],
        # QEMU's board has no keyboard to reset it by.
        "options": source["boot_args"].replace("reboot=k", "reboot=t"),
        "cpus": size["vcpu_count"],
        "mib": size["mem_size_mib"],
        "disks": [
            (body["path_on_host"], body["is_read_only"])
            for path, body in bodies.items()
            if path.startswith("/drives/")
        ],
        "socket": vsock["uds_path"],
    }


def cloud_machine(bodies):
    config = bodies["/api/v1/vm.create"]
    return {
        "kernel": config["payload"]["kernel"],
        "initramfs": config["payload"]["initramfs"],
        "options": config["payload"]["cmdline"],
        "cpus": config["cpus"]["boot_vcpus"],
        "mib": config["memory"]["size"] >> 20,
        "disks": [(disk["path"], disk["readonly"]) for disk in config["disks"]],
        "socket": config["vsock"]["socket"],
    }


def spawn(function, *arguments):
    def guarded():
        try:
            function(*arguments)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=guarded, daemon=True).start()


def pump(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        sink.close()


def splice(one, other):
    spawn(pump, one, other)
    pump(other, one)


def start_qemu(machine, cid):
    vhost = os.open("/dev/vhost-vsock", os.O_RDWR)
    fcntl.ioctl(vhost, VHOST_VSOCK_SET_GUEST_CID, struct.pack("Q", cid))
    command = "qemu-system-x86_64 -M microvm,rtc=on -accel kvm -cpu host -nodefaults -no-reboot"
    command += " -display none -serial stdio -global virtio-mmio.force-legacy=false"
    command += f" -device vhost-vsock-device,guest-cid={cid},vhostfd={vhost}"
    command += " -smp {cpus} -m {mib} -kernel {kernel} -initrd {initramfs}".format(**machine)
    for i, (path, readonly) in enumerate(machine["disks"]):
        command += f" -drive if=none,id=d{i},format=raw,cache=unsafe,file={path}"
        command += f"{',readonly=on' if readonly else ''} -device virtio-blk-device,drive=d{i}"
    words = [*command.replace("/vm/", "./").split(), "-append", machine["options"]]
    qemu = subprocess.Popen(words, stdin=subprocess.DEVNULL, pass_fds=[vhost])
    os.close(vhost)
    return qemu


def relay(standin, cid):
    limit = struct.pack("qq", 20, 0)
    while port := standin.recv(4):
        with socket.socket(socket.AF_VSOCK) as guest:
            # Python's own call takes only an integer for this family.
            ctypes.CDLL(None).setsockopt(
                guest.fileno(), int(socket.AF_VSOCK), SO_VM_SOCKETS_CONNECT_TIMEOUT, limit, 16
            )
            refused = guest.connect_ex((cid, *struct.unpack("I", port)))
            standin.sendall(b"n" if refused else b"y")
            if not refused:
                splice(guest, standin)
                return


def join_session(standin, state):
    """Returns the session's folder.  Its /vm/run is in the sandbox's mounts alone."""
    for folder in Path(state).glob("sessions/*/vm"):
        for procs in Path("/sys/fs/cgroup").glob(f"pbox-{folder.parent.name}-*/**/cgroup.procs"):
            for pid in procs.read_text().split():
                if not standin.connect_ex(f"/proc/{pid}/root/vm/run/machine"):
                    return folder
    return None


def host_guest(state):
    """QEMU needs the kernel's vsock, which the sandbox of these two VMMs does not get."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    standin = socket.socket(socket.AF_UNIX)
    while not (folder := join_session(standin, state)):
        time.sleep(0.5)
    os.chdir(folder)
    cid = random.randrange(1 << 16, 1 << 30)
    qemu = start_qemu(json.loads(standin.makefile("rb", 0).readline()), cid)
    try:
        relay(standin, cid)
    finally:
        qemu.kill()
        qemu.wait()


class Standin:
    def __init__(self, settings):
        self.settings = settings
        self.bodies = {}
        self.outside = None

    def locate(self, path):
        if not path.startswith("/vm/"):
            raise ValueError(f"{path} is outside /vm")
        return self.settings.get("root", "/vm") + path.removeprefix("/vm")

    def place_socket(self, path):
        path = Path(self.locate(path))
        if path.name != self.settings.get("link"):
            return str(path)
        path.symlink_to("elsewhere")
        return str(path.with_name("elsewhere"))

    def take(self, method, path, text):
        """Returns the machine, if this request starts it."""
        body = self.bodies[path] = judge(self.settings["requests"], method, path, text)
        if path != "/api/v1/vm.boot" and body != {"action_type": "InstanceStart"}:
            return None
        machine = (cloud_machine if body is None else firecracker_machine)(self.bodies)
        for file in (machine["kernel"], machine["initramfs"], *dict(machine["disks"])):
            if not os.path.isfile(self.locate(file)):
                raise ValueError(f"no file {file}")
        return machine

    def act(self):
        flood = "a line of no interest\n" * (int(self.settings.get("flood", 0)) // 22)
        print(flood + self.settings.get("console", ""), end="", flush=True)
        print(self.settings.get("errors", ""), end="", file=sys.stderr, flush=True)
        match self.settings.get("then"):
            case None:
                pass
            case "hang":
                signal.pause()
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case status:
                os._exit(int(status))

    def boot(self, machine):
        # The guest's own vCPUs are outside, so this one stands for them.
        kvm = os.open("/dev/kvm", os.O_RDWR)
        fcntl.ioctl(fcntl.ioctl(kvm, KVM_CREATE_VM), KVM_CREATE_VCPU)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("/vm/run/machine")
        listener.listen()
        self.outside = listener.accept()[0]
        self.outside.sendall(json.dumps(machine).encode() + b"\n")

    def bridge(self, host, port):
        self.outside.sendall(struct.pack("I", port))
        if self.outside.recv(1) != b"y":
            host.close()
            return
        host.sendall(b"OK 1073741824\n")
        splice(host, self.outside)

    def play_guest(self, host):
        host.sendall(self.settings.get("ack", "OK 1073741824\nhello").encode())
        if "late" in self.settings and host.recv(1):
            host.close()
            time.sleep(0.05)
            self.act()
        signal.pause()

    def run(self, machine):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self.place_socket(machine["socket"]))
        listener.listen()
        if "boot" in self.settings:
            self.boot(machine)
        elif "late" not in self.settings:
            self.act()
        refused = 0
        while True:
            host = listener.accept()[0]
            request = re.fullmatch(rb"CONNECT (\d+)\n", host.makefile("rb", 0).readline(32))
            if request and self.outside:
                self.bridge(host, int(request[1]))
            elif request and request[1] == b"1024" and refused == REFUSED_CONNECTS:
                self.play_guest(host)
            else:
                refused += 1
                host.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def refuse(self, reason):
        firecracker = self.server.standin.settings["kind"] == "firecracker"
        body = json.dumps({"fault_message": reason} if firecracker else ["Error", reason]).encode()
        self.send_response(400)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        standin = self.server.standin
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "reply" in standin.settings:
            self.wfile.write(standin.settings["reply"].encode())
            self.close_connection = True
            return
        try:
            if text and self.headers["Content-Type"] != "application/json":
                raise ValueError("the body is not declared as JSON")
            machine = standin.take(self.command, self.path, text)
        except (ValueError, KeyError) as error:
            self.refuse(str(error))
            return
        self.send_response(204)
        self.end_headers()
        if machine:
            spawn(standin.run, machine)


def serve(settings, arguments):
    match settings["kind"], arguments:
        case kind, ["--version"]:
            print(BANNERS[kind])
            return
        case "firecracker", ["--api-sock", path, "--level", "Error"]:
            pass
        case "cloud-hypervisor", ["--api-socket", option] if option.startswith("path="):
            path = option.removeprefix("path=")
        case _:
            sys.exit(f"unknown arguments: {arguments}")
    standin = Standin(settings)
    server = ThreadingUnixStreamServer(standin.place_socket(path), Handler)
    server.standin = standin
    server.serve_forever()


def make(kind, program, words):
    """A sandbox sees the program alone, so that is an archive with its settings in it."""
    settings = dict((word.split("=", 1) for word in words), kind=kind, requests=description(kind))
    with open(program, "wb") as file:
        file.write(b"#!/usr/bin/python3 -I\n")
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("__main__.py", Path(__file__).read_text())
            archive.writestr("settings.json", json.dumps(settings))
    os.chmod(program, 0o755)


def main():
    if zipfile.is_zipfile(sys.argv[0]):
        return serve(json.loads(zipfile.ZipFile(sys.argv[0]).read("settings.json")), sys.argv[1:])
    match sys.argv[1:]:
        case ["make", kind, program, *words]:
            return make(kind, program, words)
        case ["check", kind, method, path, *body]:
            try:
                judge(description(kind), method, path, "".join(body))
            except ValueError as error:
                return f"refused: {error}"
            return None
        case ["guest", state]:
            return host_guest(state)
        case ["compare", kind]:
            theirs = published(kind)
            found = [
                line
                for request, schema in stated(kind).items()
                for line in differences(schema, theirs.get(request, {}), request)
            ]
            return "\n".join(found) or None
    return __doc__


sys.exit(main())
