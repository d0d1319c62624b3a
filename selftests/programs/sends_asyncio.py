# SPDX-License-Identifier: GPL-2.0
"""Usage: sends_asyncio.py HOST PORT FILE.  Checks what an echo server makes of FILE."""
import asyncio
import sys


async def main(host, port, path):
    with open(path, "rb") as file:
        sent = file.read()
    reader, writer = await asyncio.open_connection(host, int(port))
    writer.write(sent)
    writer.write_eof()
    got = await reader.read()
    if got != sent:
        sys.exit(f"{len(got)} bytes came back, and differ")


asyncio.run(main(*sys.argv[1:]))
