# SPDX-License-Identifier: GPL-2.0
"""The sample of selftests/inspect_test.sh, which needs the module."""

import asyncio

from inspect_ai.util import SandboxUnavailableError

from inspect_pbox.provider import PboxSandboxEnvironment as Provider


async def expect(error, call):
    try:
        result = await call
    except error:
        return
    raise AssertionError(f"wanted {error.__name__}, got {result}")


async def check(box, web):
    await box.write_file("new/script", "wget -qO- http://web_1/site/page; stat -c %U new; pwd")
    result = await box.exec(["sh", "new/script"], timeout=60)
    assert result.stdout == "served\nann\n/home/ann\n", result

    await expect(PermissionError, box.exec(["/etc/passwd"]))

    result = await box.exec(["sh", "-c", "dd if=/dev/zero of=/dev/null bs=64M count=1"])
    assert result.returncode == 137 and "out of memory" in result.stderr, result

    await expect(SandboxUnavailableError, web.exec(["sh", "-c", "kill 1; sleep 60"], user="root"))


async def main():
    try:
        boxes = await Provider.sample_init("task", None, {"memory": "24m"})
        await check(boxes["default"], boxes["web_1"])
    finally:
        await Provider.task_cleanup("shutdown", None, True)


asyncio.run(main())
